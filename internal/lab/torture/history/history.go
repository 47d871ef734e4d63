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

// A Round is a complete history: its products were all created during it.
// Times count from its start, on one monotonic clock.
type Round struct {
	Instances int
	// Linearizable says that the near cache was off and there was no replica.
	Linearizable bool

	Ops []Op
	// Commits is every change that Postgres committed, and Rows the table at the end.
	Commits, Rows []Row

	Faults   []Fault
	Rollback *Rollback
	// Settled is when the cache was seen to be right again, or its time was up.
	// Writes and faults had all ended by then.
	Settled time.Duration
}

// A Row is one state of a product. No two writes set the same price, so the price names the write.
type Row struct{ ID, Version, Price int64 }

// A Fault is something that the nemesis did.
type Fault struct {
	Name       string
	Start, End time.Duration
}

// A Rollback is Redis going back to a snapshot. It may have forgotten anything between these times.
type Rollback struct{ Saved, Killed time.Duration }

// An Op is one request's dealings with one product, so a batch or a list makes several.
type Op struct {
	Kind       Kind
	Instance   int // from 1; 0 for raw SQL
	Start, End time.Duration
	// Row is what a read returned. For a write it is the price sent, and the id and version as far as known.
	Row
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
	Get    Kind = "get"
	Batch  Kind = "batch"
	List   Kind = "list"
	Create Kind = "create"
	Update Kind = "update"
	Delete Kind = "delete"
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

func (o Op) isRead() bool { return o.Kind == Get || o.Kind == Batch || o.Kind == List }

func (o Op) hit() bool { return strings.Contains(o.CacheStatus, "; hit") }

// Bypassed reports whether a read went without Redis, as every list does.
func (o Op) Bypassed() bool { return strings.Contains(o.CacheStatus, "fwd=bypass") }
