// Package relay heals the cache from the database's own record
// of changes, so that a change that was never invalidated (raw SQL, a writer
// that died after its commit) is wrong for moments, not until its TTL.
//
// Every instance runs a Relay, which has three parts:
//
//   - a Source yields changed keys, and decides which instance gets them;
//   - delivery invalidates those keys, or purges when the source has lost track;
//   - the watch of histories purges when a server, or a table, has a new past.
//
// The source is also the queue. It confirms a position only once its keys are
// invalidated, or a purge is on record as owed, so a takeover loses nothing.
package relay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"example.com/shelflife/internal/wait"
)

const (
	// tick paces the bids for the source, the retries and the watch of histories.
	tick = 250 * time.Millisecond
	// longestPause is how far the bids back off while the source refuses them.
	longestPause  = 5 * time.Second
	checkInterval = 500 * time.Millisecond
)

// ErrStandby is a Feed's answer while another instance streams.
var ErrStandby = errors.New("another instance relays the changes")

// Sink is the cache that a Relay keeps right. Both calls must be safe to repeat, and to run at the same time.
type Sink interface {
	Invalidate(ctx context.Context, changes ...Change) error
	Purge(ctx context.Context) error
}

// Options configures a Relay.
type Options struct {
	Plan
	Source Source
	Sink   Sink
	// Logger defaults to slog.Default.
	Logger *slog.Logger
	// Patience is how long the source is held up for an unreachable Redis. After
	// that the relay owes a purge instead, and moves on. Default 4 s.
	Patience time.Duration
}

// Relay carries changes from a Source to a Sink.
type Relay struct {
	opts   Options
	feed   Feed
	health *health

	stop    context.CancelFunc
	running sync.WaitGroup
}

// Start runs a relay until Close. It returns once the first bid for the source is
// decided and the purges that come with a start have been tried, or ctx ends.
//
// The relay is nil only for a mistake in opts. With any other error it goes on
// trying, so a caller that can serve without it need not stop.
func Start(ctx context.Context, opts Options) (*Relay, error) {
	opts.Patience = cmp.Or(opts.Patience, 4*time.Second)
	opts.Logger = cmp.Or(opts.Logger, slog.Default())
	feed, err := opts.Source.Open(opts.Plan)
	if err != nil {
		return nil, err
	}
	life, stop := context.WithCancel(context.WithoutCancel(ctx))
	r := &Relay{opts: opts, feed: feed, health: newHealth(opts.Logger), stop: stop}
	r.running.Go(func() { r.run(life) })

	select {
	case <-r.health.decided:
		return r, r.health.startError
	case <-ctx.Done():
		return r, fmt.Errorf("the relay has yet to start, perhaps because an open transaction holds it up: %w", context.Cause(ctx))
	}
}

// Close gives up the source, for another instance to take.
func (r *Relay) Close() {
	r.stop()
	r.running.Wait()
}

// Status returns what the relay is doing now.
func (r *Relay) Status() Status { return r.health.status() }

func (r *Relay) run(ctx context.Context) {
	defer r.feed.Close()
	histories := historyWatch{Relay: r, agreed: map[Cause]string{}}
	r.check(ctx)
	histories.compare(ctx)

	var parts sync.WaitGroup
	defer parts.Wait()
	parts.Go(func() { every(ctx, checkInterval, r.check) })
	parts.Go(func() { every(ctx, tick, histories.compare) })
	r.bid(ctx)
}

func (r *Relay) check(ctx context.Context) {
	if report, err := r.feed.Check(ctx); ctx.Err() == nil {
		r.health.checked(report, err)
	}
}

// bid tries for the source, again and again, and delivers while it has it.
func (r *Relay) bid(ctx context.Context) {
	for pause := tick; ; {
		err := r.stream(ctx)
		if ctx.Err() != nil {
			return
		}
		if state := r.health.stopped(err); state != Refused {
			pause = tick
		}
		if !wait.For(ctx, pause) {
			return
		}
		pause = min(2*pause, longestPause)
	}
}

func every(ctx context.Context, pause time.Duration, do func(context.Context)) {
	for wait.For(ctx, pause) {
		do(ctx)
	}
}
