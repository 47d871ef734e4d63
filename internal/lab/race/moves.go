package race

import (
	"context"
	"fmt"
	"slices"
	"time"

	"example.com/shelflife"
	"example.com/shelflife/internal/pattern"
	"example.com/shelflife/internal/product"
)

// The moves of which scripts are made. Each returns once everything is at rest again.

// In cents. Each change raises the price, so that the higher one is always the newer.
const firstPrice, priceRise = 1000, 500

func (r *run) nextMove() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.move++
}

func (r *run) either(i int) *instance { return []*instance{r.a, r.b}[i%2] }

func (r *run) read(on *instance, holdAt point) *actor { return r.readProduct(r.id, on, holdAt) }

func (r *run) readProduct(id int64, on *instance, holdAt point) *actor {
	r.nextMove()
	a, committed, promised := r.cast("Reader", reader, on, holdAt), r.state.Primary, r.acknowledged
	a.product = id
	return r.start(a, func(ctx context.Context) error {
		result, err := on.service.Get(ctx, id)
		if err != nil && product.CodeOf(err) != product.NotFound {
			return err
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		a.hit = result.Tier == shelflife.Redis || result.Tier == shelflife.Near
		got := r.boxOf(pattern.Absent, nil)
		if result.Found {
			got = r.boxOf(result.Value.Version, []byte(result.Value.JSON))
		}
		kind, words := Acts, "[answers "+versionName(got.Version)+"]"+provenance(got, result)
		switch {
		case got.behind(promised):
			kind, r.staleRead = StaleRead, true
			words += ", though " + promised.Price + " was acknowledged before it began"
		case got.behind(committed):
			kind = OldRead
			words += ", though the primary had " + committed.Price + " before it began"
		}
		r.servesOld = kind != Acts && a.hit
		if kind != Acts && r.oldPrice == "" {
			r.oldPrice, r.newPrice = got.Price, committed.Price
		}
		r.record(a, kind, words)
		return nil
	})
}

func provenance(got Box, result product.Item) (words string) {
	if got.Holds == Row {
		words = " (" + got.Price + ")"
	}
	switch {
	case result.Tier == shelflife.Near:
		return words + " from its own memory"
	case result.Tier == shelflife.Redis:
		return words + " from the cache"
	case result.Collapsed:
		return words + " from another reader's load"
	default:
		return words
	}
}

// readUncached reads each product that Redis lacks, as one step, and returns the loads that this took.
func (r *run) readUncached(on *instance) (loads int) {
	r.nextMove()
	ids, before := r.uncached(), r.loads
	if len(ids) == 0 {
		return 0
	}
	a := &actor{name: "Readers", role: reader, instance: on, unwatched: true}
	r.start(a, func(ctx context.Context) error {
		for _, id := range ids {
			if _, err := on.service.Get(ctx, id); err != nil {
				return err
			}
		}
		return nil
	})
	r.say(a, fmt.Sprintf("ask for %s, which takes [%s]", plural(len(ids), "product"), plural(r.loads-before, "load")))
	return r.loads - before
}

func (r *run) write(on *instance, holdAt point) *actor {
	r.nextMove()
	a, change := r.cast("Writer", writer, on, holdAt), product.Input{PriceMinor: new(r.state.Primary.cents + priceRise)}
	if r.scenario.twoTables {
		change = product.Input{Description: new("Now with a fee")}
	}
	return r.start(a, func(ctx context.Context) error {
		_, err := on.service.Patch(ctx, r.id, change, nil)
		if on.dead.Load() {
			return nil
		} else if err != nil {
			return err
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		if a.wrote.Version > r.acknowledged.Version {
			r.acknowledged = a.wrote
		}
		r.record(a, Acts, "[acknowledges "+a.wrote.String()+"]")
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

// cutOff keeps a held actor's instance from Redis for good.
func (r *run) cutOff(a *actor) {
	r.nextMove()
	a.instance.cutOff.Store(true)
	r.say(&actor{name: "Redis"}, "is [cut off] from instance "+a.instance.name)
	r.release(a)
}

// kill is cutOff for an instance that says nothing more to anyone.
func (r *run) kill(a *actor) {
	r.nextMove()
	a.instance.cutOff.Store(true)
	a.instance.dead.Store(true)
	r.say(a, "[dies], and its instance with it")
	r.release(a)
}

func (r *run) updateBySQL() {
	r.nextMove()
	_, err := r.primary.Exec(r.ctx, `UPDATE products SET price_minor = price_minor + $2 WHERE id = $1`, r.id, priceRise)
	r.check(err)
	r.sayCommitted(&actor{name: "Raw SQL"})
}

func (r *run) sayCommitted(a *actor) {
	r.observeDatabase()
	r.mu.Lock()
	defer r.mu.Unlock()
	a.wrote = r.state.Primary
	r.record(a, Acts, fmt.Sprintf("[commits %s] (%s)", a.wrote, a.wrote.Price))
}

// runRelay lets every change so far through to the strategy.
func (r *run) runRelay() {
	var versions []int64
	for version := r.relayed + 1; version <= r.state.Primary.Version; version++ {
		versions = append(versions, version)
	}
	r.relayInOrder(versions...)
}

// relayInOrder lets these changes through, if the strategy takes them.
func (r *run) relayInOrder(versions ...int64) {
	r.nextMove()
	on := r.b
	if r.scenario.split {
		on = r.a
	}
	for _, version := range versions {
		if on.relay == nil || !r.ok() {
			return
		}
		row, err := r.feed.await(r.ctx, product.Key(r.id), version)
		r.check(err)
		r.relayed = max(r.relayed, version)
		a := &actor{name: "Relay", role: relay, instance: on, product: r.id}
		r.say(a, "[reads "+versionName(row.Version)+"] in the primary's WAL")
		r.start(a, func(ctx context.Context) error { return on.relay(ctx, row) })
	}
}

// pass moves the story's time on: TTLs shrink, members poll, short waits run out, and each worker does a round.
func (r *run) pass(d time.Duration) {
	r.nextMove()
	r.mu.Lock()
	r.elapsed += d
	expired := map[keyKind]int{}
	r.age(r.redis.Client(), d, expired)
	if r.scenario.split {
		r.age(r.redisOfA.Client(), d, expired)
	}
	words := "moves on by [" + span(d) + "]"
	if expired[markerKey] > 0 {
		words += ", and the marker expires"
	}
	if n := expired[entryKey]; n == 1 {
		words += ", and one entry expires"
	} else if n > 1 {
		words += fmt.Sprintf(", and %d entries expire", n)
	}
	waiting := slices.ContainsFunc(r.actors, func(a *actor) bool { return a.blocked })
	r.record(&actor{name: "Time", role: expiry}, Acts, words)
	r.mu.Unlock()

	for _, m := range r.members() {
		m.poll(poller)
	}
	if waiting {
		time.Sleep(lockWaitEnds)
	}
	r.settle()
	for _, in := range []*instance{r.b, r.a} {
		r.openFirst(func(g *gate) bool { return g.actor == in.worker })
	}
	r.settle()
}

func (r *run) pauseReplay() {
	r.nextMove()
	r.noteReplayPaused(true) // First, so that a pause that half failed is undone too.
	r.check(r.stack.Replica.PauseReplay(r.ctx))
	r.observeDatabase()
	r.say(&actor{name: "Replica"}, "[stops] replaying")
}

func (r *run) resumeReplay() {
	r.nextMove()
	if r.check(r.stack.Replica.ResumeReplay(r.ctx)); r.ok() {
		r.noteReplayPaused(false)
	}
	r.catchUpReplica()
	r.observeDatabase()
	r.say(&actor{name: "Replica"}, "[catches up] to "+r.state.Replica.String())
	r.settle()
}

func (r *run) noteReplayPaused(paused bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.replayPaused = paused
}
