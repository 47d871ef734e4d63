// Package history judges one round of a torture run: what the clients saw,
// against what Postgres committed. It touches no server.
package history

import (
	"strings"
	"time"

	"example.com/shelflife/internal/cache"
)

// Absent is the version of a 404, and of a delete. It is above every other.
const Absent = cache.Absent

// A Round is a complete history: its products were all created during it. The library's
// profiles have ids and versions too, so here they count as products, with ids below zero.
// Times count from its start, on one monotonic clock.
type Round struct {
	// Linearizable says that the near cache was off and there was no replica.
	Linearizable bool

	Ops []Op
	// Commits is every change that Postgres committed, and Table what it held at the end.
	Commits []Commit
	Table   Table

	Faults   []Fault
	Rollback *Rollback
	// Settled is when the cache was seen to be right again, or its time was up.
	// Writes and faults had all ended by then.
	Settled time.Duration
	// Unconfirmed names the requests that got no answer through the cache after that.
	Unconfirmed []string
}

// A Row is one state of a product.
type Row struct {
	ID, Version, Price, Stock int64
	SKU, Category             string
	Active                    bool
}

// A Commit is a state, and the mark of the write that left it: the price that it set,
// or the stock that it took. No two requests have the same.
type Commit struct {
	Row
	Mark int64
}

// A Fault is something that the nemesis did.
type Fault struct {
	Name       string
	Instance   int // the victim, or 0 if that is a server
	Start, End time.Duration
}

// A Rollback is Redis going back to a snapshot, or to a replica that is behind. It may have forgotten anything between these times.
type Rollback struct{ Saved, Killed time.Duration }

// An Op is one request's dealings with one product, so a batch, a page or a basket makes several.
type Op struct {
	Kind       Kind
	Instance   int // from 1; 0 for raw SQL
	Start, End time.Duration
	// Row is what a read returned. For a write it is the answer, or else as much as was known beforehand.
	Row
	// View is set, in place of Row, for what an answer says of all products: that these are in it, and no others.
	View    *View
	Mark    int64
	Outcome Outcome
	// Refused marks a write that was answered 404.
	Refused     bool
	CacheStatus string
	// Flaw says how the answer contradicted itself or the request, if it did.
	Flaw string
}

// Kind says what was asked.
type Kind string

// The reads, then the writes.
const (
	Get     Kind = "get"
	Batch   Kind = "batch"
	BySKU   Kind = "by SKU"
	Page    Kind = "page"
	Count   Kind = "counts"
	List    Kind = "list"
	Profile Kind = "profile"

	Create      Kind = "create"
	Update      Kind = "update"
	Delete      Kind = "delete"
	Upsert      Kind = "upsert"
	Basket      Kind = "basket"
	Import      Kind = "import"
	EditProfile Kind = "profile edit"
)

// Outcome says how a write ended. All but the first are excuses for a stale read.
type Outcome string

// The outcomes.
const (
	Acknowledged Outcome = "acknowledged"
	Deferred     Outcome = "deferred invalidation"
	Unanswered   Outcome = "unanswered write" // or answered 5xx: it may have committed
	RawSQL       Outcome = "raw SQL"
)

func (o *Op) isRead() bool { return o.Outcome == "" }

func (o *Op) hit() bool { return strings.Contains(o.CacheStatus, "; hit") }

// Bypassed reports whether a read went without Redis, as every list does.
func (o *Op) Bypassed() bool { return strings.Contains(o.CacheStatus, "fwd=bypass") }
