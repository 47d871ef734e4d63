package torture

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"example.com/shelflife/internal/lab/torture/history"
)

const batchSize = 4

func oneIn(odds int) bool { return rand.N(odds) == 0 }

// A question is a read, and what its answer must fit.
type question struct {
	kind   history.Kind
	path   string
	ids    []int64
	filter history.Filter
}

func pathOf(id int64) string { return "/products/" + strconv.FormatInt(id, 10) }

func byID(id int64) question {
	if isProfile(id) {
		return question{kind: history.Profile, path: "/profiles/" + strconv.FormatInt(id, 10), ids: []int64{id}}
	}
	return question{kind: history.Get, path: pathOf(id), ids: []int64{id}}
}

func batchOf(ids []int64) question {
	slices.Sort(ids)
	ids = slices.Compact(ids)
	keys := make([]string, len(ids))
	for i, id := range ids {
		keys[i] = strconv.FormatInt(id, 10)
	}
	return question{kind: history.Batch, path: "/products?ids=" + strings.Join(keys, ","), ids: ids}
}

func bySKU(sku string) question {
	return question{kind: history.BySKU, path: "/products/by-sku/" + sku, filter: history.Filter{SKU: sku}}
}

func membersOf(club string) question {
	return question{kind: history.Club, path: "/clubs/" + club, filter: history.Filter{Category: club}}
}

func (q question) ofProfiles() bool { return q.kind == history.Profile || q.kind == history.Club }

var counts = question{kind: history.Count, path: "/categories"}

// firstPage asks for a category, as a Page or as a List. A round keeps to one order and
// one size, so that pages are hit between the writes.
func (r *round) firstPage(kind history.Kind, category string) question {
	sort, limit := []string{"price", "id", "name"}[r.number%3], []int{3, 20}[r.number%2]
	path := "/categories/%s/products?sort=%s&limit=%d"
	if kind == history.List {
		path = "/products?category=%s&active=true&sort=%s&limit=%d"
	}
	// Names sort as prices do.
	return question{kind: kind, path: fmt.Sprintf(path, category, sort, limit), filter: history.Filter{Category: category, ByPrice: sort != "id"}}
}

// readInBursts returns the act of sending so many reads in one packet. That costs the machine less, and
// the checks a little: all count as begun with the first. So some clients send them one at a time.
func readInBursts(size int) act {
	return func(c *client) time.Duration {
		if len(c.shelf().known()) == 0 {
			return time.Millisecond
		}
		questions := make([]question, 1)
		if !c.round.cluster.opts.Linearizable { // Porcupine's search grows exponentially with the reads that overlap.
			questions = make([]question, size)
		}
		for i := range questions {
			questions[i] = c.question()
		}
		if !c.ask(questions...) {
			return retryPause
		}
		return 0
	}
}

func (c *client) shelf() *shelf {
	if c.ofProfiles {
		return &c.round.profiles
	}
	return &c.round.products
}

// question picks a read of some kind.
func (c *client) question() question {
	shelf, next := c.shelf(), c.nextPage
	c.nextPage = nil
	switch n := rand.N(1000); {
	case c.ofProfiles && n < 100:
		return membersOf(c.round.club())
	case c.ofProfiles:
	case next != nil && oneIn(4):
		return *next
	case n < 2:
		return c.round.firstPage(history.List, c.round.category())
	case n < 40:
		ids := make([]int64, batchSize)
		for i := range ids {
			ids[i] = shelf.toRead()
		}
		return batchOf(ids)
	case n < 60:
		return counts
	case n < 110:
		return c.round.firstPage(history.Page, c.round.category())
	case n < 230:
		return bySKU(shelf.skuOf(shelf.toRead(), 4))
	}
	return byID(shelf.toRead())
}

// ask sends the questions together, notes what the answers show, and reports whether all had one.
func (c *client) ask(questions ...question) (answered bool) {
	if answered = c.connected(); !answered {
		return false
	}
	for _, q := range questions {
		c.conn.Queue(http.MethodGet, q.path, "")
	}
	op := c.send()
	for _, q := range questions {
		op.Kind = q.kind
		got, ok := c.receive(&op)
		if answered = answered && ok; !ok {
			continue
		}
		a := c.parse(got)
		c.ops = a.shows(c.ops, op, q, c.round.categories)
		if a.NextCursor != "" && len(a.Items) > 0 {
			first, _, _ := strings.Cut(q.path, "&cursor=")
			q.path, q.filter.After = first+"&cursor="+a.NextCursor, q.filter.Key(a.Items[len(a.Items)-1].row())
			c.nextPage = new(q)
		}
	}
	return answered
}
