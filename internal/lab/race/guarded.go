package race

// Guarded is the catalog's own assembly, so the lab wraps neither its loader nor its commit.
// It holds and narrates guarded through the steps that the library reports.

import (
	"context"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"example.com/shelflife"
	"example.com/shelflife/internal/pattern"
	"example.com/shelflife/internal/postgres"
	"example.com/shelflife/internal/product/productsql"
	"example.com/shelflife/pg"
)

// A member is an instance under guarded.
type member struct {
	*instance
	log *steadyLog

	// The library reports how a step went just before it ends it, and an instance takes one such step at a time.
	lastLoad, lastSync atomic.Pointer[shelflife.Event]

	// The run's mutex guards these.
	known      int // how many of the log's changes it has heard of
	leaseEnded bool
}

func (in *instance) openGuarded(db *postgres.DB, opts pattern.Options, lockWait time.Duration) error {
	m := &member{instance: in, log: &steadyLog{Log: db.DB, instance: in}}
	defer m.log.open()()
	hub, err := shelflife.New(in.redis, shelflife.Options{
		Prefix: opts.Prefix, Log: m.log, TTL: opts.TTL, ShortTTL: opts.ShortTTL,
		LoadTimeout: patience, RebuildWait: opts.RebuildWait, LockWait: lockWait, RedisTimeout: opts.RedisTimeout,
		Trace: m.trace, Observe: m.observe, Logger: slog.New(slog.DiscardHandler),
	})
	if err != nil {
		return err
	}
	store := productsql.NewStore(db)
	caches := productsql.Define(hub, store)
	if in.run.scenario.twoTables {
		caches.Products = defineWithFee(hub, db.DB, store)
	}
	in.member, in.service, in.stop = m, caches.Service(), hub.Close
	return nil
}

// members is empty under a classic strategy.
func (r *run) members() []*member {
	if r.a == nil || r.a.member == nil || r.b.member == nil {
		return nil
	}
	return []*member{r.a.member, r.b.member}
}

func (m *member) peer() *member {
	if m.instance == m.run.a {
		return m.run.b.member
	}
	return m.run.a.member
}

func (m *member) observe(event shelflife.Event) {
	switch event.Step {
	case shelflife.StepLoad:
		m.lastLoad.Store(&event)
	case shelflife.StepSync:
		m.lastSync.Store(&event)
	default:
	}
}

func (m *member) trace(ctx context.Context, step shelflife.Step) (_ context.Context, end func()) {
	r, a := m.run, m.actorOf(ctx)
	finish := func() {}
	switch step {
	case shelflife.StepMutex:
		m.tellOfOutdatedEntry(a)
	case shelflife.StepLoad:
		finish = func() { m.afterLoad(a) }
	case shelflife.StepStore:
		r.awaitForeground(a)
	case shelflife.StepCommit:
		r.beforeCommit(ctx, a)
		finish = func() { r.afterCommit(ctx, a) }
	case shelflife.StepSync:
		finish = m.beginSync(a)
	default:
	}
	outer := r.enter(a, step)
	return ctx, func() {
		finish()
		r.enter(a, outer)
	}
}

// enter notes the step that an actor is in, and returns the one that it was in.
func (r *run) enter(a *actor, step shelflife.Step) (outer shelflife.Step) {
	r.mu.Lock()
	defer r.mu.Unlock()
	outer, a.within = a.within, step
	return outer
}

// tellOfOutdatedEntry is for a reader that goes on to rebuild, and so has refused what Redis holds.
func (m *member) tellOfOutdatedEntry(a *actor) {
	r := m.run
	r.mu.Lock()
	defer r.mu.Unlock()
	if entry := r.cached(m.server, a.product); !a.unwatched && entry.behind(r.state.Primary) {
		a.spoke, a.within = true, shelflife.StepLookup
		r.record(a, Acts, fmt.Sprintf("[passes over %s] in Redis, since the log has a later change", entry))
		a.within = ""
	}
}

