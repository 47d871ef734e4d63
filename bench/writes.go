package main

import (
	"context"
	"fmt"
	"slices"
	"syscall"
	"time"

	"example.com/shelflife"
)

// writes measures price changes: one client's, and those of a crowd on one product.
func (b *bench) writes(ctx context.Context) error {
	table("A write: one client's median", "Instances", "cache-aside", "guarded")
	for _, size := range []struct {
		instances int
		target    float64
	}{{1, 1.3}, {3, 1.6}, {10, 2.5}} {
		theirs, ours, err := b.compareWrites(ctx, cacheAside, size.instances, 1, b.small)
		if err != nil {
			return err
		}
		row(fmt.Sprint(size.instances), ms(theirs.p50), ms(ours.p50))
		b.atMost(size.target, ratio(ours.p50, theirs.p50), fmt.Sprintf("A write ÷ cache-aside's, with instances: %d", size.instances))
	}

	theirs, ours, err := b.compareWrites(ctx, postgresAlone, 1, connections, 1)
	if err != nil {
		return err
	}
	table("64 clients writing one product: writes a second", "Postgres alone", "guarded")
	row(whole(theirs.rate), whole(ours.rate))
	b.atLeast(0.85, ours.rate/theirs.rate, "64 clients writing one product ÷ Postgres alone")
	return nil
}

// compareWrites runs one instance of the peer, whose others would have no part in a write. Guarded's
// instances are frozen during the peer's turns, or their polls would take the processor from it.
func (b *bench) compareWrites(ctx context.Context, peer contender, instances, clients, products int) (theirs, ours turn, err error) {
	field := append([]contender{peer}, slices.Repeat([]contender{guarded}, instances)...)
	err = b.with(ctx, setups(field), func(all []instance) error {
		signalOurs := func(signal syscall.Signal) {
			for _, in := range all[1:] {
				_ = in.process.Signal(signal) // One that has died fails its turn.
			}
		}
		time.Sleep(shelflife.MaxLease) // Writes wait while the era is younger than this.
		turns, err := b.interleave(2, func(i int) (turn, error) {
			if field[i] == peer {
				signalOurs(syscall.SIGSTOP)
				defer signalOurs(syscall.SIGCONT)
			}
			writers := load{clients: clients, length: b.Turn / 4, request: func(c *conn, _ int) error {
				_, err := c.reprice(1 + c.random.IntN(products))
				return err
			}}
			if _, err := writers.on(ctx, all[i]); err != nil { // opens the pools, and renews the leases
				return turn{}, err
			}
			writers.length = b.Turn
			return writers.on(ctx, all[i])
		})
		if err == nil {
			theirs, ours = turns[0], turns[1]
		}
		return err
	})
	return theirs, ours, err
}

// herd counts what one change costs the database while ten instances keep reading the product.
func (b *bench) herd(ctx context.Context) error {
	return b.with(ctx, slices.Repeat([]setup{{contender: guarded}}, 10), func(instances []instance) error {
		loads := func() (sum float64, err error) {
			for _, in := range instances {
				n, err := in.Metric(ctx, "shelflife_loads_total")
				if err != nil {
					return 0, err
				}
				sum += n
			}
			return sum, nil
		}
		if _, err := gets(2*len(instances), shelflife.MaxLease, always(productPath(1))).on(ctx, instances...); err != nil {
			return err
		}
		before, err := loads()
		if err != nil {
			return err
		}
		changes := 3 * b.Rounds
		for n := range changes {
			writer := load{clients: 1, limit: 1, request: func(c *conn, _ int) error { return c.restock(1) }}
			readers := gets(2*len(instances), b.Turn/2, always(productPath(1)))
			if err := together(writer.job(ctx, nil, instances[n%len(instances)]), readers.job(ctx, nil, instances...)); err != nil {
				return err
			}
			readers.limit = 1 // However slow the write was, each instance reads after it.
			if _, err := readers.on(ctx, instances...); err != nil {
				return err
			}
		}
		after, err := loads()
		if err == nil {
			b.atMost(2, (after-before)/float64(changes), "Loads for one change of a hot key, on ten instances")
		}
		return err
	})
}
