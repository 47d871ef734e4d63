package main

import (
	"context"
	"fmt"

	"example.com/shelflife/internal/lab/race"
	"example.com/shelflife/internal/pattern"
)

type costCmd struct {
	Strategy []string `placeholder:"NAME" help:"Measure only these strategies."`
	JSON     bool     `name:"json" help:"Print the costs as a JSON array."`
}

func (c *costCmd) Run(ctx context.Context) error {
	strategies, err := choose(c.Strategy, pattern.All(), pattern.Find)
	if err != nil {
		return err
	}
	var costs []race.Cost
	err = withLab(ctx, func(lab *race.Lab) error {
		return lab.Costs(ctx, strategies, func(cost race.Cost) { costs = append(costs, cost) })
	})
	if err != nil {
		return err
	}
	if c.JSON {
		return printJSON(costs)
	}
	fmt.Printf("\n%s\nRound trips are to Redis + to Postgres.\n", race.CostTable(costs))
	return nil
}
