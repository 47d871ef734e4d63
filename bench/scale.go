package main

import (
	"context"
	"crypto/md5"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strconv"
)

// scale shows how guarded's reads grow with a catalog ten times the size.
func (b *bench) scale(ctx context.Context) error {
	sizes := []int{100_000, 1_000_000}
	var setups []setup
	for _, size := range sizes {
		database, err := b.catalogOf(ctx, size)
		if err != nil {
			return err
		}
		setups = append(setups, setup{contender: guarded, database: database})
	}

	return b.with(ctx, setups, func(instances []instance) error {
		b.table("A catalog ten times the size, one client, p50", "", "100,000", "1,000,000", "Ratio")
		compare := func(name string, path func(i int, random *rand.Rand) string) error {
			turns, err := b.interleave(len(instances), func(i int) (turn, error) {
				return load{clients: 1, length: b.Turn / 2, request: func(c *conn, _ int) error { return c.get(path(i, c.random)) }}.on(ctx, instances[i])
			})
			if err == nil {
				row(name, ms(turns[0].p50), ms(turns[1].p50), ratio(turns[1].p50, turns[0].p50))
			}
			return err
		}

		if err := compare("Read by id, uncached", func(i int, random *rand.Rand) string {
			return productPath(1 + random.IntN(sizes[i]))
		}); err != nil {
			return err
		}
		for _, sort := range []string{"id", "name", "price", "updated_at"} {
			var pages [2][]string
			for i, in := range instances {
				var err error
				if pages[i], err = deepPages(ctx, in, sort, sizes[i]); err != nil {
					return err
				}
			}
			if err := compare("Deep page, by "+sort, func(i int, random *rand.Rand) string {
				return pages[i][random.IntN(len(pages[i]))]
			}); err != nil {
				return err
			}
		}
		if err := compare("Search with one match", func(i int, random *rand.Rand) string {
			name := md5.Sum(strconv.AppendInt(nil, 1+random.Int64N(int64(sizes[i])), 10))
			return fmt.Sprintf("/products?q=%x", name[:4])
		}); err != nil {
			return err
		}

		var memory [2]float64
		for i, in := range instances {
			var err error
			if memory[i], err = memoryWhenFull(ctx, in, sizes[i]); err != nil {
				return err
			}
		}
		row("Server memory", megabytes(memory[0]), megabytes(memory[1]), ratio(memory[1], memory[0]))
		return nil
	})
}

// deepPages walks to the middle of the catalog, and returns the last 100 pages on the way.
func deepPages(ctx context.Context, in instance, sort string, size int) (paths []string, err error) {
	path := "/products?sort=" + sort
	for range size / 2 / 100 {
		answer, err := in.Do(ctx, "GET", path+"&limit=100", "")
		if err != nil {
			return nil, err
		}
		var page struct {
			Next string `json:"next_cursor"`
		}
		if err := json.Unmarshal([]byte(answer.Body), &page); err != nil || page.Next == "" {
			return nil, fmt.Errorf("GET %s gave no next page: %.200s", path, answer.Body)
		}
		path = "/products?sort=" + sort + "&cursor=" + page.Next
		paths = append(paths, path)
	}
	return paths[len(paths)-100:], nil
}

// memoryWhenFull reads a fifth of the largest catalog twice, which is several
// times what the near cache holds, and returns the resident bytes.
func memoryWhenFull(ctx context.Context, in instance, size int) (float64, error) {
	_, err := load{clients: 1, limit: 4000, request: func(c *conn, n int) error {
		return c.get(batchPath(1 + n/2*batchSize%size))
	}}.on(ctx, in)
	if err != nil {
		return 0, err
	}
	return in.Metric(ctx, "process_resident_memory_bytes")
}
