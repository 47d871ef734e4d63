package main

import (
	"context"
	"fmt"
	"slices"

	"example.com/shelflife/internal/testkit/rig"
)

// mixed measures two instances under Zipf traffic of which 1% is writes, and judges those same
// reads. There is no replica, whose lag would make nearly every peer stale.
func (b *bench) mixed(ctx context.Context) error {
	field := slices.DeleteFunc(b.field(everyone), func(c contender) bool { return c == limit })
	var pairs []setup
	for i, c := range field {
		s := setup{contender: c, noReplica: true}
		if c.isGuarded() { // Its relay would otherwise work through the other contenders' writes.
			s.database = fmt.Sprint("mixed_", i)
			if err := b.addCatalog(ctx, s.database, catalogSize); err != nil {
				return err
			}
		}
		pairs = append(pairs, s, s)
	}
	return b.with(ctx, pairs, func(instances []instance) error {
		judges := make([]*rig.Judge, len(field))
		for i, in := range instances {
			judges[i/2] = rig.NewJudge(catalogSize)
			if err := warm(ctx, field[i/2], in); err != nil {
				return err
			}
		}
		pick := workloads["zipf"].pick
		turns, err := b.interleave(len(field), func(i int) (turn, error) {
			return load{clients: connections, length: b.Turn, request: func(c *conn, _ int) error {
				if c.random.IntN(100) == 0 {
					return c.judgedWrite(judges[i], pick(c.random))
				}
				return c.judgedRead(judges[i], pick(c.random))
			}}.on(ctx, instances[2*i], instances[2*i+1])
		})
		if err != nil {
			return err
		}
		b.table("Zipf with 1% writes, on two instances", "", "Requests/s", "p99", "÷ "+field[len(field)-1].title(), "Stale reads")
		for i, c := range field {
			row(c.title(), rate(turns[i]), ms(turns[i].p99), ratio(turns[i].rate, turns[len(field)-1].rate), staleness(judges[i]))
			if err := c.keptPromise(judges[i]); err != nil {
				return err
			}
		}
		return nil
	})
}
