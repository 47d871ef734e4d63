package main

import (
	"context"
	"crypto/md5"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"
)

// scale shows what grows with a catalog ten times the size, and what slow searches do to the large one.
func (b *bench) scale(ctx context.Context) error {
	sizes := []int{b.medium, b.Products}
	field := []setup{{contender: guarded, products: sizes[0]}, {contender: guarded, products: sizes[1]}}
	if err := b.with(ctx, field, func(instances []instance) error {
		table("A catalog ten times the size: one client's median", "", fmt.Sprint(sizes[0]), fmt.Sprint(sizes[1]), "Ratio")
		if err := b.growth(ctx, instances, sizes); err != nil {
			return err
		}
		if err := b.memory(ctx, instances, sizes); err != nil {
			return err
		}
		return b.sortedSearch(ctx, instances[1])
	}); err != nil {
		return err
	}
	return b.with(ctx, slices.Repeat(field[1:], 2), func(instances []instance) error { return b.slowSearches(ctx, instances) })
}

func (b *bench) growth(ctx context.Context, instances []instance, sizes []int) error {
	menu := func(*rand.Rand, int) string { return "/categories" }
	for _, read := range []struct {
		title  string
		path   func(random *rand.Rand, size int) string
		write  func(c *conn, size int) error // comes before each read, and is not timed
		target float64
	}{
		{title: "A read by id, uncached", path: func(random *rand.Rand, size int) string { return productPath(1 + random.IntN(size)) }},
		{title: "A search with one match", path: func(random *rand.Rand, size int) string {
			name := md5.Sum(strconv.AppendInt(nil, 1+random.Int64N(int64(size)), 10))
			return fmt.Sprintf("/products?q=%x", name[:4])
		}},
		{"/categories after a create", menu, func(c *conn, _ int) error {
			_, err := c.do("POST", "/products", fmt.Sprintf(`{"sku":"%x","name":"New","category":"new","price_minor":1,"currency":"USD"}`, c.random.Uint64()))
			return err
		}, 3},
		{"/categories after a move", menu, func(c *conn, size int) error {
			_, err := c.do("PATCH", productPath(1+c.random.IntN(size)), `{"category":"moved"}`)
			return err
		}, 3},
	} {
		turns, err := b.interleave(len(instances), func(i int) (turn, error) {
			var reads []time.Duration
			_, err := load{clients: 1, length: b.Turn, request: func(c *conn, _ int) error {
				if read.write != nil {
					if err := read.write(c, sizes[i]); err != nil {
						return err
					}
				}
				start := time.Now()
				err := c.get(read.path(c.random, sizes[i]))
				reads = append(reads, time.Since(start))
				return err
			}}.on(ctx, instances[i])
			if err != nil {
				return turn{}, err
			}
			return turnOf(b.Turn, reads), nil
		})
		if err != nil {
			return err
		}
		grown := ratio(turns[1].p50, turns[0].p50)
		if row(read.title, ms(turns[0].p50), ms(turns[1].p50), decimal(grown)); read.target > 0 {
			b.atMost(read.target, grown, read.title+" ÷ the same in a tenth of the catalog")
		}
	}
	return nil
}

// memory makes the same number of reads in each catalog. At full size, that is several times what an instance keeps.
func (b *bench) memory(ctx context.Context, instances []instance, sizes []int) (err error) {
	var resident [2]float64
	for i, in := range instances {
		if _, err := (load{clients: 1, limit: 2 * b.medium / batchSize, request: func(c *conn, n int) error {
			return c.get(batchPath(1 + n*batchSize%sizes[i]))
		}}).on(ctx, in); err != nil {
			return err
		}
		if resident[i], err = in.Metric(ctx, residentMemory); err != nil {
			return err
		}
	}
	row("Resident memory", megabytes(resident[0]), megabytes(resident[1]), decimal(resident[1]/resident[0]))
	b.atMost(1.1, resident[1]/resident[0], "Memory ÷ the same with a tenth of the catalog")
	return nil
}

