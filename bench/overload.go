package main

import (
	"context"
	"errors"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"

	"example.com/shelflife/internal/testkit/rig"
)

// overload puts one heavy load at a time on an instance at its default settings, and shows what the other clients get.
func (b *bench) overload(ctx context.Context) error {
	table("Overload", "Load", "Figure", "Measured")
	onOne := func(measure func(context.Context, instance) error) error {
		return b.with(ctx, setups([]contender{guarded}), func(instances []instance) error { return measure(ctx, instances[0]) })
	}
	return errors.Join(b.coldCache(ctx), onOne(b.batches), onOne(b.lockedRow), onOne(b.stalledReaders),
		b.across(ctx, 5*time.Millisecond, func() error { return onOne(b.crowdedProduct) }))
}

// A tally is what became of a load's requests. Under overload a 503 is an answer, not a failure.
type tally struct{ all, refused atomic.Int64 }

func (t *tally) send(c *conn, method, path, body string) (rig.Response, error) {
	answer, err := c.do(method, path, body)
	if t.all.Add(1); answer.Status == http.StatusServiceUnavailable {
		t.refused.Add(1)
		return answer, nil
	}
	return answer, err
}

func (t *tally) String() string { return share(t.refused.Load(), t.all.Load()) }

func (t *tally) reads(clients int, length time.Duration, path func(*rand.Rand) string) load {
	return load{clients: clients, length: length, request: func(c *conn, _ int) error {
		_, err := t.send(c, "GET", path(c.random), "")
		return err
	}}
}

func (t *tally) writes(clients int, length time.Duration, pick func(*rand.Rand) int) load {
	return load{clients: clients, length: length, request: func(c *conn, _ int) error {
		_, err := t.send(c, "PATCH", productPath(pick(c.random)), c.newPrice())
		return err
	}}
}

// bystander times a light load, first at rest and then beside the jobs.
func bystander(ctx context.Context, in instance, light load, jobs ...func() error) (rest, loaded turn, err error) {
	brief := probe(light)
	brief.length /= 4
	if rest, err = brief.on(ctx, in); err == nil {
		err = together(append(jobs, probe(light).job(ctx, &loaded, in))...)
	}
	return rest, loaded, err
}

func against(loaded, rest turn) string { return ms(loaded.p50) + ", and " + ms(rest.p50) + " at rest" }

func (b *bench) coldCache(ctx context.Context) error {
	return b.with(ctx, slices.Repeat([]setup{{contender: guarded, products: b.medium}}, 2), func(instances []instance) error {
		var requests tally
		judge := rig.NewJudge(changing)
		writers := load{clients: 20, length: b.spell(), pace: 500 * time.Millisecond, request: func(c *conn, _ int) error {
			id := 1 + c.random.IntN(changing)
			answer, err := requests.send(c, "PATCH", productPath(id), c.newPrice())
			judge.Acknowledge(id, answer.Version())
			return err
		}}
		checkers := load{clients: 4, length: b.spell(), pace: 5 * time.Millisecond, request: func(c *conn, _ int) error {
			return c.judgedRead(judge, 1+c.random.IntN(changing))
		}}
		err := together(requests.reads(300, b.spell(), pathOf(between(1, b.medium))).job(ctx, nil, instances[0]),
			writers.job(ctx, nil, instances[0]), checkers.job(ctx, nil, instances[1]))
		row("300 readers on a cold cache, and 40 writes a second", "Requests refused", requests.String())
		row("", "Stale reads on another instance", share(judge.Counts()))
		b.atMost(0, float64(requests.refused.Load()), "Requests refused with 300 readers on a cold cache")
		return errors.Join(err, judge.Err())
	})
}

func (b *bench) batches(ctx context.Context, in instance) error {
	if err := warm(ctx, guarded, in, b.small); err != nil {
		return err
	}
	var requests tally
	crowd := requests.reads(200, b.spell(), func(random *rand.Rand) string { return batchPath(1 + random.IntN(b.small-batchSize)) })
	rest, loaded, err := bystander(ctx, in, requests.reads(1, b.spell(), pathOf(between(1, b.small))), crowd.job(ctx, nil, in))
	row("200 clients, each fetching 100 cached products", "A single cached read", against(loaded, rest))
	row("", "Requests refused", requests.String())
	b.atMost(4.8, ratio(loaded.p50, rest.p50), "A cached read beside 200 clients of batches ÷ at rest")
	return err
}

