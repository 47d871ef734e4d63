package relay

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	"example.com/shelflife/internal/wait"
)

// Cause says why the relay purged the cache.
type Cause string

// The causes.
const (
	Truncate         Cause = "truncate"
	LargeTransaction Cause = "large_transaction"
	NewSlot          Cause = "new_slot"   // changes from before it are unknown
	Unreadable       Cause = "unreadable" // a change did not say which key it was to
	RedisUnreachable Cause = "redis_unreachable"
	NewTimeline      Cause = "new_timeline"     // the database may have lost commits that are cached
	SchemaChange     Cause = "schema_change"    // DDL changes values without logging rows
	NewRedisMaster   Cause = "new_redis_master" // Redis may have lost invalidations
	NoOffset         Cause = "no_offset"        // a consumer group, a topic or a partition is new
	OffsetLost       Cause = "offset_lost"      // the broker no longer has the next event
	Snapshot         Cause = "snapshot"         // a connector starts afresh, and will not tell what was deleted meanwhile
	MissedEvents     Cause = "missed_events"    // something that was written did not come out of the pipeline
)

var causes = []Cause{
	Truncate, LargeTransaction, NewSlot, Unreadable, RedisUnreachable, NewTimeline, SchemaChange, NewRedisMaster,
	NoOffset, OffsetLost, Snapshot, MissedEvents,
}

// purge reports whether it finished. Until one does, the part that needs it is in doubt.
func (r *Relay) purge(ctx context.Context, p part, cause Cause) bool {
	if err := r.opts.Sink.Purge(ctx); err != nil {
		if ctx.Err() == nil {
			r.health.doubt(p, fmt.Errorf("the purge for %s fails: %w", cause, err))
		}
		return false
	}
	r.health.doubt(p, nil)
	r.health.purged(cause)
	return true
}

// A purger makes the purges that delivery owes, while delivery goes on: a purge
// scans all of Redis, and a row that changes meanwhile should not wait for that.
type purger struct {
	*Relay
	wake chan struct{}

	mu sync.Mutex
	// next is the purge that has yet to begin. One under way does not cover it,
	// as it may have passed the key that is now wrong.
	next     Cause
	onRecord bool
}

// inheritPurge returns a purger that owes what the last instance to stream left unfinished, and lost, if that is set.
func (r *Relay) inheritPurge(ctx context.Context, lost Cause) (*purger, error) {
	owed, err := r.feed.Recall(ctx, PurgeOwed)
	if err != nil {
		return nil, err
	}
	p := &purger{Relay: r, wake: make(chan struct{}, 1), next: Cause(owed), onRecord: owed != ""}
	if lost != "" {
		err = p.owe(ctx, lost)
	}
	return p, err
}

// owe returns once the purge is on record, so that it outlives this instance.
func (p *purger) owe(ctx context.Context, cause Cause) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.onRecord {
		if err := p.feed.Remember(ctx, PurgeOwed, string(cause)); err != nil {
			return err
		}
	}
	p.next, p.onRecord = cmp.Or(p.next, cause), true
	select {
	case p.wake <- struct{}{}:
	default:
	}
	return nil
}

func (p *purger) run(ctx context.Context) {
	// The relay is said to stream only after its first try, so that whoever waits for that finds a cache that stays.
	failed := p.try(ctx, "")
	if ctx.Err() == nil {
		p.health.streaming()
	}
	for {
		for failed != "" && wait.For(ctx, tick) {
			failed = p.try(ctx, failed)
		}
		select {
		case <-p.wake:
			failed = p.try(ctx, failed)
		case <-ctx.Done():
			return
		}
	}
}

// try makes one purge for all that is owed by now. It returns the cause if that fails.
func (p *purger) try(ctx context.Context, failed Cause) Cause {
	p.mu.Lock()
	cause := cmp.Or(failed, p.next)
	p.next = ""
	p.mu.Unlock()
	if cause == "" || !p.purge(ctx, owedPurge, cause) {
		return cause
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	if p.next == "" {
		p.onRecord = false
		_ = p.feed.Remember(ctx, PurgeOwed, "") // If this fails, the next instance to stream purges once more.
	}
	return ""
}
