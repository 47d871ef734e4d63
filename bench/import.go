package main

import (
	"bufio"
	"context"
	"crypto/md5"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"

	"example.com/shelflife/migrations"
)

const feedColumns = "sku,name,description,category,price_minor,currency,stock"

// imports compares an import with COPY of the same file, and then shows what one costs the instance
// and its customers as the file grows.
func (b *bench) imports(ctx context.Context) error {
	if err := b.importAgainstCopy(ctx); err != nil {
		return err
	}
	b.table("An import beside sales, with the relay on", "New rows", "Took", "Peak resident memory", "A sale before, p50 and p99", "During", "Purges")
	for _, rows := range b.Sizes {
		if err := b.importBesideSales(ctx, rows); err != nil {
			return err
		}
	}
	return nil
}

// importAgainstCopy gives each turn an empty catalog. COPY has the servers to itself, while the import also
// checks the file, invalidates each row and is followed by the relay.
func (b *bench) importAgainstCopy(ctx context.Context) error {
	feed, err := b.writeFeed(b.Rows, 0)
	if err != nil {
		return err
	}
	repriced, err := b.writeFeed(b.Rows, 1)
	if err != nil {
		return err
	}
	var repeats, changes []turn
	turns, err := b.interleave(2, func(i int) (first turn, err error) {
		err = b.withEmptyCatalog(ctx, func(database string) error {
			if i == 0 {
				first.p50, err = b.copyFeed(ctx, database, feed)
				return err
			}
			return b.withRelay(ctx, database, func(in instance) error {
				run := func(feed, outcome string) (t turn) {
					if err == nil {
						t.p50, err = importFeed(ctx, in, feed, fmt.Sprintf(`"%s":%d,`, outcome, b.Rows))
					}
					return t
				}
				first = run(feed, "created")
				repeats = append(repeats, run(feed, "unchanged"))
				changes = append(changes, run(repriced, "updated"))
				return err
			})
		})
		return first, err
	})
	if err != nil {
		return err
	}
	took := func(t turn) time.Duration { return t.p50 }
	copied, again, changed := turns[0].p50, median(repeats, took), median(changes, took)
	b.table(fmt.Sprintf("%d new rows", b.Rows), "", "Took", "÷ COPY")
	row("COPY", seconds(copied), ratio(copied, copied))
	row("Import", seconds(turns[1].p50), ratio(turns[1].p50, copied))
	row("The same file again", seconds(again), ratio(again, copied))
	row("With every price changed", seconds(changed), ratio(changed, copied))
	return nil
}

func (b *bench) importBesideSales(ctx context.Context, rows int) error {
	feed, err := b.writeFeed(rows, 0)
	if err != nil {
		return err
	}
	const onSale = 100
	return b.withEmptyCatalog(ctx, func(database string) error {
		err := b.stack.Primary.Session(ctx, database, func(conn *pgx.Conn) error { return execute(ctx, conn, fmt.Sprint(insertProducts, onSale, ") AS n")) })
		if err != nil {
			return err
		}
		return b.withRelay(ctx, database, func(in instance) error {
			var imported atomic.Bool
			var peak float64
			repeat := func(length, pace time.Duration, request func(*conn) error) load {
				return load{clients: 1, length: length, pace: pace, request: func(c *conn, _ int) error {
					if err := request(c); err != nil || !imported.Load() {
						return err
					}
					return errDone
				}}
			}
			sell := func(c *conn) error {
				_, err := c.do("POST", productPath(1+c.random.IntN(onSale))+"/stock-adjustments", `{"delta":1}`)
				return err
			}
			watch := func(*conn) error {
				resident, err := in.Metric(ctx, "process_resident_memory_bytes")
				peak = max(peak, resident)
				return err
			}
			before, salesErr := repeat(b.Turn, 20*time.Millisecond, sell).on(ctx, in)
			purgesBefore, err := in.Metric(ctx, "shelflife_relay_purges_total")
			if err = errors.Join(err, salesErr); err != nil {
				return err
			}
			var during turn
			var took time.Duration
			err = together(repeat(time.Hour, 20*time.Millisecond, sell).job(ctx, &during, in), repeat(time.Hour, 100*time.Millisecond, watch).job(ctx, nil, in),
				func() (err error) {
					defer imported.Store(true)
					took, err = importFeed(ctx, in, feed, fmt.Sprintf(`"created":%d,`, rows))
					return err
				})
			purges, metricErr := in.Metric(ctx, "shelflife_relay_purges_total")
			if err = errors.Join(err, metricErr); err == nil {
				row(fmt.Sprint(rows), seconds(took), megabytes(peak), ms(before.p50)+", "+ms(before.p99), ms(during.p50)+", "+ms(during.p99), fmt.Sprint(purges-purgesBefore))
			}
			return err
		})
	})
}

