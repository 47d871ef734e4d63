package relay

import (
	"cmp"
	"context"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"example.com/shelflife/internal/wait"
)

// A delivery is one spell of being the instance that streams.
type delivery struct {
	*Relay
	purger *purger
	// gaveUp is when an invalidation last failed for good, or zero if one has got through since.
	gaveUp   time.Time
	warnings rate.Sometimes
}

// stream delivers from the source until something fails.
func (r *Relay) stream(ctx context.Context) error {
	var purging sync.WaitGroup
	defer purging.Wait()
	spell, end := context.WithCancel(ctx)
	defer end()

	d := &delivery{Relay: r, warnings: rate.Sometimes{Interval: 10 * time.Second}}
	return r.feed.Stream(spell, func(ctx context.Context, batch Batch) (err error) {
		if d.purger == nil {
			if d.purger, err = r.inheritPurge(ctx, batch.Lost); err != nil {
				return err
			}
			batch.Lost = ""
			purging.Go(func() { d.purger.run(spell) })
		}
		return d.deliver(ctx, batch)
	})
}

// deliver returns nil once the batch has reached the cache, or a purge that covers it is on record.
func (d *delivery) deliver(ctx context.Context, batch Batch) error {
	if batch.Err != nil {
		d.warnings.Do(func() {
			d.opts.Logger.Warn("relay cannot tell which key changed, and purges instead", "cause", batch.Err)
		})
	}
	if len(batch.Changes) > 0 && !d.invalidate(ctx, batch.Changes) {
		batch.Lost = cmp.Or(batch.Lost, RedisUnreachable)
	}
	if err := ctx.Err(); err != nil || batch.Lost == "" {
		return err
	}
	return d.purger.owe(ctx, batch.Lost)
}

// invalidate reports whether it got through. Its patience is for the whole of an outage, not for
// each batch: after that it tries once a tick, so that timeouts do not keep it behind the source.
func (d *delivery) invalidate(ctx context.Context, changes []Change) bool {
	if time.Since(d.gaveUp) < tick {
		return false
	}
	for deadline := time.Now().Add(d.opts.Patience); d.opts.Sink.Invalidate(ctx, changes...) != nil; {
		if !d.gaveUp.IsZero() || time.Now().After(deadline) || !wait.For(ctx, tick) {
			d.gaveUp = time.Now()
			return false
		}
	}
	d.gaveUp = time.Time{}
	return true
}
