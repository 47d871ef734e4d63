package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"example.com/shelflife/internal/stack"
	"example.com/shelflife/internal/testkit/rig"
)

const (
	changing      = 20 // products
	writeInterval = 20 * time.Millisecond
	replicaDelay  = "200ms"
)

// stale counts the reads that are older than a write acknowledged before they began.
func (b *bench) stale(ctx context.Context) error {
	delay := func(by string) error {
		return b.stack.Replica.Session(ctx, stack.Database, func(conn *pgx.Conn) error {
			return execute(ctx, conn, "ALTER SYSTEM SET recovery_min_apply_delay = '"+by+"'", "SELECT pg_reload_conf()")
		})
	}
	if err := delay(replicaDelay); err != nil {
		return err
	}
	b.table("Stale reads", "", "Replica 200 ms behind", "No replica")
	shares := map[contender]float64{}
	for _, c := range b.field(everyone) {
		if c == limit { // It has no data to be right about.
			continue
		}
		lagging, err := b.countStale(ctx, setup{contender: c})
		if err != nil {
			return err
		}
		direct, err := b.countStale(ctx, setup{contender: c, noReplica: true})
		if err != nil {
			return err
		}
		row(c.title(), staleness(lagging), staleness(direct))
		if err := errors.Join(c.keptPromise(lagging), c.keptPromise(direct)); err != nil {
			return err
		}
		stale, reads := lagging.Counts()
		shares[c] = float64(stale) / float64(reads)
	}
	b.chart.add("Stale reads", "with the replica 200 ms behind", shares)
	return delay("0")
}

func (c contender) keptPromise(judge *rig.Judge) error {
	if err := judge.Err(); err != nil && c.isGuarded() {
		return fmt.Errorf("%s broke its promise: %w", c, err)
	}
	return nil
}

func staleness(judge *rig.Judge) string { return share(judge.Counts()) }

// countStale writes through one instance, at the same pace for every
// contender, and reads through that one and another.
func (b *bench) countStale(ctx context.Context, s setup) (*rig.Judge, error) {
	if err := b.stack.CatchUp(ctx); err != nil {
		return nil, err
	}
	judge, length := rig.NewJudge(changing), time.Duration(b.Rounds)*b.Turn/2
	writer := load{clients: 1, length: length, pace: writeInterval, request: func(c *conn, _ int) error {
		return c.judgedWrite(judge, 1+c.random.IntN(changing))
	}}
	readers := load{clients: 8, length: length, request: func(c *conn, _ int) error {
		return c.judgedRead(judge, 1+c.random.IntN(changing))
	}}
	return judge, b.with(ctx, []setup{s, s}, func(instances []instance) error {
		return together(writer.job(ctx, nil, instances[0]), readers.job(ctx, nil, instances...))
	})
}
