package main

import (
	"context"
	"crypto/md5"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// scale shows how guarded's reads grow with a catalog ten times the size.
func (b *bench) scale(ctx context.Context) error {
	sizes := []int{100_000, 1_000_000}
	var setups []setup
	for _, size := range sizes {
		database := fmt.Sprint("catalog_", size)
		if err := b.stack.Primary.CreateDatabase(ctx, database); err != nil {
			return err
		}
		if err := b.fill(ctx, database, size); err != nil {
			return err
		}
		setups = append(setups, setup{contender: guarded, database: database})
	}

	return b.with(ctx, setups, func(instances []instance) error {
		table("A catalog ten times the size, one client, p50", "", "100,000", "1,000,000", "Ratio")
		compare := func(name string, path func(i int, random *rand.Rand) string) error {
			random := rand.New(rand.NewPCG(1, 0)) // One stream, so that no round repeats the last one's reads.
			turns, err := b.interleave(len(instances), func(i int) (turn, error) {
				return drive(ctx, instances[i].addr, 1, b.Turn/2, unlimited, func(c *conn, _ int) error {
					_, err := c.do("GET", path(i, random), "")
					return err
				})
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
		row("Server memory", fmt.Sprintf("%.0f MB", memory[0]/1e6), fmt.Sprintf("%.0f MB", memory[1]/1e6), ratio(memory[1], memory[0]))
		return nil
	})
}

// deepPages walks to the middle of the catalog, and returns the last 100 pages on the way.
func deepPages(ctx context.Context, in instance, sort string, size int) (paths []string, err error) {
	path := "/products?sort=" + sort
	for range size / 2 / 100 {
		body, err := get(ctx, in, path+"&limit=100")
		if err != nil {
			return nil, err
		}
		var page struct {
			Next string `json:"next_cursor"`
		}
		if err := json.Unmarshal(body, &page); err != nil {
			return nil, err
		}
		path = "/products?sort=" + sort + "&cursor=" + page.Next
		paths = append(paths, path)
	}
	return paths[len(paths)-100:], nil
}

// memoryWhenFull reads a fifth of the largest catalog twice, which is several
// times what the near cache holds, and returns the resident bytes.
func memoryWhenFull(ctx context.Context, in instance, size int) (float64, error) {
	_, err := drive(ctx, in.addr, 1, time.Hour, 4000, func(c *conn, n int) error {
		ids := make([]string, 100)
		for i := range ids {
			ids[i] = strconv.Itoa(1 + (n/2*100+i)%size)
		}
		_, err := c.do("GET", "/products?ids="+strings.Join(ids, ","), "")
		return err
	})
	if err != nil {
		return 0, err
	}
	metrics, err := get(ctx, in, "/metrics")
	if err != nil {
		return 0, err
	}
	_, rest, _ := strings.Cut(string(metrics), "\nprocess_resident_memory_bytes ")
	value, _, _ := strings.Cut(rest, "\n")
	return strconv.ParseFloat(value, 64)
}

func get(ctx context.Context, in instance, path string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+in.addr+path, nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("GET %s: %s", path, response.Status)
	}
	return io.ReadAll(response.Body)
}
