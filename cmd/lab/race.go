package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"example.com/shelflife/internal/lab/race"
	"example.com/shelflife/internal/pattern"
)

type raceCmd struct {
	Scenario []string `placeholder:"NAME" help:"Run only these scenarios: ${scenarios}."`
	Strategy []string `placeholder:"NAME" help:"Run only these strategies: ${strategies}."`
	JSON     bool     `name:"json" help:"Print the results, with their steps, as a JSON array."`

	Pause *time.Duration `help:"How long the reader is held, in paused-reader and lagging-fill."`
	Lag   *time.Duration `help:"How long the replica stays behind, in replica-lag and lagging-fill."`
	Delay *time.Duration `help:"Double-delete's T, in those three scenarios."`
}

func (c *raceCmd) Run(ctx context.Context) error {
	scenarios, scenarioErr := choose(c.Scenario, race.Scenarios(), race.FindScenario)
	strategies, strategyErr := choose(c.Strategy, pattern.All(), pattern.Find)
	if err := errors.Join(scenarioErr, strategyErr); err != nil {
		return err
	}
	if err := c.turnDials(scenarios); err != nil {
		return err
	}

	var results []race.Result
	err := withLab(ctx, func(lab *race.Lab) error {
		progress := showProgress(len(scenarios) * len(strategies))
		return lab.RunAll(ctx, scenarios, strategies, func(result race.Result) {
			results = append(results, result)
			progress(result)
		})
	})
	switch {
	case err != nil:
		return err
	case c.JSON:
		return printJSON(results)
	case len(results) == 1:
		fmt.Printf("\n%s: %s\n%s: %s\n\n%s", scenarios[0].Name, scenarios[0].Story, strategies[0].Name, strategies[0].How, results[0].Transcript())
	default:
		fmt.Printf("\n%s\n%s\nFor the steps of one cell, give one --scenario and one --strategy.\n", race.Table(results), race.Legend)
	}
	return nil
}

func (c *raceCmd) turnDials(scenarios []race.Scenario) (err error) {
	settings := race.Dials{}
	for dial, setting := range map[race.Dial]*time.Duration{race.Pause: c.Pause, race.Lag: c.Lag, race.Delay: c.Delay} {
		if setting != nil {
			settings[dial] = setting.Milliseconds()
		}
	}
	for i, scenario := range scenarios {
		if scenarios[i], err = scenario.With(settings); err != nil {
			return err
		}
	}
	return nil
}

func printJSON[T race.Result | race.Cost](all []T) error {
	return json.MarshalEncode(jsontext.NewEncoder(os.Stdout, jsontext.WithIndent("  ")), all)
}

// choose finds each name once, whatever its case and spacing. No names means all.
func choose[T race.Scenario | pattern.Pattern](names []string, all []T, find func(string) (T, error)) ([]T, error) {
	if len(names) == 0 {
		return all, nil
	}
	var chosen []T
	seen := map[string]bool{}
	for _, name := range names {
		name = strings.ToLower(strings.TrimSpace(name))
		found, err := find(name)
		if err != nil {
			return nil, err
		}
		if !seen[name] {
			seen[name], chosen = true, append(chosen, found)
		}
	}
	return chosen, nil
}

// raceNames fills in the help.
func raceNames() map[string]string {
	var scenarios, strategies []string
	for _, scenario := range race.Scenarios() {
		scenarios = append(scenarios, scenario.Name)
	}
	for _, strategy := range pattern.All() {
		strategies = append(strategies, strategy.Name)
	}
	return map[string]string{"scenarios": strings.Join(scenarios, ", "), "strategies": strings.Join(strategies, ", ")}
}

func withLab(ctx context.Context, use func(*race.Lab) error) error {
	fmt.Fprintln(os.Stderr, "starting a private Postgres primary, replica and Redis")
	lab, err := race.Start(ctx)
	if err == nil {
		err = errors.Join(use(lab), lab.Close())
	}
	if ctx.Err() != nil {
		return errors.New("interrupted")
	}
	return err
}
