// Package torture runs three server processes under load and faults, and
// checks what their clients saw against the cache's promises.
//
// A run is a series of rounds. Each has products of its own, and is judged by
// package history and then forgotten, so a long run needs no more memory than a short one.
package torture

import (
	"context"
	"errors"
	"fmt"
	"time"

	"example.com/shelflife/internal/app"
	"example.com/shelflife/internal/lab/torture/history"
	"example.com/shelflife/internal/stack"
	"example.com/shelflife/internal/wait"
)

// lease is what the docs promise under default settings.
const lease = 100 * time.Millisecond

// Options describes a run.
type Options struct {
	// Instance is the command line of a process that calls Serve.
	Instance []string
	Strategy string
	// Linearizable sets the lease to 0, leaves out the replica, and adds that check.
	Linearizable bool
	Redis        stack.Topology
	// PgBouncer puts a pooler in transaction mode in front of each Postgres server.
	PgBouncer bool

	// Faults names the faults to make. By default they are all that the servers allow.
	Faults []string
	// Seed fixes the faults, their order and their lengths. The interleaving is the machine's.
	Seed uint64
	// Duration is when the last round may begin. Zero means once each fault has had a round to itself, and the checks have seen enough.
	Duration time.Duration
	// Operations makes the run go on until that many requests have been answered.
	Operations int
	// Progress is called after each round, with the report so far.
	Progress func(*Report)
}

// ErrViolation is wrapped by the error of a run that saw a promise broken.
var ErrViolation = errors.New("a promise was broken")

// Run stops at the first round that breaks a promise. It also fails if it saw
// too little to prove anything. The report is valid whatever the error.
func Run(ctx context.Context, opts Options) (report *Report, err error) {
	faults, err := chooseFaults(opts)
	report = newReport(faults)
	if err := errors.Join(err, app.CheckStrategy(opts.Strategy, true)); err != nil {
		return report, err
	}
	c, err := startCluster(ctx, opts)
	if err != nil {
		return report, err
	}
	defer func() { err = errors.Join(err, c.close()) }()

	nemesis := newNemesis(opts.Seed, faults)
	for start := time.Now(); !report.reaches(opts, nemesis.dealtAll()); opts.Progress(report) {
		r := newRound(c, report.Rounds+1)
		if err := r.play(ctx, nemesis.next()); err != nil {
			return report, fmt.Errorf("round %d, of %s: %w", r.number, r.plan, err)
		}
		report.record(r)
		if report.Elapsed = time.Since(start); len(report.Violations) > 0 {
			return report, fmt.Errorf("round %d: %w", r.number, ErrViolation)
		}
	}
	if err := report.Coverage.Sufficient(opts.mustCover()...); err != nil {
		return report, fmt.Errorf("the run proves too little, so make it longer:\n%w", err)
	}
	return report, nil
}

// cachesViews reports whether reads by SKU, pages and counts go through the cache. The classic strategies keep only products.
func (o Options) cachesViews() bool { return o.Strategy == "guarded" }

func (o Options) mustCover() []string {
	sorts := []string{history.Get.Hits(), string(history.Get), history.Batch.Hits(), string(history.List), history.Profile.Hits(), history.Club.Hits()}
	if o.cachesViews() {
		sorts = append(sorts, history.BySKU.Hits(), history.Page.Hits(), history.Count.Hits())
	}
	return sorts
}

// insist repeats try until it succeeds, or ctx ends.
func insist(ctx context.Context, try func() error) error {
	for {
		if err := try(); err == nil || !wait.For(ctx, retryPause) {
			return err
		}
	}
}
