package main

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync/atomic"
)

const connections = 64

// A workload is how readers choose among the products.
type workload struct {
	title string
	pick  func(*rand.Rand) int
}

var workloads = map[string]workload{
	"hot":     {"One hot product", func(*rand.Rand) int { return 1 }},
	"zipf":    {"Zipf 0.99 over 10,000 products", zipf(catalogSize, 0.99)},
	"uniform": {"Uniform over 10,000 products", func(random *rand.Rand) int { return 1 + random.IntN(catalogSize) }},
}

// reads measures warm reads.
func (b *bench) reads(ctx context.Context) error {
	return b.compareReads(ctx, b.field(everyone, limit), b.Work)
}

func (b *bench) compareReads(ctx context.Context, field []contender, work []string) error {
	return b.with(ctx, setups(field), func(instances []instance) error {
		for i, c := range field {
			if err := warm(ctx, c, instances[i]); err != nil {
				return err
			}
		}
		for _, name := range work {
			work := workloads[name]
			turns, err := b.interleave(len(instances), func(i int) (turn, error) {
				return load{clients: connections, length: b.Turn, request: func(c *conn, _ int) error {
					return c.get(productPath(work.pick(c.random)))
				}}.on(ctx, instances[i])
			})
			if err != nil {
				return err
			}
			b.table(work.title, "", "Requests/s", "p99", "÷ limit")
			shares := map[contender]float64{}
			for i, c := range field {
				row(c.title(), rate(turns[i]), ms(turns[i].p99), ratio(turns[i].rate, turns[0].rate))
				shares[c] = turns[i].rate / turns[0].rate
			}
			if name != "hot" && b.latency == 0 {
				b.chart.add(work.title, "speed, as a share of the limit", shares)
			}
		}
		return nil
	})
}

// warm reads the catalog in batches, which is quick, and then singly, as a local tier may admit a
// product only the second time.
func warm(ctx context.Context, c contender, in instance) error {
	if slices.Contains([]contender{limit, postgresAlone}, c) {
		return nil
	}
	const clients = 20
	var batches, singles atomic.Int64
	_, err := load{clients: 10, limit: catalogSize / batchSize / 10, request: func(c *conn, _ int) error {
		return c.get(batchPath(1 + batchSize*int(batches.Add(1)-1)))
	}}.on(ctx, in)
	if err == nil {
		_, err = load{clients: clients, limit: catalogSize / clients, request: func(c *conn, _ int) error {
			return c.get(productPath(int(singles.Add(1))))
		}}.on(ctx, in)
	}
	return err
}

// cold measures one client that reads products which are not cached.
func (b *bench) cold(ctx context.Context) error {
	field := b.field([]contender{guarded}, cacheAside)
	all := setups(field)
	for _, c := range field {
		all = append(all, setup{contender: c, noReplica: true})
	}
	return b.with(ctx, all, func(instances []instance) error {
		// An instance reads no product twice, as a local tier may outlive the flush.
		read := make([]int, len(instances))
		turns, err := b.interleave(len(instances), func(i int) (turn, error) {
			if err := b.flushRedis(ctx); err != nil {
				return turn{}, err
			}
			return load{clients: 1, length: b.Turn / 2, limit: catalogSize / b.Rounds, request: func(c *conn, _ int) error {
				read[i]++
				return c.get(productPath(read[i]))
			}}.on(ctx, instances[i])
		})
		if err != nil {
			return err
		}
		b.table("A cold miss, one client, p50", "", "From the replica", "÷ cache-aside", "From the primary", "÷ cache-aside")
		replica, primary := turns[:len(field)], turns[len(field):]
		for i, c := range field {
			row(c.title(), ms(replica[i].p50), ratio(replica[i].p50, replica[0].p50), ms(primary[i].p50), ratio(primary[i].p50, primary[0].p50))
		}
		return nil
	})
}
