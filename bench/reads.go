package main

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"
)

const (
	connections = 64
	unlimited   = math.MaxInt
)

// reads measures warm reads: of one product, and of the whole catalog by popularity.
func (b *bench) reads(ctx context.Context) error {
	var setups []setup
	for _, c := range contenders() {
		setups = append(setups, setup{contender: c})
	}
	return b.with(ctx, setups, func(instances []instance) error {
		for _, in := range instances {
			if err := warm(ctx, in); err != nil {
				return err
			}
		}
		for _, work := range []struct {
			title string
			pick  func(*rand.Rand) int
		}{
			{"One hot product", func(*rand.Rand) int { return 1 }},
			{"Zipf 0.99 over 10,000 products", zipf(catalogSize, 0.99)},
		} {
			turns, err := b.interleave(len(instances), func(i int) (turn, error) {
				return drive(ctx, instances[i].addr, connections, b.Turn, unlimited, func(c *conn, _ int) error {
					_, err := c.read(work.pick(c.random))
					return err
				})
			})
			if err != nil {
				return err
			}
			of := func(c contender) float64 { return turns[slices.Index(contenders(), c)].rate }
			table(work.title, "", "Requests/s", "p99", "÷ limit", "÷ cache-aside", "÷ go-zero")
			shares := map[contender]float64{}
			for i, c := range contenders() {
				t := turns[i]
				row(string(c), rate(t), ms(t.p99), ratio(t.rate, of(limit)), ratio(t.rate, of(cacheAside)), ratio(t.rate, of(goZero)))
				shares[c] = t.rate / of(limit)
			}
			b.chart.add(work.title, "speed, as a share of the limit", shares)
		}
		return nil
	})
}

// warm reads the catalog twice, as a local tier may admit a product only the second time.
func warm(ctx context.Context, in instance) error {
	var next atomic.Int64
	_, err := drive(ctx, in.addr, 8, time.Hour, 2*catalogSize/8, func(c *conn, _ int) error {
		_, err := c.read(1 + int(next.Add(1))%catalogSize)
		return err
	})
	return err
}

// cold measures one client that reads products which are not cached.
func (b *bench) cold(ctx context.Context) error {
	setups := []setup{
		{contender: cacheAside}, {contender: guarded},
		{contender: cacheAside, noReplica: true}, {contender: guarded, noReplica: true},
	}
	return b.with(ctx, setups, func(instances []instance) error {
		turns, err := b.interleave(len(instances), func(i int) (turn, error) {
			if err := b.flushRedis(ctx); err != nil {
				return turn{}, err
			}
			return drive(ctx, instances[i].addr, 1, b.Turn, catalogSize, func(c *conn, n int) error {
				_, err := c.read(1 + n)
				return err
			})
		})
		if err != nil {
			return err
		}
		table("A cold miss, one client, p50", "Loaded from", string(cacheAside), string(guarded), "Ratio")
		row("the replica", ms(turns[0].p50), ms(turns[1].p50), ratio(turns[1].p50, turns[0].p50))
		row("the primary", ms(turns[2].p50), ms(turns[3].p50), ratio(turns[3].p50, turns[2].p50))
		return nil
	})
}
