package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime/debug"
	"time"

	"golang.org/x/time/rate"

	"example.com/shelflife/internal/app"
	"example.com/shelflife/internal/lab/torture"
	"example.com/shelflife/internal/stack"
)

const linearizableMode = "linearizable"

var topologies = map[string]stack.Topology{"single": stack.Single, "sentinel": stack.Sentinel, "cluster": stack.Cluster}

type tortureCmd struct {
	Strategy   string        `default:"guarded" help:"The caching strategy to test."`
	Mode       string        `default:"default" enum:"default,linearizable,both" help:"default has the default lease and a replica. linearizable has a lease of 0 and no replica, and adds that check. both is linearizable for every fourth seed."`
	Redis      string        `default:"single" enum:"single,sentinel,cluster" help:"single, sentinel or cluster."`
	PgBouncer  bool          `name:"pgbouncer" help:"Put PgBouncer, in transaction mode, in front of Postgres."`
	Faults     []string      `placeholder:"NAME" help:"Make only these faults."`
	Seed       uint64        `default:"1" help:"Chooses the faults, their order and their lengths."`
	Seeds      uint64        `default:"1" help:"How many runs to make, with consecutive seeds. The report adds them up."`
	Duration   time.Duration `placeholder:"DURATION" help:"The length of each run, such as 2m. By default it lasts until every fault has had a round."`
	Operations int           `placeholder:"N" help:"Go on until each run has had this many requests answered."`
	Total      string        `placeholder:"FILE" help:"Add the report to the one in this file, and print the sum. So a campaign can be run in pieces."`
}

func (c *tortureCmd) Validate() error {
	if c.Seeds == 0 || c.Duration < 0 || c.Operations < 0 {
		return errors.New("--seeds must be 1 or more, and --duration and --operations must not be negative")
	}
	return app.CheckStrategy(c.Strategy, true)
}

func (c *tortureCmd) Run(ctx context.Context) error {
	debug.SetGCPercent(400) // A round's history is all alive until it is judged.
	total, err := c.readTotal()
	if err != nil {
		return err
	}
	for i := uint64(0); i < c.Seeds && err == nil; i++ {
		err = c.runSeed(ctx, c.Seed+i, total)
	}
	if total.Rounds > 0 {
		fmt.Printf("\nin all: %s\n%s\n", total.Summary(), total)
		err = errors.Join(err, c.writeTotal(total))
	}
	switch {
	case ctx.Err() != nil:
		return errors.New("interrupted")
	case err == nil && len(total.Violations) > 0:
		return fmt.Errorf("an earlier run in %s: %w", c.Total, torture.ErrViolation)
	case err == nil:
		fmt.Println("PASS: no violation")
	}
	return err
}

func (c *tortureCmd) runSeed(ctx context.Context, seed uint64, total *torture.Report) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	mode := "default"
	if c.Mode == linearizableMode || c.Mode == "both" && seed%4 == 0 {
		mode = linearizableMode
	}
	run := fmt.Sprintf("--strategy %s --mode %s --seed %d", c.Strategy, mode, seed)
	sometimes := rate.Sometimes{Interval: 5 * time.Second}
	report, err := torture.Run(ctx, torture.Options{
		Instance: []string{self, "torture-instance"},
		Strategy: c.Strategy, Linearizable: mode == linearizableMode,
		Redis: topologies[c.Redis], PgBouncer: c.PgBouncer,
		Faults: c.Faults, Seed: seed, Duration: c.Duration, Operations: c.Operations,
		Progress: func(report *torture.Report) {
			sometimes.Do(func() { fmt.Fprintf(os.Stderr, "seed %d so far: %s\n", seed, report.Summary()) })
		},
	})
	fmt.Printf("%s: %s\n", run, report.Summary())
	total.Add(report)
	if err != nil {
		return fmt.Errorf("%s: %w", run, err)
	}
	return nil
}

func (c *tortureCmd) readTotal() (*torture.Report, error) {
	total := torture.NewReport()
	saved, err := os.ReadFile(c.Total)
	if errors.Is(err, fs.ErrNotExist) {
		return total, c.writeTotal(total) // A path that cannot be written fails now, and not after the run.
	}
	if err == nil {
		err = json.Unmarshal(saved, total)
	}
	if err != nil {
		return nil, fmt.Errorf("--total must name a new file, or one that an earlier run wrote: %w", err)
	}
	return total, nil
}

func (c *tortureCmd) writeTotal(total *torture.Report) error {
	if c.Total == "" {
		return nil
	}
	text, err := json.MarshalIndent(total, "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(c.Total, text, 0o666)
}

// tortureInstanceCmd is one of a run's server processes, so that the lab needs no other program.
type tortureInstanceCmd struct {
	app.Config `embed:""`
}

func (c *tortureInstanceCmd) Run(ctx context.Context) error { return torture.Serve(ctx, c.Config) }
