package race

// The moves of which scripts are made. Each returns once everything is at rest again.

import (
	"context"
	"time"

	"example.com/shelflife/internal/cache"
	"example.com/shelflife/internal/cdc"
	"example.com/shelflife/internal/product"
)

// In cents. Each change raises the price, so that the higher one is always the newer.
const firstPrice, priceRise = 1000, 500

func (r *run) nextMove() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.move++
}

func (r *run) either(i int) *instance { return []*instance{r.a, r.b}[i%2] }

func (r *run) read(on *instance, holdAt point) *actor {
	r.nextMove()
	a, promised := r.cast("Reader", reader, on, holdAt), r.acknowledged
	return r.start(a, func(ctx context.Context) error {
		result, err := on.service.Get(ctx, r.id)
		if err != nil && product.CodeOf(err) != product.NotFound {
			return err
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		kind, action := Acts, "answers "+versionName(result.Version)
		if a.hit = result.Tier == cache.Redis || result.Tier == cache.Near; a.hit {
			action += " from the cache"
		} else if result.Collapsed {
			action += " from another reader's load"
		}
		if result.Version < promised {
			kind, r.staleRead = StaleRead, true
			action += ", though " + versionName(promised) + " was acknowledged before it began"
		}
		r.record(a, kind, action)
		return nil
	})
}

func (r *run) write(on *instance, holdAt point) *actor {
	r.nextMove()
	a, price := r.cast("Writer", writer, on, holdAt), firstPrice+priceRise*max(r.state.Primary.Version, 1)
	return r.start(a, func(ctx context.Context) error {
		written, err := on.service.Patch(ctx, r.id, product.Input{PriceMinor: &price}, nil)
		if err != nil || on.dead.Load() {
			return err
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		r.acknowledged = max(r.acknowledged, written.Version)
		r.record(a, Acts, "acknowledges "+versionName(written.Version))
		return nil
	})
}

// release lets an actor go on. One that has yet to reach its point will not stop there.
func (r *run) release(a *actor) {
	r.nextMove()
	r.mu.Lock()
	a.holdAt = nowhere
	r.mu.Unlock()
	r.openFirst(func(g *gate) bool { return g.actor == a && g.kind == Held })
	r.settle()
}

// kill cuts a held actor's instance off from Redis for good.
func (r *run) kill(a *actor) {
	r.nextMove()
	a.instance.dead.Store(true)
	r.say(a, "dies, and its instance with it")
	r.release(a)
}

func (r *run) updateBySQL() {
	r.nextMove()
	_, err := r.dbs[0].Primary.Exec(r.ctx, `UPDATE products SET price_minor = price_minor + $2 WHERE id = $1`, r.id, priceRise)
	r.check(err)
	r.observeDatabase()
	r.say(&actor{name: "Raw SQL"}, "commits "+r.state.Primary.String())
}

// runRelay lets every change so far through to the strategy, if it takes them.
func (r *run) runRelay() {
	r.nextMove()
	sink, listens := r.b.Strategy.(cdc.Sink)
	for ; listens && r.ok() && r.relayed < r.state.Primary.Version; r.relayed++ {
		row, err := r.feed.await(r.ctx, product.Key(r.id), r.relayed+1)
		r.check(err)
		a := &actor{name: "Relay", role: relay, instance: r.b}
		r.say(a, "reads "+versionName(row.Version)+" in the primary's log")
		r.start(a, func(ctx context.Context) error { return sink.Invalidate(ctx, row) })
	}
}

// pass moves the story's time on: TTLs shrink, short waits run out, and each worker does a round.
func (r *run) pass(d time.Duration) {
	r.nextMove()
	r.mu.Lock()
	r.elapsed += d
	var consequence string
	for _, key := range r.redisKeys() {
		if kind := kindOf(key.name); kind == entryKey || kind == markerKey {
			// A TTL that is not positive deletes the key.
			r.check(r.redis.Do(r.ctx, "pexpire", key.name, ((key.ttl - d) * stretch).Milliseconds()).Err())
			if kind == entryKey && key.ttl <= d {
				consequence = ", and the entry expires"
			}
		}
	}
	outwait := nearTTL
	for _, g := range r.gates {
		if g.kind == Blocked {
			outwait = lockWaitEnds
		}
	}
	r.record(&actor{name: "Time", role: expiry}, Acts, "moves on by "+span(d)+consequence)
	r.mu.Unlock()

	time.Sleep(outwait)
	r.settle()
	for _, in := range []*instance{r.b, r.a} {
		r.openFirst(func(g *gate) bool { return g.actor == in.worker })
	}
	r.settle()
}

func (r *run) evict() {
	r.nextMove()
	action := "would evict the key, but there is none"
	if r.remove(entryKey) {
		action = "evicts the key"
	}
	r.say(&actor{name: "Redis", role: eviction}, action)
	r.settle()
}

func (r *run) expireLocks() {
	r.nextMove()
	if mutex, rwLock := r.remove(mutexKey), r.remove(rwLockKey); mutex || rwLock {
		r.say(&actor{name: "Redis"}, "lets the locks expire")
		r.settle()
	}
}

func (r *run) remove(kind keyKind) (removed bool) {
	for _, key := range r.redisKeys() {
		if kindOf(key.name) == kind {
			r.check(r.redis.Del(r.ctx, key.name).Err())
			removed = true
		}
	}
	return removed
}

func (r *run) pauseReplay() {
	r.nextMove()
	r.noteReplayPaused(true) // First, so that a pause that half failed is undone too.
	r.check(r.stack.Replica.PauseReplay(r.ctx))
	r.observeDatabase()
	r.say(&actor{name: "Replica"}, "stops replaying")
}

func (r *run) resumeReplay() {
	r.nextMove()
	if r.check(r.stack.Replica.ResumeReplay(r.ctx)); r.ok() {
		r.noteReplayPaused(false)
	}
	r.observeDatabase()
	r.say(&actor{name: "Replica"}, "catches up to "+r.state.Replica.String())
	r.settle()
}

func (r *run) noteReplayPaused(paused bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.replayPaused = paused
}
