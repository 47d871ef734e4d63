package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"example.com/shelflife/internal/stack"
	"example.com/shelflife/internal/testkit/rig"
)

const smallCatalog, largeCatalog = 30_000, 300_000

func (o overload) coldCache(ctx context.Context) error {
	return o.on(ctx, 2, smallCatalog, func(instances []instance) error {
		var reads, writes, checks tally
		judge := rig.NewJudge(changing)
		writers := load{clients: 20, length: o.length, pace: 500 * time.Millisecond, request: func(c *conn, _ int) error {
			id := 1 + c.random.IntN(changing)
			answer, err := writes.send(c, "PATCH", productPath(id), c.newPrice())
			judge.Acknowledge(id, answer.Version())
			return err
		}}
		checkers := load{clients: 4, length: o.length, pace: 5 * time.Millisecond, request: func(c *conn, _ int) error {
			id := 1 + c.random.IntN(changing)
			read := judge.Begin(id)
			answer, err := checks.send(c, "GET", productPath(id), "")
			if answer.Version() != 0 {
				read.Saw(answer.Version(), answer.CacheStatus())
			}
			return err
		}}
		err := together(reads.reads(300, o.length, anyProduct(smallCatalog)).job(ctx, nil, instances[0]),
			writers.job(ctx, nil, instances[0]), checkers.job(ctx, nil, instances[1]))
		count("300 readers on a cold cache, and 40 writes a second", "Writes deferred", writes.share(&writes.deferred))
		count("", "Writes refused", writes.share(&writes.refused))
		count("", "Reads refused", reads.share(&reads.refused))
		count("", "Stale reads on another instance", staleness(judge))
		return err
	})
}

func (o overload) batches(ctx context.Context) error {
	return o.on(ctx, 1, catalogSize, func(instances []instance) error {
		in := instances[0]
		if err := warm(ctx, guarded, in); err != nil {
			return err
		}
		var batches, singles tally
		single := probe(singles.reads(1, o.length, anyProduct(catalogSize)))
		rest, err := atRest(ctx, single, in)
		if err != nil {
			return err
		}
		crowd := batches.reads(200, o.length, func(random *rand.Rand) string { return batchPath(1 + random.IntN(catalogSize-batchSize)) })
		var loaded, batch turn
		err = together(crowd.job(ctx, &batch, in), single.job(ctx, &loaded, in))
		count("200 clients, each fetching 100 cached products", "Batches that bypass Redis", batches.share(&batches.bypassed))
		count("", "Batches refused", batches.share(&batches.refused))
		count("", "Single reads refused", singles.share(&singles.refused))
		compare("", "A single cached read, p50", loaded.p50, rest.p50, "at rest")
		compare("", "The same", loaded.p50, batch.p50, "for a batch")
		return err
	})
}

// noMatch is a search that the index cannot help with.
const noMatch = "q=zq&sort=price"

func (o overload) slowLists(ctx context.Context) error {
	return o.on(ctx, 2, largeCatalog, func(instances []instance) error {
		var lists, writes, misses tally
		writer := probe(writes.writes(1, o.length, between(1, largeCatalog)))
		reader := probe(misses.reads(4, o.length, anyProduct(largeCatalog)))
		var write, miss [2]turn
		err := together(lists.reads(32, o.length, always("/products?"+noMatch)).job(ctx, nil, instances[0]),
			writer.job(ctx, &write[0], instances[0]), writer.job(ctx, &write[1], instances[1]),
			reader.job(ctx, &miss[0], instances[0]), reader.job(ctx, &miss[1], instances[1]))
		compare("32 clients on a slow list", "A write, p50", write[0].p50, write[1].p50, "on a second instance")
		compare("", "A miss, p50", miss[0].p50, miss[1].p50, "on a second instance")
		count("", "Writes refused", writes.share(&writes.refused))
		count("", "Misses refused", misses.share(&misses.refused))
		count("", "Lists refused", lists.share(&lists.refused))
		return err
	})
}

