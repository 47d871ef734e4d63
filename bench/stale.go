package main

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"example.com/shelflife/internal/stack"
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
	table("Stale reads", "", "Replica 200 ms behind", "No replica")
	shares := map[contender]float64{}
	for _, c := range contenders()[1:] { // The limit has no data to be right about.
		lagging, err := b.countStale(ctx, setup{contender: c})
		if err != nil {
			return err
		}
		direct, err := b.countStale(ctx, setup{contender: c, noReplica: true})
		if err != nil {
			return err
		}
		row(string(c), lagging.String(), direct.String())
		if (c == guarded || c == guardedFar) && lagging.stale.Load()+direct.stale.Load() > 0 {
			return fmt.Errorf("%s broke its promise", c)
		}
		shares[c] = lagging.share()
	}
	b.chart.add("Stale reads", "with the replica 200 ms behind", shares)
	return delay("0")
}

type tally struct{ stale, reads atomic.Int64 }

func (t *tally) share() float64 { return float64(t.stale.Load()) / float64(t.reads.Load()) }

func (t *tally) String() string {
	return fmt.Sprintf("%.2f%% (%d of %d)", 100*t.share(), t.stale.Load(), t.reads.Load())
}

// countStale writes through one instance, at the same pace for every
// contender, and reads through that one and another.
func (b *bench) countStale(ctx context.Context, s setup) (*tally, error) {
	var counts tally
	var acknowledged [changing + 1]atomic.Int64
	length := time.Duration(b.Rounds) * b.Turn / 2
	if err := b.stack.CatchUp(ctx); err != nil {
		return nil, err
	}
	return &counts, b.with(ctx, []setup{s, s}, func(instances []instance) error {
		pace := time.NewTicker(writeInterval)
		defer pace.Stop()
		group, ctx := errgroup.WithContext(ctx)
		group.Go(func() error {
			_, err := drive(ctx, instances[0].addr, 1, length, unlimited, func(c *conn, _ int) error {
				<-pace.C
				id := 1 + c.random.IntN(changing)
				version, err := c.reprice(id)
				acknowledged[id].Store(version)
				return err
			})
			return err
		})
		for _, in := range instances {
			group.Go(func() error {
				_, err := drive(ctx, in.addr, 4, length, unlimited, func(c *conn, _ int) error {
					id := 1 + c.random.IntN(changing)
					floor := acknowledged[id].Load()
					version, err := c.read(id)
					counts.reads.Add(1)
					if version < floor {
						counts.stale.Add(1)
					}
					return err
				})
				return err
			})
		}
		return group.Wait()
	})
}
