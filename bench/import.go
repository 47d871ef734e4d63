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
)

const feedColumns = "sku,name,description,category,price_minor,currency,stock"

// imports compares an import with COPY of the same file into the same table, and then shows what one costs customers.
func (b *bench) imports(ctx context.Context) error {
	const onSale = 100 // Each catalog starts with about this many products.
	feed, feedErr := b.writeFeed(b.Rows, 0)
	repriced, repricedErr := b.writeFeed(b.Rows, 1)
	database, err := b.catalog(ctx, onSale+1, true)
	if err = errors.Join(err, feedErr, repricedErr); err != nil {
		return err
	}
	copied, err := b.copyFeed(ctx, database, feed)
	if err != nil {
		return err
	}

	return b.with(ctx, []setup{{contender: guarded, products: onSale + 2}, {contender: guarded, products: onSale}}, func(instances []instance) error {
		table(fmt.Sprintf("A file of %d rows", b.Rows), "", "Took", "÷ COPY")
		row("COPY", seconds(copied), "")
		for _, step := range []struct {
			title, feed, outcome string
			target               float64
		}{
			{"An import", feed, "created", 1.67}, {"The same file again", feed, "unchanged", 0.34}, {"With every price changed", repriced, "updated", 1.48},
		} {
			took, err := importFeed(ctx, instances[0], step.feed, fmt.Sprintf(`"%s":%d,`, step.outcome, b.Rows))
			if err != nil {
				return err
			}
			row(step.title, seconds(took), decimal(ratio(took, copied)))
			b.atMost(step.target, ratio(took, copied), step.title+" ÷ COPY")
		}

		in := instances[1]
		var imported atomic.Bool
		sales := probe(load{clients: 1, length: b.spell() / 2, request: func(c *conn, _ int) error {
			if err := c.restock(1 + c.random.IntN(onSale)); err != nil || !imported.Load() {
				return err
			}
			return errDone
		}})
		before, err := sales.on(ctx, in)
		if err != nil {
			return err
		}
		sales.length = time.Hour
		var during turn
		peak, err := peakMemory(ctx, in, sales.job(ctx, &during, in), func() error {
			defer imported.Store(true)
			_, err := importFeed(ctx, in, feed, fmt.Sprintf(`"created":%d,`, b.Rows))
			return err
		})
		if err != nil {
			return err
		}
		table("An import beside 50 sales a second", "Peak memory", "A sale before, p50", "During", "During, p99")
		row(megabytes(peak), ms(before.p50), ms(during.p50), ms(during.p99))
		b.atMost(1.8, ratio(during.p50, before.p50), "A sale during an import ÷ before it")
		return nil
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
