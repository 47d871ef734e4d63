package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"

	"example.com/shelflife/internal/stack"
	"example.com/shelflife/internal/testkit/rig"
)

const zipfExponent = 0.99

// reads measures warm reads.
func (b *bench) reads(ctx context.Context) error {
	return b.compareReads(ctx, "Warm reads", slices.Concat([]contender{limit}, caching))
}

// compareReads takes a field that starts with the limit.
func (b *bench) compareReads(ctx context.Context, title string, field []contender) error {
	return b.with(ctx, setups(field), func(instances []instance) error {
		rows := make([][]string, len(field))
		for i, c := range field {
			rows[i] = []string{string(c)}
			if err := warm(ctx, c, instances[i], b.small); err != nil {
				return err
			}
		}
		for _, work := range []struct {
			name string
			pick func(*rand.Rand) int
		}{{"hot", always(1)}, {"Zipf", zipf(b.small, zipfExponent)}, {"uniform", between(1, b.small)}} {
			turns, err := b.interleave(len(field), func(i int) (turn, error) {
				return gets(connections, b.Turn, pathOf(work.pick)).on(ctx, instances[i])
			})
			if err != nil {
				return err
			}
			var bestPeer float64
			for i, t := range turns {
				rows[i] = append(rows[i], fmt.Sprintf("%.0f (%.2f)", t.rate, t.rate/turns[0].rate))
				if field[i] != limit && field[i] != guarded {
					bestPeer = max(bestPeer, t.rate)
				}
			}
			ours := turns[len(turns)-1].rate
			b.atLeast(0.97, ours/turns[0].rate, title+", "+work.name+" ÷ the limit")
			b.atLeast(1, ours/bestPeer, title+", "+work.name+" ÷ the best peer")
		}
		table(title+": requests a second, and their share of the limit", "", "One hot product", "Zipf", "Uniform")
		for _, cells := range rows {
			row(cells...)
		}
		return nil
	})
}

// warm reads each product twice, as a local tier may take one only the second time.
func warm(ctx context.Context, c contender, in instance, products int) error {
	if c == limit || c == postgresAlone {
		return nil
	}
	var batches atomic.Int64
	for range 2 {
		if _, err := (load{clients: min(5, products/batchSize), request: func(c *conn, _ int) error {
			if first := 1 + batchSize*int(batches.Add(1)-1); first <= products {
				return c.get(batchPath(first))
			}
			return errDone
		}}).on(ctx, in); err != nil {
			return err
		}
		batches.Store(0)
	}
	return nil
}

// mixed measures two instances under Zipf traffic of which 1% is writes, and judges those same
// reads. There is no replica, whose lag would make nearly every peer stale.
func (b *bench) mixed(ctx context.Context) error {
	var pairs []setup
	for _, c := range caching {
		pairs = append(pairs, slices.Repeat([]setup{{contender: c, noReplica: true}}, 2)...)
	}
	return b.with(ctx, pairs, func(instances []instance) error {
		judges := make([]*rig.Judge, len(caching))
		for i, in := range instances {
			judges[i/2] = rig.NewJudge(b.small)
			if err := warm(ctx, caching[i/2], in, b.small); err != nil {
				return err
			}
		}
		pick := zipf(b.small, zipfExponent)
		turns, err := b.interleave(len(caching), func(i int) (turn, error) {
			return load{clients: connections, length: 2 * b.Turn, request: func(c *conn, _ int) error {
				if c.random.IntN(100) == 0 {
					return c.judgedWrite(judges[i], pick(c.random))
				}
				return c.judgedRead(judges[i], pick(c.random))
			}}.on(ctx, instances[2*i], instances[2*i+1])
		})
		if err != nil {
			return err
		}
		table("Zipf with 1% writes, on two instances", "", "Requests/s", "p99", "Stale reads")
		for i, c := range caching {
			row(string(c), whole(turns[i].rate), ms(turns[i].p99), share(judges[i].Counts()))
		}
		ours := slices.Index(caching, guarded)
		b.atLeast(1.05, turns[ours].rate/turns[slices.Index(caching, rueidisAside)].rate, "Zipf with 1% writes ÷ rueidisaside")
		return judges[ours].Err()
	})
}

// changing is how many products are written where stale reads are counted.
const changing = 20

// stale counts the reads that are older than a write acknowledged before they began. It writes
// through one instance, at the same pace for every contender, and reads through that one and another.
func (b *bench) stale(ctx context.Context) (err error) {
	delayReplica := func(by string) error {
		return b.stack.Replica.Session(ctx, stack.Database, func(conn *pgx.Conn) error {
			return execute(ctx, conn, "ALTER SYSTEM SET recovery_min_apply_delay = '"+by+"'", "SELECT pg_reload_conf()")
		})
	}
	if err := delayReplica("200ms"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, delayReplica("0")) }()

	table("Stale reads", "", "With the replica 200 ms behind")
	for _, c := range caching {
		judge := rig.NewJudge(changing)
		writer := load{clients: 1, length: b.spell() / 2, pace: 20 * time.Millisecond, request: func(c *conn, _ int) error {
			return c.judgedWrite(judge, 1+c.random.IntN(changing))
		}}
		readers := load{clients: 8, length: b.spell() / 2, request: func(c *conn, _ int) error {
			return c.judgedRead(judge, 1+c.random.IntN(changing))
		}}
		if err := b.with(ctx, setups([]contender{c, c}), func(instances []instance) error {
			return together(writer.job(ctx, nil, instances[0]), readers.job(ctx, nil, instances...))
		}); err != nil {
			return err
		}
		if row(string(c), share(judge.Counts())); c == guarded {
			err = judge.Err()
		}
	}
	return err
}

// cold measures one client that reads products which are not cached.
func (b *bench) cold(ctx context.Context) error {
	field := []setup{{contender: cacheAside}, {contender: guarded}, {contender: cacheAside, noReplica: true}, {contender: guarded, noReplica: true}}
	return b.with(ctx, field, func(instances []instance) error {
		read := make([]int, len(instances)) // An instance reads no product twice.
		turns, err := b.interleave(len(instances), func(i int) (turn, error) {
			return load{clients: 1, length: b.Turn, limit: b.small / b.Rounds, request: func(c *conn, _ int) error {
				read[i]++
				return c.get(productPath(read[i]))
			}}.on(ctx, instances[i])
		})
		if err != nil {
			return err
		}
		table("A cold miss: one client's median", "", "cache-aside", "guarded")
		for i, server := range []string{"replica", "primary"} {
			theirs, ours := turns[2*i].p50, turns[2*i+1].p50
			row("From the "+server, ms(theirs), ms(ours))
			b.atMost(1.3, ratio(ours, theirs), "A cold miss from the "+server+" ÷ cache-aside's")
		}
		return nil
	})
}
