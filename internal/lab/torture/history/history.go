// Package history judges one round of a torture run: what the clients saw,
// against what Postgres committed. It touches no server.
package history

import (
	"strings"
	"time"
)

// Absent is the version of a 404, and of a delete. It is above every other.
const Absent = 1<<53 - 1

// A Round is a complete history: its products were all created during it. The library's
// profiles have ids and versions too, so here they count as products, with ids below zero.
// Times count from its start, on one monotonic clock.
type Round struct {
	// Lease is how long a commit that was not acknowledged may take to show.
	Lease time.Duration
	// Linearizable says that the lease was 0 and there was no replica.
	Linearizable bool

	Ops []Op
	// Commits is every change that Postgres committed.
	Commits []Commit

	Faults   []Fault
	Failover *Failover
	// Unrecovered says what still did not work, long after the faults had ended.
	Unrecovered []string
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
	// Seen is when the run first found it on the primary.
	Seen time.Duration
	// Lost says that the primary did not have it at the round's end.
	Lost bool
}

// A Fault is something that the nemesis did.
type Fault struct {
	Name       string
	Instance   int // the victim, or 0 if that is a server
	Start, End time.Duration
}

// A Failover is the death of a primary whose last commits had not reached its replica. It died between these times.
type Failover struct{ Began, Killed time.Duration }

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

	// These are from a write's Commit.
	seen time.Duration
	lost bool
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
	Club    Kind = "club"

	Create      Kind = "create"
	Update      Kind = "update"
	Delete      Kind = "delete"
	Upsert      Kind = "upsert"
	Basket      Kind = "basket"
	Import      Kind = "import"
	EditProfile Kind = "profile edit"
)

// Outcome says how a write ended.
type Outcome string

// The outcomes.
const (
	Acknowledged Outcome = "acknowledged"
	Unconfirmed  Outcome = "committed, but not synced"
	Unanswered   Outcome = "unanswered" // or any other 5xx: it may have committed
	RawSQL       Outcome = "raw SQL"
)

func (o *Op) isRead() bool { return o.Outcome == "" }

// Hit reports whether a cache answered a read.
func (o *Op) Hit() bool { return strings.Contains(o.CacheStatus, "; hit") }
