package torture

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"time"

	"example.com/shelflife/internal/lab/torture/history"
)

const (
	// writePause is the longest between a client's writes. It leaves time for entries to be filled and hit.
	writePause = 160 * time.Millisecond
	// fullStock outlasts a round's baskets.
	fullStock = 1_000_000_000
)

// write makes one write of some kind.
func (c *client) write() (pause time.Duration) {
	switch id, n := c.shelf().toWrite(), rand.N(100); {
	case c.ofProfiles:
		c.editProfile(id)
	case id == 0:
		c.create()
	case n < 5 && c.shelf().retire(id):
		c.change(http.MethodDelete, pathOf(id), "", history.Op{Kind: history.Delete, Row: history.Row{ID: id}})
		c.shelf().free(id)
	case n < 55:
		c.update(id)
	case n < 85:
		c.fillBasket(id)
	case n < 93:
		sku := c.shelf().skuOf(id, 3)
		op, body := c.round.newProduct(history.Upsert, sku)
		c.change(http.MethodPut, "/products/by-sku/"+sku, body, op)
	default:
		c.importRows(id)
	}
	if len(c.shelf().known()) < busyProducts {
		return 0
	}
	return rand.N(writePause)
}

// newProduct returns a write that gives a product all its fields, and its body. An empty SKU stands for a new one.
func (r *round) newProduct(kind history.Kind, sku string) (history.Op, string) {
	price := r.newMark()
	if sku == "" {
		sku = r.newSKU(price)
	}
	return history.Op{Kind: kind, Mark: price}, fmt.Sprintf(`{"sku": %q, "category": %q, "currency": "USD", "price_minor": %d, "name": %q, "stock": %d}`,
		sku, r.category(), price, nameAt(price), fullStock)
}

func (c *client) create() {
	op, body := c.round.newProduct(history.Create, "")
	if known := c.shelf().known(); len(known) > 0 && oneIn(5) {
		// This caches "not found" under its SKU, and under the id that is likely to come next.
		c.ask(bySKU(c.round.newSKU(op.Mark)), byID(slices.Max(known)+1))
	}
	c.change(http.MethodPost, "/products", body, op)
}

// update sets a price. Often it also moves the product, hides or shows it, or gives it a new SKU or another's old one.
func (c *client) update(id int64) {
	price, more := c.round.newMark(), ""
	switch rand.N(8) {
	case 0, 1:
		more = fmt.Sprintf(`, "category": %q`, c.round.category())
	case 2:
		more = fmt.Sprintf(`, "active": %t`, oneIn(2))
	case 3:
		more = fmt.Sprintf(`, "sku": %q`, c.round.newSKU(price))
	case 4:
		more = fmt.Sprintf(`, "sku": %q`, c.shelf().skuOf(id, 1))
	}
	body := fmt.Sprintf(`{"price_minor": %d, "name": %q%s}`, price, nameAt(price), more)
	c.change(http.MethodPatch, pathOf(id), body, history.Op{Kind: history.Update, Row: history.Row{ID: id}, Mark: price})
}

// fillBasket takes stock from up to three products, in any order. Now and then the last is short.
func (c *client) fillBasket(first int64) {
	taken := c.round.newMark()
	var ops []history.Op
	var items []string
	for i, id := range []int64{first, c.shelf().toWrite(), c.shelf().toWrite()} {
		delta := -taken
		if i == 2 && oneIn(10) {
			delta = -2 * fullStock
		}
		if id != 0 && !slices.ContainsFunc(ops, func(op history.Op) bool { return op.ID == id }) {
			ops = append(ops, history.Op{Kind: history.Basket, Row: history.Row{ID: id}, Mark: taken})
			items = append(items, fmt.Sprintf(`{"id": %d, "delta": %d}`, id, delta))
		}
	}
	c.change(http.MethodPost, "/stock-adjustments", `{"items": [`+strings.Join(items, ", ")+`]}`, ops...)
}

// importRows sends a file of two rows: one for a SKU in use, or lately so, and one for a new product.
func (c *client) importRows(id int64) {
	first, firstLine := c.round.newProduct(history.Import, c.shelf().skuOf(id, 3))
	second, secondLine := c.round.newProduct(history.Import, "")
	c.change(http.MethodPost, "/products/import", firstLine+"\n"+secondLine+"\n", first, second)
}

// editProfile changes one of a profile's tables. With no id it creates one, whose "not found" it has cached.
func (c *client) editProfile(id int64) {
	mark, edit := c.round.newMark(), anyProfileEdit()
	if id == 0 {
		id, edit = c.round.newProfileID(mark), "create"
		c.ask(byID(id))
	}
	path := fmt.Sprintf("/profiles/%d/%s/%d/%s", id, edit, mark, c.round.club())
	c.change(http.MethodPost, path, "", history.Op{Kind: history.EditProfile, Row: history.Row{ID: id}, Mark: mark})
}

// change sends a write, with an Op for each product that it is to change, and notes how it ended.
func (c *client) change(method, path, body string, ops ...history.Op) {
	if !c.connected() {
		return
	}
	c.conn.Queue(method, path, body)
	request := c.send()
	request.Kind = ops[0].Kind
	got, answered := c.receive(&request)
	rejected := got.Status == http.StatusConflict || got.Status == http.StatusUnprocessableEntity
	switch {
	case got.Status == http.StatusGatewayTimeout && request.Kind != history.Import:
		request.Outcome = history.Unconfirmed
	case !answered, rejected && request.Kind == history.Import: // An import can stop part way.
		request.Outcome = history.Unanswered
	case rejected: // With no Op, any commit of its mark is a violation.
		return
	default:
		request.Outcome = history.Acknowledged
	}

	a := c.parse(got)
	for i, op := range ops {
		request.Row, request.Mark = op.Row, op.Mark
		if ops[i] = request; request.Outcome == history.Acknowledged {
			ops[i] = a.wrote(request, i, path)
		}
	}
	c.ops = append(c.ops, ops...)
	c.followUp(ops[0])
}

// wrote completes the i-th Op of a write by its answer.
func (a answer) wrote(op history.Op, i int, path string) history.Op {
	switch {
	case a.Status == http.StatusNotFound && (op.Kind == history.Update || op.Kind == history.Delete || op.Kind == history.EditProfile):
		op.Refused = true
	case a.Status == http.StatusNoContent, a.Status == http.StatusOK && op.Kind == history.Import:
	case a.sound && op.Kind == history.Basket && i < len(a.Items) && a.Items[i].ID == op.ID:
		op.Row = a.Items[i].row()
	case a.sound && a.Price == op.Mark && (op.ID == 0 || op.ID == a.ID):
		op.Row = a.row()
	default:
		return a.flawed(op, path)
	}
	return op
}

// followUp reads what a write has changed, since no other read follows its answer as closely. And it
// often makes a write that may have left a stale entry the product's last, so that nothing covers it up.
func (c *client) followUp(write history.Op) {
	done := write.Outcome == history.Acknowledged && !write.Refused
	if write.ID == 0 {
		return
	}
	if done && write.Kind != history.Delete {
		c.shelf().add(write.ID, write.SKU)
	}
	questions := []question{byID(write.ID)}
	if write.SKU != "" {
		views := []question{bySKU(write.SKU), c.round.firstPage(history.Page, write.Category), counts}
		questions = append(questions, pick(views))
		rand.Shuffle(2, func(i, j int) { questions[i], questions[j] = questions[j], questions[i] })
	}
	c.ask(questions...)
	if write.Refused || !done && oneIn(2) || oneIn(20) {
		c.shelf().retire(write.ID)
	}
}
