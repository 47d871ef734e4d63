package blackbox_test

import (
	"context"
	"fmt"
	"net/http/httptrace"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"example.com/shelflife/internal/httpapi/apitest"
	"example.com/shelflife/internal/stack/stacktest"
)

// together sends n requests at once, on both instances by turns. wait returns their answers.
func (d *deployment) together(n int, send func(i int, c *apitest.Client) apitest.Response) (wait func() []apitest.Response) {
	answers := make([]apitest.Response, n)
	var requests sync.WaitGroup
	for i := range n {
		requests.Go(func() { answers[i] = send(i, d.instance(i)) })
	}
	return func() []apitest.Response {
		requests.Wait()
		return answers
	}
}

func (d *deployment) purchases(t *testing.T) {
	p := d.create(t, `"stock":100`)
	buy := func(buyer int, c *apitest.Client) apitest.Response {
		return c.Do(t, "POST", p.path()+"/stock-adjustments", `{"delta":-1}`, fmt.Sprintf("Idempotency-Key: %s-%d", p.SKU, buyer))
	}
	var buyers []int
	left := map[int64]bool{}
	answers := d.together(500, buy)()
	for buyer, answer := range answers {
		if answer.Status != 409 {
			buyers = append(buyers, buyer)
			left[apitest.Decode[product](answer.Want(200)).Stock] = true
		}
	}
	if len(buyers) != 100 || len(left) != 100 {
		t.Fatalf("%d purchases succeeded and saw %d levels of stock, want 100 of each", len(buyers), len(left))
	}

	// With stock to sell again, each buyer retries on the other instance.
	d.a.Do(t, "PATCH", p.path(), `{"stock":100}`).Want(200, `"version":102`)
	retry := func(i int, _ *apitest.Client) apitest.Response { return buy(buyers[i], d.instance(buyers[i]+1)) }
	for i, answer := range d.together(len(buyers), retry)() {
		answer.Want(200, answers[buyers[i]].Body)
	}
	d.b.Get(t, p.path()).Want(200, `"stock":100`, `"version":102`)
}

func (d *deployment) concurrentPatches(t *testing.T) {
	p := d.create(t)
	members := []string{
		`"name":"Cup"`, `"description":"Tall"`, `"category":"cups"`, `"price_minor":7`,
		`"currency":"EUR"`, `"stock":3`, `"active":false`, `"images":["a.png"]`,
	}
	fields := len(members)
	for i := range 24 {
		members = append(members, fmt.Sprintf(`"key%d":%[1]d`, i))
	}
	for _, answer := range d.together(len(members), func(i int, c *apitest.Client) apitest.Response {
		if i < fields {
			return c.Do(t, "PATCH", p.path(), "{"+members[i]+"}")
		}
		return c.Do(t, "PATCH", p.path(), `{"attributes":{`+members[i]+"}}")
	})() {
		answer.Want(200)
	}
	d.a.Get(t, p.path()).Want(200, members...)
}

// loads returns how many database reads both instances have made for cache misses.
func (d *deployment) loads(t *testing.T, source string) (total int) {
	t.Helper()
	for i := range 2 {
		n, err := d.instance(i).Metric(t.Context(), `shelflife_loads_total{source="`+source+`"}`)
		stacktest.OK(t, err)
		total += int(n)
	}
	return total
}

func (d *deployment) stampede(t *testing.T) {
	const readers = 500
	d.pauseReplay(t) // sends the load to the primary, where a lock can hold it
	p := d.create(t)
	primary, replica := d.loads(t, "primary"), d.loads(t, "replica")

	holder, err := d.primary.Begin(t.Context())
	stacktest.OK(t, err)
	defer func() { _ = holder.Rollback(context.Background()) }()
	_, err = holder.Exec(t.Context(), `LOCK products`)
	stacktest.OK(t, err)

	var sent atomic.Int64
	traced := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{WroteRequest: func(httptrace.WroteRequestInfo) { sent.Add(1) }})
	wait := d.together(readers, func(_ int, c *apitest.Client) apitest.Response { return c.Send(traced, t, "GET", p.path(), nil) })
	stacktest.Eventually(t, "the reads to pile up behind a load", func() (held bool) {
		stacktest.OK(t, holder.QueryRow(t.Context(), `SELECT count(*) > 0 FROM pg_locks WHERE relation = 'products'::regclass AND NOT granted`).Scan(&held))
		return held && sent.Load() >= readers
	})
	stacktest.OK(t, holder.Rollback(t.Context()))

	collapsed := 0
	for _, answer := range wait() {
		if strings.Contains(answer.Want(200, p.SKU).Header.Get("Cache-Status"), "collapsed") {
			collapsed++
		}
	}
	// The one rebuild may have asked the replica first, and found it behind.
	if primary, replica = d.loads(t, "primary")-primary, d.loads(t, "replica")-replica; primary != 1 || replica > 1 || collapsed == 0 {
		t.Errorf("%d reads, of which %d waited for another, made %d loads on the primary and %d on the replica", readers, collapsed, primary, replica)
	}
}
