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
}

func (c *raceCmd) Run(ctx context.Context) error {
	scenarios, scenarioErr := choose(c.Scenario, race.Scenarios(), race.FindScenario)
	strategies, strategyErr := choose(c.Strategy, pattern.All(), pattern.Find)
	if err := errors.Join(scenarioErr, strategyErr); err != nil {
		return err
	}

	var results []race.Result
	err := withLab(ctx, func(lab *race.Lab) error {
		start := time.Now()
		return lab.RunAll(ctx, scenarios, strategies, func(result race.Result) {
			if results = append(results, result); len(results)%len(strategies) == 0 {
				fmt.Fprintf(os.Stderr, "%3d/%d  %5.1fs  %s\n", len(results), len(scenarios)*len(strategies), time.Since(start).Seconds(), result.Scenario)
			}
		})
	})
	switch {
	case ctx.Err() != nil:
		return errors.New("interrupted")
	case err != nil:
		return err
	case c.JSON:
		return json.MarshalEncode(jsontext.NewEncoder(os.Stdout, jsontext.WithIndent("  ")), results)
	case len(results) == 1:
		fmt.Printf("\n%s: %s\n%s: %s\n\n%s", scenarios[0].Name, scenarios[0].Story, strategies[0].Name, strategies[0].How, results[0].Transcript())
	default:
		fmt.Printf("\n%s\n%s\nFor the steps of one cell, give one --scenario and one --strategy.\n", race.Table(results), race.Legend)
	}
	return nil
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
	if err != nil {
		return err
	}
	return errors.Join(use(lab), lab.Close())
}
