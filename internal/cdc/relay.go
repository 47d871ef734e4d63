// Package cdc heals the cache from the primary's write-ahead log, so that a
// change that was never invalidated (raw SQL, a writer that died after its
// commit) is wrong for moments, not until its TTL.
//
// Every instance runs a Relay, and the one that holds the logical replication
// slot does the work, which needs no other election. The slot is also the
// queue. A position is confirmed only once its rows are invalidated, or a purge
// is on record as owed, so a takeover loses nothing.
package cdc

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgerrcode"
	"github.com/redis/go-redis/v9"

	"example.com/shelflife/internal/cache"
	"example.com/shelflife/internal/postgres"
)

const (
	// tick paces the bids for the slot, the reports to Postgres and the watch for failovers.
	tick = 250 * time.Millisecond
	// longestPause is how far the bids back off while Postgres refuses them.
	longestPause = 10 * time.Second
	queryTimeout = 3 * time.Second
)

// Sink is the cache that a Relay keeps right. Both calls must be safe to repeat.
type Sink interface {
	Invalidate(ctx context.Context, rows ...cache.Row) error
	Purge(ctx context.Context) error
}

// Options configures a Relay.
type Options struct {
	// Slot names the replication slot and its publication. See SlotName.
	Slot string
	// Table has the primary key id, whose text is the cache key, and a column version.
	Table  string
	Logger *slog.Logger
	// Patience is how long the slot holds WAL for an unreachable Redis. After
	// that the relay owes a purge instead, and moves on. Default 4 s.
	Patience time.Duration
	// OnPurge, if set, hears of each finished purge.
	OnPurge func(Cause)
}

// SlotName derives a valid slot name from a cache's key prefix.
func SlotName(prefix string) string {
	sum := sha256.Sum256([]byte(prefix))
	return fmt.Sprintf("shelflife_%x", sum[:8])
}

// State says what a Relay is doing.
type State string

// The states.
const (
	Connecting State = "connecting"
	Streaming  State = "streaming" // it holds the slot
	Standby    State = "standby"   // another instance does
	Refused    State = "refused"   // Postgres is not set up for it
)

// Relay carries changes from the primary's log to a Sink.
type Relay struct {
	db    *postgres.DB
	redis redis.UniversalClient
	sink  Sink
	opts  Options

	state   atomic.Pointer[State]
	started chan struct{}
	start   func()
	stop    context.CancelFunc
	running sync.WaitGroup
}

// Start runs a relay until Close. It uses client only to notice a Redis failover or restart.
func Start(db *postgres.DB, client redis.UniversalClient, sink Sink, opts Options) *Relay {
	opts.Patience = cmp.Or(opts.Patience, 4*time.Second)
	if opts.OnPurge == nil {
		opts.OnPurge = func(Cause) {}
	}
	ctx, stop := context.WithCancel(context.Background())
	r := &Relay{db: db, redis: client, sink: sink, opts: opts, started: make(chan struct{}), stop: stop}
	r.start = sync.OnceFunc(func() { close(r.started) })
	r.state.Store(new(Connecting))
	r.running.Go(func() {
		agreed := r.checkHistory(ctx, nil)
		r.running.Go(func() { r.watchHistory(ctx, agreed) })
		r.bid(ctx)
	})
	return r
}

// Close gives up the slot, for another instance to take.
func (r *Relay) Close() {
	r.stop()
	r.running.Wait()
}

// State returns what the relay is doing now.
func (r *Relay) State() State { return *r.state.Load() }

// Started is closed once the first bid for the slot is decided, and the purges
// that come with a start have been tried.
func (r *Relay) Started() <-chan struct{} { return r.started }

// bid tries for the slot, again and again, and streams while it has it.
func (r *Relay) bid(ctx context.Context) {
	for first, pause := true, tick; ; first = false {
		err := r.stream(ctx)
		if ctx.Err() != nil {
			return
		}
		state := stateAfter(err)
		if previous := r.state.Swap(&state); *previous != state || first {
			r.report(state, err)
			pause = tick
		} else if state == Refused {
			r.opts.Logger.Debug("relay is still refused", "cause", err)
			pause = min(2*pause, longestPause)
		}
		r.start()
		if !sleep(ctx, pause) {
			return
		}
	}
}

// stateAfter tells what needs an operator from what needs only another try.
func stateAfter(err error) State {
	switch postgres.Code(err) {
	case pgerrcode.InsufficientPrivilege, pgerrcode.InvalidAuthorizationSpecification, pgerrcode.ConfigurationLimitExceeded:
		return Refused
	}
	if _, ok := errors.AsType[setupError](err); ok {
		return Refused
	}
	if errors.Is(err, errTaken) {
		return Standby
	}
	return Connecting
}

func (r *Relay) report(state State, cause error) {
	switch state {
	case Standby:
		r.opts.Logger.Info("relay on standby: another instance holds the slot", "slot", r.opts.Slot)
	case Refused:
		r.opts.Logger.Warn("relay cannot run: a change made outside the API, or cut off by a crash, stays cached until its TTL",
			"cause", cause,
			"fix", "it needs wal_level = logical, a free slot, and a role with REPLICATION, CREATE on the database and ownership of the table; RELAY=false turns it off")
	default:
		r.opts.Logger.Warn("relay interrupted, and will reconnect", "cause", cause)
	}
}

// sleep reports false if ctx ended first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
