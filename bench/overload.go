package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"example.com/shelflife/internal/testkit/rig"
)

// overload puts one heavy load at a time on the server's own binary, at its default settings, and
// compares what the other clients get with what they get at rest.
func (b *bench) overload(ctx context.Context) error {
	o := overload{bench: b, server: filepath.Join(b.dir, "server"), length: time.Duration(b.Rounds) * b.Turn / 2}
	progress("building the server")
	if err := rig.Build(ctx, "..", "./cmd/server", o.server); err != nil {
		return err
	}
	kinds := map[string]func(context.Context) error{
		"cold": o.coldCache, "batches": o.batches, "locked": o.lockedRow, "lists": o.slowLists, "growth": o.growth,
		"stalled": o.stalledReaders, "crowd": o.crowdedProduct, "purge": o.purge, "drain": o.drain,
	}
	b.table("Overload", "Load", "Figure", "Measured", "Compared with", "Ratio")
	for _, name := range b.Load {
		if err := kinds[name](ctx); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}

type overload struct {
	*bench
	server string
	length time.Duration // of a load
}

// on runs use on n instances of a catalog of this size.
func (o overload) on(ctx context.Context, n, products int, use func([]instance) error) error {
	database, err := o.catalogOf(ctx, products)
	if err != nil {
		return err
	}
	return o.with(ctx, slices.Repeat([]setup{{server: o.server, database: database}}, n), use)
}

// A tally is what became of a load's requests. Under overload a 503 is an answer, not a failure.
type tally struct{ all, refused, bypassed, deferred atomic.Int64 }

func (t *tally) send(c *conn, method, path, body string) (rig.Response, error) {
	answer, err := c.do(method, path, body)
	t.all.Add(1)
	switch {
	case answer.Status == http.StatusServiceUnavailable:
		t.refused.Add(1)
		return answer, nil
	case answer.Deferred():
		t.deferred.Add(1)
	case strings.Contains(answer.CacheStatus(), "fwd=bypass"):
		t.bypassed.Add(1)
	}
	return answer, err
}

func (t *tally) share(of *atomic.Int64) string { return share(of.Load(), t.all.Load()) }

// reads is a load of GETs.
func (t *tally) reads(clients int, length time.Duration, path func(*rand.Rand) string) load {
	return load{clients: clients, length: length, request: func(c *conn, _ int) error {
		_, err := t.send(c, "GET", path(c.random), "")
		return err
	}}
}

// writes is a load of price changes.
func (t *tally) writes(clients int, length time.Duration, pick func(*rand.Rand) int) load {
	return load{clients: clients, length: length, request: func(c *conn, _ int) error {
		_, err := t.send(c, "PATCH", productPath(pick(c.random)), c.newPrice())
		return err
	}}
}

// probe makes a load a light one, for timing what a bystander gets.
func probe(l load) load {
	l.pace = 20 * time.Millisecond
	return l
}

// atRest times a probe before the heavy load begins.
func atRest(ctx context.Context, l load, in instance) (turn, error) {
	l.length /= 4
	return l.on(ctx, in)
}

func always[T int | string](value T) func(*rand.Rand) T { return func(*rand.Rand) T { return value } }

func between(first, last int) func(*rand.Rand) int {
	return func(random *rand.Rand) int { return first + random.IntN(last-first+1) }
}

func anyProduct(of int) func(*rand.Rand) string {
	return func(random *rand.Rand) string { return productPath(1 + random.IntN(of)) }
}

// count and compare print a line of the table. load is empty on the lines after its first.
func count(load, figure, measured string) { row(load, figure, measured, "", "") }

func compare(load, figure string, measured, other time.Duration, what string) {
	row(load, figure, ms(measured), ms(other)+" "+what, ratio(measured, other))
}