// writeFeed writes a CSV file of products like those of the other parts.
func (b *bench) writeFeed(rows, markup int) (path string, err error) {
	file, err := os.Create(filepath.Join(b.dir, fmt.Sprintf("feed-%d.csv", markup)))
	if err != nil {
		return "", err
	}
	materials, things := strings.Fields("Oak Linen Copper Slate White"), strings.Fields("mug lamp shelf throw tray stool hook")
	text := bufio.NewWriter(file)
	fmt.Fprintln(text, feedColumns)
	for n := range rows {
		noise := fmt.Sprintf("%x ", md5.Sum(fmt.Append(nil, n)))
		fmt.Fprintf(text, "FEED-%d,%s %s %.8s,%s,aisle-%d,%d,USD,100\n", n, materials[n%5], things[n%7], noise, strings.Repeat(noise, 10), n%50, n*7919%100_000+markup)
	}
	return file.Name(), errors.Join(text.Flush(), file.Close())
}

func (b *bench) withEmptyCatalog(ctx context.Context, use func(database string) error) error {
	database := fmt.Sprint("import_", time.Now().UnixNano())
	if err := b.stack.Primary.CreateDatabase(ctx, database); err != nil {
		return err
	}
	if err := migrations.Up(ctx, b.stack.Primary.URL(database)); err != nil {
		return err
	}
	if err := errors.Join(b.stack.CatchUp(ctx), use(database)); err != nil {
		return err
	}
	// Else its vacuum would fall into the next turn.
	return b.stack.Primary.Session(ctx, "postgres", func(conn *pgx.Conn) error {
		return execute(ctx, conn, `SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity WHERE datname = '`+database+`'`, "DROP DATABASE "+database)
	})
}

// withRelay runs use on an instance whose relay has made its first purge.
func (b *bench) withRelay(ctx context.Context, database string, use func(instance) error) error {
	return b.with(ctx, []setup{{contender: guarded, database: database, env: []string{"SLOW_REQUEST=0"}}}, func(instances []instance) error {
		in := instances[0]
		_, err := load{clients: 1, length: time.Minute, pace: 20 * time.Millisecond, request: func(*conn, int) error {
			if purges, err := in.Metric(ctx, "shelflife_relay_purges_total"); err != nil || purges == 0 {
				return err
			}
			return errDone
		}}.on(ctx, in)
		if err != nil {
			return err
		}
		return use(in)
	})
}

func (b *bench) copyFeed(ctx context.Context, database, feed string) (took time.Duration, err error) {
	file, err := os.Open(feed)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	err = b.stack.Primary.Session(ctx, database, func(conn *pgx.Conn) error {
		start := time.Now()
		_, err := conn.PgConn().CopyFrom(ctx, file, "COPY products ("+feedColumns+") FROM STDIN (FORMAT csv, HEADER)")
		took = time.Since(start)
		return err
	})
	return took, err
}

// importFeed does not use the instance's client, which gives up after a minute.
func importFeed(ctx context.Context, in instance, feed, want string) (time.Duration, error) {
	file, err := os.Open(feed)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, in.URL+"/products/import", file)
	if err != nil {
		return 0, err
	}
	start := time.Now()
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err == nil && !strings.Contains(string(answer), want) {
		err = fmt.Errorf("the import lacks %s: %.500s", want, answer)
	}
	return time.Since(start), err
}

func seconds(d time.Duration) string { return fmt.Sprintf("%.1f s", d.Seconds()) }