// sortedSearch times the worst case: a fifth of the products match, all at the far end of the order.
func (b *bench) sortedSearch(ctx context.Context, in instance) error {
	database, err := b.catalog(ctx, b.Products, true)
	if err != nil {
		return err
	}
	return b.stack.Replica.Session(ctx, database, func(conn *pgx.Conn) error {
		sorts := []string{"name", "price"}
		turns, err := b.interleave(len(sorts)+1, func(i int) (turn, error) {
			if i < len(sorts) {
				return gets(1, b.Turn/4, always("/products?q=white&sort="+sorts[i])).on(ctx, in)
			}
			return repeat(b.Turn/4, 0, func(int) error {
				return execute(ctx, conn, `SET max_parallel_workers_per_gather = 0;
					SELECT count(*) FROM product_search WHERE strpos(name, 'ZQ') > 0 OR strpos(sku, 'ZQ') > 0`)
			})
		})
		if err != nil {
			return err
		}
		table("A search that a fifth of the large catalog matches", "By name", "By price", "One pass over the search table")
		row(ms(turns[0].p50), ms(turns[1].p50), ms(turns[2].p50))
		b.atMost(1.5, ratio(turns[0].p50, turns[2].p50), "A search sorted by name ÷ one pass over the search table")
		return nil
	})
}

// slowSearches uses a word that is too short for the index, and matches nothing.
func (b *bench) slowSearches(ctx context.Context, instances []instance) error {
	var searches, writes tally
	writer := probe(writes.writes(1, 2*b.spell(), between(1, b.Products)))
	var beside, apart turn
	if err := together(searches.reads(connections, writer.length, always("/products?q=zq&sort=price")).job(ctx, nil, instances[0]),
		writer.job(ctx, &beside, instances[0]), writer.job(ctx, &apart, instances[1])); err != nil {
		return err
	}
	table("64 clients of slow searches", "A write on that instance, p50", "On another", "Searches refused", "Writes refused")
	row(ms(beside.p50), ms(apart.p50), searches.String(), writes.String())
	b.atMost(2, ratio(beside.p50, apart.p50), "A write beside 64 clients of slow searches ÷ on another instance")
	return nil
}

// pages compares a category's cached page with the same list from the database, while another instance sells.
func (b *bench) pages(ctx context.Context) error {
	const aisles, aisle, pageSize = 50, 7, 20 // Product n is in aisle n % aisles.
	paths := []string{fmt.Sprintf("/products?category=aisle-%d&active=true", aisle), fmt.Sprintf("/categories/aisle-%d/products", aisle)}
	return b.with(ctx, slices.Repeat([]setup{{contender: guarded, products: b.medium}}, 2), func(instances []instance) error {
		table("A category's page of 20: requests a second", "", "From the database", "Cached")
		for _, sales := range []struct {
			title    string
			products int // how many of the category's first products they are spread over
			target   float64
		}{
			{"at rest", 0, 7.4}, {"with 200 sales a second in the category", b.medium / aisles, 5.3}, {"with those sales all on that page", pageSize, 1.5},
		} {
			sellers := load{clients: 20, pace: 100 * time.Millisecond, length: 2 * b.Turn, request: func(c *conn, _ int) error {
				if sales.products == 0 {
					return errDone
				}
				return c.restock(aisle + aisles*c.random.IntN(sales.products))
			}}
			turns, err := b.interleave(len(paths), func(i int) (read turn, err error) {
				err = together(gets(connections, sellers.length, always(paths[i])).job(ctx, &read, instances[0]), sellers.job(ctx, nil, instances[1]))
				return read, err
			})
			if err != nil {
				return err
			}
			row(sales.title, whole(turns[0].rate), whole(turns[1].rate))
			b.atLeast(sales.target, turns[1].rate/turns[0].rate, "A cached category page ÷ the database's, "+sales.title)
		}
		return nil
	})
}
