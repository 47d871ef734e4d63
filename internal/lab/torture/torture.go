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
)

// Options describes a run.
type Options struct {
	// Instance is the command line of a process that calls Serve.
	Instance []string
	Strategy string
	// Linearizable turns off the near cache and the replica, and adds that check.
	Linearizable bool
	// NearTTL is the instances' near TTL otherwise.
	NearTTL time.Duration
	// Seed fixes the faults, their order and their lengths. The interleaving is the machine's.
	Seed uint64
	// Duration is when the last round may begin. Zero means once each fault has had a round to itself.
	Duration time.Duration
	// Operations makes the run go on until that many requests have been answered.
	Operations int
}

// ErrViolation is wrapped by the error of a run that saw a promise broken.
var ErrViolation = errors.New("a promise was broken")

// Run stops at the first round that breaks a promise. It also fails if it saw
// too little to prove anything. The report is valid whatever the error.
func Run(ctx context.Context, opts Options) (report *Report, err error) {
	faults := catalogOfFaults(!opts.Linearizable)
	report = newReport(faults)
	if err := app.CheckStrategy(opts.Strategy, true); err != nil {
		return report, err
	}
	c, err := startCluster(ctx, opts)
	if err != nil {
		return report, err
	}
	defer func() { err = errors.Join(err, c.close()) }()

	nemesis := newNemesis(opts.Seed, faults)
	for start := time.Now(); !report.reaches(opts, nemesis.dealtAll()); report.Elapsed = time.Since(start) {
		r := newRound(c, opts, report.Rounds+1)
		if err := r.play(ctx, nemesis.next()); err != nil {
			return report, fmt.Errorf("round %d: %w", r.number, err)
		}
		if report.record(r); len(report.Violations) > 0 {
			report.Elapsed = time.Since(start)
			return report, fmt.Errorf("round %d: %w", r.number, ErrViolation)
		}
	}
	if err := report.Coverage.Sufficient(); err != nil {
		return report, fmt.Errorf("the run proves too little, so make it longer:\n%w", err)
	}
	return report, nil
}

// sleep reports false if ctx ended first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
