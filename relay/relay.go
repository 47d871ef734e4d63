// Package relay carries changes from a database's own stream of them, such as Postgres's WAL or
// Debezium's events, to a cache. Most programs start a relay with Hub.Follow, and use this package
// only to read its Status. The rest is for writing a Source of your own.
//
// Every instance runs a relay, and the source picks the one that streams. That one invalidates
// each key that changed, or purges when the source cannot say which did. A position in the
// source is confirmed only after that, so a takeover loses nothing.
//
// Twice a second, every relay also checks that a change would get through. Whenever it cannot
// show that, it purges. So a relay that has stopped costs hits, and does not leave old values cached.
package relay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"example.com/shelflife/internal/wait"
)

const (
	// tick paces the tries to stream, and those to reach the sink.
	tick = 250 * time.Millisecond
	// longestPause is how far the tries to stream back off while the source refuses them.
	longestPause  = 5 * time.Second
	checkInterval = 500 * time.Millisecond
	// patience is how long a failing sink may hold up the source, which keeps its changes meanwhile.
	patience = 4 * time.Second
)

// Sink is the cache that a Relay keeps right. Both calls must be safe to repeat, and to run at the same time.
type Sink interface {
	Invalidate(ctx context.Context, changes ...Change) error
	Purge(ctx context.Context) error
}

// ErrBadKey is a Sink's answer to a change whose key it cannot read. The relay purges instead.
var ErrBadKey = errors.New("a changed row has no valid key")

// Options configures a Relay.
type Options struct {
	Plan
	Source Source
	Sink   Sink
	// Logger defaults to slog.Default.
	Logger *slog.Logger
}

// Relay carries changes from a Source to a Sink.
type Relay struct {
	feed     Feed
	sink     Sink
	health   *health
	log      *slog.Logger
	warnings rate.Sometimes
	checking sync.Mutex

	stop    context.CancelFunc
	running sync.WaitGroup
}

// Start runs a relay until Close. It returns once the relay streams, stands by or has failed to, or ctx ends.
//
// The relay is nil only for a mistake in opts. With any other error it goes on
// trying, and purges meanwhile, so the caller may log the error and serve.
func Start(ctx context.Context, opts Options) (*Relay, error) {
	if err := opts.check(); err != nil {
		return nil, err
	}
	feed, err := opts.Source.Open(opts.Plan)
	if err != nil {
		return nil, err
	}
	log := cmp.Or(opts.Logger, slog.Default())
	life, stop := context.WithCancel(context.WithoutCancel(ctx))
	r := &Relay{feed: feed, sink: opts.Sink, health: newHealth(log), log: log, warnings: rate.Sometimes{Interval: 10 * time.Second}, stop: stop}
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
	r.check(ctx)
	var checks sync.WaitGroup
	defer checks.Wait()
	checks.Go(func() {
		for wait.For(ctx, checkInterval) {
			r.check(ctx)
		}
	})

	for pause := tick; ; pause = min(2*pause, longestPause) {
		err := r.stream(ctx)
		if ctx.Err() != nil {
			return
		}
		if r.health.stopped(err) != Refused {
			pause = tick
		}
		if !wait.For(ctx, pause) {
			return
		}
	}
}

// check purges unless a change would get through. Without that purge:
//
//	relay    restarts, and its new slot waits for a transaction that is open in another database
//	psql     changes a row, which no slot will ever report
//	reader   gets the old value for as long as that transaction stays open
func (r *Relay) check(ctx context.Context) {
	r.checking.Lock()
	defer r.checking.Unlock()
	report, err := r.feed.Check(ctx)
	if ctx.Err() == nil && r.health.checked(report, err) {
		_ = r.purge(ctx, Unhealthy) // The next check tries again.
	}
}

// stream delivers from the source until something fails.
func (r *Relay) stream(ctx context.Context) error {
	first := true
	return r.feed.Stream(ctx, func(ctx context.Context, batch Batch) error {
		giveUp := time.Now().Add(patience)
		for {
			err := r.deliver(ctx, batch)
			if err == nil {
				break
			} else if time.Now().After(giveUp) || !wait.For(ctx, tick) {
				return fmt.Errorf("reach the cache: %w", err)
			}
		}
		if first { // The last check is from before this instance had the work.
			first = false
			r.check(ctx)
			r.health.streaming()
		}
		return nil
	})
}

func (r *Relay) deliver(ctx context.Context, batch Batch) error {
	if len(batch.Changes) > 0 {
		if err := r.sink.Invalidate(ctx, batch.Changes...); errors.Is(err, ErrBadKey) {
			batch.Lost, batch.Err = Unreadable, err
		} else if err != nil {
			return err
		}
	}
	if batch.Lost == "" {
		return nil
	}
	if batch.Err != nil {
		r.warnings.Do(func() { r.log.Warn("relay cannot tell which key changed, and purges instead", "cause", batch.Err) })
	}
	return r.purge(ctx, batch.Lost)
}

func (r *Relay) purge(ctx context.Context, cause Cause) error {
	if err := r.sink.Purge(ctx); err != nil {
		return err
	}
	if r.health.purged(cause); cause != Unhealthy { // That one is logged as a state, and so only once.
		r.log.Info("relay purged the cache", "cause", cause)
	}
	return nil
}