func (b *bench) lockedRow(ctx context.Context, in instance) error {
	held := 2 * b.spell()
	// Each client makes one write, so that they keep coming however long they wait.
	var blocked, others tally
	writers := load{clients: max(1, int(10*held.Seconds())), limit: 1, pace: held, request: func(c *conn, _ int) error {
		fresh, err := in.Dial() // The server hangs up on a connection that has been silent for long.
		if err != nil {
			return err
		}
		_ = c.Close()
		c.Conn = fresh
		_, err = blocked.send(c, "PATCH", productPath(1), c.newPrice())
		return err
	}}
	return b.onSmallCatalog(ctx, func(conn *pgx.Conn) error {
		if err := execute(ctx, conn, "BEGIN", "SELECT FROM products WHERE id = 1 FOR UPDATE"); err != nil {
			return err
		}
		var waited turn
		rest, loaded, err := bystander(ctx, in, others.writes(1, held, between(2, b.small)), writers.job(ctx, &waited, in), func() error {
			time.Sleep(held)
			return execute(ctx, conn, "ROLLBACK")
		})
		row("One row locked for "+seconds(held)+", with 10 writes a second to it", "Those writes, p99", ms(waited.p99))
		row("", "Those refused", blocked.String())
		row("", "A write to another product", against(loaded, rest))
		row("", "Those refused", others.String())
		b.atMost(3.6, waited.p99.Seconds(), "Seconds until a write to a locked row is answered, p99")
		return err
	})
}

func (b *bench) stalledReaders(ctx context.Context, in instance) error {
	var first int
	if err := b.onSmallCatalog(ctx, func(conn *pgx.Conn) error {
		return conn.QueryRow(ctx, `
			WITH added AS (
				INSERT INTO products (sku, name, description, price_minor, currency)
				SELECT gen_random_uuid(), 'Atlas', repeat('x', 100000), 100, 'USD' FROM generate_series(1, $1::int) RETURNING id)
			SELECT min(id) FROM added`, batchSize).Scan(&first)
	}); err != nil {
		return err
	}
	stalled := load{clients: 150, limit: 1, request: func(c *conn, _ int) error {
		defer time.Sleep(b.spell())
		return c.Ask("GET", batchPath(first), "")
	}}
	var reads tally
	var rest, loaded turn
	peak, err := peakMemory(ctx, in, func() (err error) {
		rest, loaded, err = bystander(ctx, in, reads.reads(1, b.spell(), pathOf(always(1))), stalled.job(ctx, nil, in))
		return err
	})
	row("150 clients that stop reading a batch of 10 MB", "Peak memory", megabytes(peak))
	row("", "A small read", against(loaded, rest))
	row("", "Small reads refused", reads.String())
	b.atMost(231, peak/1e6, "Peak megabytes with 150 stalled readers")
	return err
}

func (b *bench) crowdedProduct(ctx context.Context, in instance) error {
	cold, err := load{clients: 1, limit: 21, request: func(c *conn, n int) error { return c.get(productPath(2 + n)) }}.on(ctx, in)
	if err != nil {
		return err
	}
	var requests tally
	var read turn
	err = together(requests.writes(connections, b.spell(), always(1)).job(ctx, nil, in),
		probe(requests.reads(1, b.spell(), pathOf(always(1)))).job(ctx, &read, in))
	row("64 writers on one product, 5 ms from each server", "Reading it, p50 and p99", ms(read.p50)+", "+ms(read.p99))
	row("", "A cold miss at rest", ms(cold.p50))
	row("", "Requests refused", requests.String())
	b.atMost(12, read.p50.Seconds()*1000, "Milliseconds to read a product that 64 clients write, 5 ms from the servers")
	return err
}

func (b *bench) onSmallCatalog(ctx context.Context, use func(*pgx.Conn) error) error {
	database, err := b.catalog(ctx, b.small, true)
	if err != nil {
		return err
	}
	return b.stack.Primary.Session(ctx, database, use)
}
