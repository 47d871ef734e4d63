package torture

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"time"

	"example.com/shelflife/internal/lab/torture/history"
	"example.com/shelflife/internal/product"
)

const (
	// One request in so many is of this kind.
	listOdds, batchOdds    = 200, 25
	deleteOdds, retireOdds = 20, 20
	foreseeOdds            = 10

	batchSize, pageSize = 4, 8
	// writePause is the longest between a client's writes. It leaves time for entries to be filled and hit.
	writePause = 80 * time.Millisecond
)

func oneIn(odds int) bool { return rand.N(odds) == 0 }

func pathOf(id int64) string { return "/products/" + product.Key(id) }

// read makes one read of some kind.
func (c *client) read() (pause time.Duration) {
	var answered bool
	switch id := c.round.shelf.toRead(); {
	case id == 0:
	case oneIn(listOdds):
		answered = c.list()
	case oneIn(batchOdds):
		answered = c.batch()
	default:
		_, answered = c.get(id)
	}
	if !answered {
		return retryPause
	}
	return 0
}

func (c *client) get(id int64) (op history.Op, answered bool) {
	op.Kind, op.ID = history.Get, id
	got, err := c.send(&op, http.MethodGet, pathOf(id), "")
	switch {
	case err != nil:
		return op, false
	case got.Status == http.StatusNotFound:
		op = missed(op, id)
	default:
		op = got.product(op)
	}
	c.ops = append(c.ops, op)
	return op, true
}

func (c *client) batch() (answered bool) {
	ids := make([]int64, batchSize)
	for i := range ids {
		ids[i] = c.round.shelf.toRead()
	}
	slices.Sort(ids)
	ids = slices.Compact(ids)
	keys := make([]string, len(ids))
	for i, id := range ids {
		keys[i] = product.Key(id)
	}

	op := history.Op{Kind: history.Batch}
	got, err := c.send(&op, http.MethodGet, "/products?ids="+strings.Join(keys, ","), "")
	if err == nil {
		c.ops = append(c.ops, got.batch(op, ids)...)
	}
	return err == nil
}

func (c *client) list() (answered bool) {
	op := history.Op{Kind: history.List}
	got, err := c.send(&op, http.MethodGet, fmt.Sprintf("/products?category=%s&sort=-id&limit=%d", c.round.shelf.category, pageSize), "")
	if err == nil {
		c.ops = append(c.ops, got.list(op, c.round.shelf.known())...)
	}
	return err == nil
}

// write makes one write of some kind.
func (c *client) write() (pause time.Duration) {
	switch id := c.round.shelf.toWrite(); {
	case id == 0:
		c.create()
	case oneIn(deleteOdds) && c.round.shelf.retire(id):
		c.change(history.Op{Kind: history.Delete, Row: history.Row{ID: id, Version: history.Absent}}, http.MethodDelete, pathOf(id), "")
	default:
		c.update(id)
	}
	return rand.N(writePause)
}

func (c *client) create() {
	shelf := c.round.shelf
	if known := shelf.known(); len(known) > 0 && oneIn(foreseeOdds) {
		c.get(slices.Max(known) + 1) // This caches "not found" under the id that is likely to come next.
	}
	price := shelf.newPrice()
	body := fmt.Sprintf(`{"sku": "%s-%d", "category": %[1]q, "currency": "USD", "price_minor": %[2]d, "name": %q}`, shelf.category, price, nameAt(price))
	if op := c.change(history.Op{Kind: history.Create, Row: history.Row{Price: price}}, http.MethodPost, "/products", body); op.ID != 0 {
		shelf.add(op.ID)
	}
}

// update often makes a write that may have left a stale entry the product's last, so that nothing covers it up.
func (c *client) update(id int64) {
	price := c.round.shelf.newPrice()
	body := fmt.Sprintf(`{"price_minor": %d, "name": %q}`, price, nameAt(price))
	op := c.change(history.Op{Kind: history.Update, Row: history.Row{ID: id, Price: price}}, http.MethodPatch, pathOf(id), body)
	c.get(id) // No other read follows the answer as closely.
	doubtful := op.Outcome == history.Deferred || op.Outcome == history.Unanswered
	if doubtful && oneIn(2) || oneIn(retireOdds) {
		c.round.shelf.retire(id)
	}
}

// change sends a write, and notes how it ended. One that was never sent has no outcome.
func (c *client) change(op history.Op, method, path, body string) history.Op {
	got, err := c.send(&op, method, path, body)
	if errors.Is(err, errNotSent) {
		return op
	}
	op.Outcome = history.Acknowledged
	if got.Deferred() {
		op.Outcome = history.Deferred
	}
	switch price := op.Price; {
	case err != nil:
		op.Outcome = history.Unanswered
	case got.Status == http.StatusNotFound:
		op.Refused = true
	case got.Status != http.StatusNoContent:
		if op = got.product(op); op.Price != price {
			op = got.flawed(op)
		}
	}
	c.ops = append(c.ops, op)
	return op
}