// afterLoad takes the version from the lab's last look at the server, as no other actor has moved since.
func (m *member) afterLoad(a *actor) {
	r, load := m.run, m.lastLoad.Load()
	if load.Outcome != shelflife.OK {
		return
	}
	r.mu.Lock()
	found := r.state.Primary
	if pg.Source(load.Source) == pg.Replica {
		found = r.state.Replica
	}
	r.mu.Unlock()
	if found.Holds == Nothing {
		found.Version = pattern.Absent
	}
	r.afterLoad(r.ctx, a, found.Version, load.Source)
}

// beginSync lets the writer unlock, and lets the polls of its Sync reach the primary.
func (m *member) beginSync(a *actor) (finish func()) {
	r, peer := m.run, m.peer()
	if !a.unwatched {
		a.endForeground()
		r.check(await(r.ctx, "the writer to unlock", func() bool { return !r.holdsRWLock(a) || m.cutOff.Load() }))
	}
	closeOwn, closePeers := m.log.open(), func() {}
	if m.reachesPeer() { // A member polls if a message leaves a gap.
		closePeers = peer.log.open()
	}
	return func() {
		closeOwn()
		closePeers()
		if outcome := m.lastSync.Load().Outcome; !a.unwatched && outcome != shelflife.Failed {
			m.tellOfSync(a, outcome)
		}
	}
}

// tellOfSync tells a Sync's steps in their order, once the library has said how it ended.
func (m *member) tellOfSync(a *actor, outcome shelflife.Outcome) {
	r, peer := m.run, m.peer()
	m.learn(a, "begins its [Sync] with a poll, which finds %s in the log")
	if m.cutOff.Load() {
		r.say(a, "[cannot publish] the change, as Redis is out of reach")
	} else {
		r.say(a, "[publishes] the change to the other members, through Redis")
	}
	asPeer := &actor{name: "Member", role: writer, instance: peer.instance, within: shelflife.StepSync}
	if outcome == shelflife.OK {
		peer.learn(asPeer, "[hears] of %s, and answers the writer")
		return
	}

	r.mu.Lock()
	peer.leaseEnded = true
	r.record(a, Acts, fmt.Sprintf("gets no answer from %s, and [waits one lease], after which %[1]s must poll before it answers a read", peer.name))
	r.mu.Unlock()
	peer.poll(writer)
}

// poll lets a member that is behind hear what the log has.
func (m *member) poll(onBehalfOf role) {
	r := m.run
	r.mu.Lock()
	behind := m.known < r.logged || m.leaseEnded
	r.mu.Unlock()
	if behind && !m.dead.Load() {
		r.check(m.log.awaitPoll(r.ctx))
		m.learn(&actor{name: "Member", role: onBehalfOf, instance: m.instance, within: shelflife.StepPoll},
			"[polls] the log, finds %s, and renews its lease")
	}
}

// learn records the step in which a member catches up with the log. Its words have a place for what was new.
func (m *member) learn(a *actor, words string) {
	r := m.run
	r.catchUpReplica()
	r.mu.Lock()
	defer r.mu.Unlock()
	news := plural(r.logged-m.known, "new change")
	m.known, m.leaseEnded = r.logged, false
	r.record(a, Acts, fmt.Sprintf(words, news))
}

// catchUpReplica takes the replica past all that the members have polled, so that no load turns to the primary by chance.
func (r *run) catchUpReplica() {
	r.mu.Lock()
	paused := r.replayPaused
	r.mu.Unlock()
	if !paused && r.members() != nil {
		// A poll reports how far the WAL has been written, and only a commit sends that much to the replica.
		_, err := r.primary.Exec(r.ctx, `SELECT pg_logical_emit_message(true, 'lab', '')`)
		r.check(err)
		r.check(r.stack.CatchUp(r.ctx))
	}
}