func (o overload) growth(ctx context.Context) error {
	queries := []string{"category=aisle-49&sort=price", "category=aisle-49&sort=name", "q=white&sort=name", noMatch}
	took := map[int][]turn{}
	for _, size := range []int{smallCatalog, largeCatalog} {
		err := o.on(ctx, 1, size, func(instances []instance) (err error) {
			took[size], err = o.interleave(len(queries), func(i int) (turn, error) {
				return load{clients: 1, length: o.Turn / 10, request: func(c *conn, _ int) error {
					return c.get("/products?" + queries[i])
				}}.on(ctx, instances...)
			})
			return err
		})
		if err != nil {
			return err
		}
	}
	pass, err := o.onePass(ctx)
	if err != nil {
		return err
	}
	title := "From 30,000 to 300,000 products"
	for i, query := range queries {
		compare(title, "`"+query+"`", took[largeCatalog][i].p50, took[smallCatalog][i].p50, "at 30,000")
		if title = ""; strings.HasPrefix(query, "q=") {
			compare("", "The same", took[largeCatalog][i].p50, pass, "for one pass over the search table")
		}
	}
	return nil
}

// onePass times the plainest search of the large catalog, on one core.
func (o overload) onePass(ctx context.Context) (took time.Duration, err error) {
	database, err := o.catalogOf(ctx, largeCatalog)
	if err != nil {
		return 0, err
	}
	err = o.stack.Replica.Session(ctx, database, func(conn *pgx.Conn) error {
		turns, err := o.interleave(1, func(int) (turn, error) {
			start := time.Now()
			err := execute(ctx, conn, `SET max_parallel_workers_per_gather = 0;
				SELECT count(*) FROM product_search WHERE strpos(name, 'ZQ') > 0 OR strpos(sku, 'ZQ') > 0`)
			return turn{p50: time.Since(start)}, err
		})
		if err == nil {
			took = turns[0].p50
		}
		return err
	})
	return took, err
}

func (o overload) stalledReaders(ctx context.Context) error {
	const readers = 150
	var first int
	err := o.stack.Primary.Session(ctx, stack.Database, func(conn *pgx.Conn) error {
		return conn.QueryRow(ctx, `
			WITH added AS (
				INSERT INTO products (sku, name, description, price_minor, currency)
				SELECT gen_random_uuid(), 'Atlas', repeat('x', 100000), 100, 'USD' FROM generate_series(1, $1::int) RETURNING id)
			SELECT min(id) FROM added`, batchSize).Scan(&first)
	})
	if err != nil {
		return err
	}
	return o.on(ctx, 1, catalogSize, func(instances []instance) error {
		in := instances[0]
		var reads tally
		small := probe(reads.reads(1, o.length, anyProduct(batchSize)))
		rest, err := atRest(ctx, small, in)
		if err != nil {
			return err
		}
		for range readers {
			stalled, err := in.Dial()
			if err != nil {
				return err
			}
			defer stalled.Close()
			if err := stalled.Ask("GET", batchPath(first), ""); err != nil {
				return err
			}
		}
		var loaded turn
		var peak float64
		err = together(small.job(ctx, &loaded, in), peakMemory(ctx, in, o.length, &peak))
		row(fmt.Sprint(readers, " clients that stop reading a batch of 10 MB"), "Peak memory", megabytes(peak), "1500 MB asked for", ratio(peak, readers*10e6))
		compare("", "A small read, p50", loaded.p50, rest.p50, "at rest")
		count("", "Small reads refused", reads.share(&reads.refused))
		return err
	})
}

// peakMemory is a job that watches an instance's resident size.
func peakMemory(ctx context.Context, in instance, length time.Duration, peak *float64) func() error {
	return load{clients: 1, length: length, pace: 100 * time.Millisecond, request: func(*conn, int) error {
		resident, err := in.Metric(ctx, "process_resident_memory_bytes")
		*peak = max(*peak, resident)
		return err
	}}.job(ctx, nil, in)
}
