package journal

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"example.com/shelflife/internal/cache/link"
)

// Instant is a reading of this process's monotonic clock.
type Instant = time.Duration

var origin = time.Now()

// Now is cheaper than time.Now, which reads the wall clock too.
func Now() Instant { return time.Since(origin) }

// pauseAfterFailure keeps a failing Redis from being asked again at every read.
const pauseAfterFailure = 100 * time.Millisecond

// Options configures a Reader. All are required.
type Options struct {
	Name  string
	Lease time.Duration
	// Patience is how long a read waits for a poll.
	Patience time.Duration
	// Complete reports whether every writer appends. While it does not, nothing is vouched for.
	Complete func() bool
	// OnFailure hears why a poll failed.
	OnFailure func(error)
}

// Reader is one instance's knowledge of the journal. Reads start its polls, so
// an idle instance sends nothing.
type Reader struct {
	changes
	link *link.Link
	opts Options

	until    atomic.Int64 // the Instant at which the lease ends
	due      atomic.Int64 // and the one before which no poll starts
	anchored atomic.Bool
	polling  atomic.Pointer[poll]
	seen     position // belongs to the poll under way
}

type poll struct {
	sent Instant
	over chan struct{} // closed when it has ended, or is no longer worth waiting for
}

// NewReader does not contact Redis.
func NewReader(to *link.Link, opts Options) *Reader { return &Reader{link: to, opts: opts} }

// Vouches reports whether a copy may answer a read that began at this instant:
// no write to its marks was acknowledged between its stamp and then.
func (r *Reader) Vouches(began Instant, stamp Stamp, marks []Mark) bool {
	if !r.unchanged(stamp, marks) { // No poll could bring it back.
		return false
	}
	// The lease first: the poll that renews it may be the one that voids the copy.
	return r.covers(began) && r.unchanged(stamp, marks)
}

// Anchor has the reader find its place in the journal, if it has none. Only copies stamped after that last.
func (r *Reader) Anchor() {
	if !r.anchored.Load() {
		r.pollIfDue(Now())
	}
}

// covers reports whether the lease reaches past began, and waits briefly for a poll that would take it there.
func (r *Reader) covers(began Instant) bool {
	// The poll under way may have been sent too early, but not the next. On a busy
	// machine, lookups in their place would delay the polls further.
	for range 2 {
		p := r.pollIfDue(began)
		if p == nil || began < Instant(r.until.Load()) {
			break
		}
		<-p.over
	}
	return began < Instant(r.until.Load())
}

// pollIfDue returns the poll under way, if there is one.
func (r *Reader) pollIfDue(now Instant) *poll {
	if p := r.polling.Load(); p != nil || now < Instant(r.due.Load()) {
		return p
	}
	p := &poll{sent: Now(), over: make(chan struct{})}
	if !r.polling.CompareAndSwap(nil, p) {
		return r.polling.Load()
	}
	go r.run(p)
	return p
}

func (r *Reader) run(p *poll) {
	end := sync.OnceFunc(func() { close(p.over) })
	defer end()
	defer time.AfterFunc(r.opts.Patience, end).Stop()
	defer r.polling.Store(nil)

	// The entries are applied before the lease is renewed, and it counts from
	// the request: a reply may have been delayed across a whole write.
	if r.catchUp(context.Background()) {
		r.until.Store(int64(p.sent + r.opts.Lease))
		r.due.Store(int64(p.sent + r.opts.Lease/2))
	} else {
		r.due.Store(int64(Now() + pauseAfterFailure))
	}
}
