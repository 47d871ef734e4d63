package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"example.com/shelflife/internal/app"
	"example.com/shelflife/internal/lab/torture"
)

const linearizableMode = "linearizable"

type tortureCmd struct {
	Strategy   string        `default:"guarded" help:"The caching strategy to test."`
	Mode       string        `default:"default" enum:"default,linearizable,both" help:"default has the near cache and a replica. linearizable has neither, and adds that check. both is linearizable for every fourth seed."`
	NearTTL    time.Duration `default:"10ms" help:"The near TTL in the default mode. Raise it on a machine so busy that a request outlasts it."`
	Seed       uint64        `default:"1" help:"Chooses the faults, their order and their lengths."`
	Seeds      uint64        `default:"1" help:"How many runs to make, with consecutive seeds. The report adds them up."`
	Duration   time.Duration `placeholder:"DURATION" help:"The length of each run, such as 2m. By default it lasts until every fault has had a round."`
	Operations int           `placeholder:"N" help:"Go on until each run has had this many requests answered."`
}

func (c *tortureCmd) Validate() error {
	if c.Seeds == 0 || min(c.Duration, c.NearTTL) < 0 || c.Operations < 0 {
		return errors.New("--seeds must be 1 or more, and --duration, --near-ttl and --operations must not be negative")
	}
	return app.CheckStrategy(c.Strategy, true)
}

func (c *tortureCmd) Run(ctx context.Context) error {
	total := torture.NewReport()
	var err error
	for i := uint64(0); i < c.Seeds && err == nil; i++ {
		err = c.runSeed(ctx, c.Seed+i, total)
	}
	if total.Rounds > 0 {
		fmt.Printf("\nin all: %s\n%s\n", total.Summary(), total)
	}
	if ctx.Err() != nil {
		return errors.New("interrupted")
	}
	if err == nil {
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
	fmt.Print(run, ": ")
	report, err := torture.Run(ctx, torture.Options{
		Instance: []string{self, "torture-instance"},
		Strategy: c.Strategy, Linearizable: mode == linearizableMode, NearTTL: c.NearTTL,
		Seed: seed, Duration: c.Duration, Operations: c.Operations,
	})
	fmt.Println(report.Summary())
	total.Add(report)
	if err != nil {
		return fmt.Errorf("%s: %w", run, err)
	}
	return nil
}

// tortureInstanceCmd is one of a run's server processes, so that the lab needs no other program.
type tortureInstanceCmd struct {
	app.Config `embed:""`
}

func (c *tortureInstanceCmd) Run(ctx context.Context) error { return torture.Serve(ctx, c.Config) }
