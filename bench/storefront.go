package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync/atomic"
	"time"
)

const (
	storefrontSize = 100_000
	// Product n is in aisle n % aisles.
	aisles, aisle = 50, 7
	pageSize      = 20
)

// storefront measures the reads by SKU and of categories, on two instances of one catalog.
func (b *bench) storefront(ctx context.Context) error {
	database, err := b.catalogOf(ctx, storefrontSize)
	if err != nil {
		return err
	}
	s := setup{contender: guarded, database: database}
	return b.with(ctx, []setup{s, s}, func(instances []instance) error {
		for _, measure := range []func(context.Context, []instance) error{b.bySKU, b.categoryPages, b.menuStampede} {
			if err := measure(ctx, instances); err != nil {
				return err
			}
		}
		return nil
	})
}

func skuPath(id int) string { return "/products/by-sku/SKU-" + strconv.Itoa(id) }

// bySKU gives each way of reading an instance of its own, and so a whole near cache.
func (b *bench) bySKU(ctx context.Context, instances []instance) error {
	paths := []func(int) string{productPath, skuPath}
	progress("reading every SKU")
	var batches, singles atomic.Int64
	if _, err := (load{clients: 4, limit: storefrontSize / batchSize / 4, request: func(c *conn, _ int) error {
		return c.get(batchPath(1 + batchSize*int(batches.Add(1)-1)))
	}}).on(ctx, instances[0]); err != nil {
		return err
	}
	if _, err := (load{clients: 20, limit: storefrontSize / 20, request: func(c *conn, _ int) error {
		return c.get(skuPath(int(singles.Add(1))))
	}}).on(ctx, instances[1]); err != nil {
		return err
	}
	// Those passes filled Redis, and pushed the first products out of memory again.
	for i, path := range paths {
		var read atomic.Int64
		if _, err := (load{clients: 20, limit: 2 * catalogSize / 20, request: func(c *conn, _ int) error {
			return c.get(path(1 + int(read.Add(1))%catalogSize))
		}}).on(ctx, instances[i]); err != nil {
			return err
		}
	}

	b.table("Warm reads by SKU, at 100,000 products", "", "By id, requests/s", "By SKU", "÷ by id")
	for _, work := range []workload{
		workloads["hot"], workloads["zipf"],
		{"Zipf 0.99 over all, which outgrow the near cache", zipf(storefrontSize, 0.99)},
	} {
		read := func(i int) (turn, error) {
			return load{clients: connections, length: b.Turn, request: func(c *conn, _ int) error {
				return c.get(paths[i](work.pick(c.random)))
			}}.on(ctx, instances[i])
		}
		turns, err := b.interleave(len(paths), read)
		if err != nil {
			return err
		}
		row(work.title, rate(turns[0]), rate(turns[1]), ratio(turns[1].rate, turns[0].rate))
	}
	return nil
}

// categoryPages reads on one instance, while the other sells.
func (b *bench) categoryPages(ctx context.Context, instances []instance) error {
	paths := []string{fmt.Sprintf("/products?category=aisle-%d&active=true", aisle), fmt.Sprintf("/categories/aisle-%d/products", aisle)}
	b.table("A warm category page of 20, at 100,000 products", "", "GET /products, requests/s", "Cached", "÷ GET /products", "Stock changes/s")
	for _, sales := range []struct {
		title    string
		products int // how many of the category's first products they are spread over
	}{
		{"No writes", 0},
		{"200 stock changes a second in the category", storefrontSize / aisles},
		{"The same, all on that page", pageSize},
	} {
		var sold turn
		turns, err := b.interleave(len(paths), func(i int) (read turn, err error) {
			jobs := []func() error{load{clients: connections, length: b.Turn, request: func(c *conn, _ int) error {
				return c.get(paths[i])
			}}.job(ctx, &read, instances[0])}
			if sales.products > 0 {
				jobs = append(jobs, restock(b.Turn, func(random *rand.Rand) int {
					return aisle + aisles*random.IntN(sales.products)
				}).job(ctx, []*turn{nil, &sold}[i], instances[1]))
			}
			err = together(jobs...)
			return read, err
		})
		if err != nil {
			return err
		}
		row(sales.title, rate(turns[0]), rate(turns[1]), ratio(turns[1].rate, turns[0].rate), rate(sold))
	}
	return nil
}

// restock is 200 changes of stock a second.
func restock(length time.Duration, pick func(*rand.Rand) int) load {
	return load{clients: 20, pace: 100 * time.Millisecond, length: length, request: func(c *conn, _ int) error {
		_, err := c.do("POST", productPath(pick(c.random))+"/stock-adjustments", `{"delta":1}`)
		return err
	}}
}

// menuStampede finds /categories uncached, as nothing has read it yet.
func (b *bench) menuStampede(ctx context.Context, instances []instance) error {
	loads := func() (total float64, err error) {
		for _, in := range instances {
			n, err := in.Metric(ctx, "shelflife_loads_total")
			if err != nil {
				return 0, err
			}
			total += n
		}
		return total, nil
	}
	before, err := loads()
	if err != nil {
		return err
	}
	var missed atomic.Int64
	stampede, err := load{clients: 500, limit: 1, request: func(c *conn, _ int) error {
		answer, err := c.do("GET", "/categories", "")
		if !answer.Hit() {
			missed.Add(1)
		}
		return err
	}}.on(ctx, instances...)
	if err != nil {
		return err
	}
	after, err := loads()
	b.table("500 readers on two instances ask for an uncached /categories", "Readers that missed", "Database reads", "p99")
	row(fmt.Sprint(missed.Load()), fmt.Sprint(after-before), ms(stampede.p99))
	return err
}
