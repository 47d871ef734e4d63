package shelflife

import (
	"context"
	"crypto/rand"
	"slices"
	"sync/atomic"
	"time"

	"example.com/shelflife/changes"
	"example.com/shelflife/internal/cache"
	"example.com/shelflife/internal/wait"
)

const (
	// A mark must stand for this many of the member's leases before its row is deleted. One
	// would be safe. The rest gives a living member time to clear it.
	evictionLeases = 5
	// markPause spares the primary while Redis is down, when living members are silent too.
	markPause = time.Second
	// pruneTimeout leaves time for a log of millions of rows.
	pruneTimeout = time.Minute
)

// members is what an instance knows of the others, and of its own row.
type members struct {
	count, silent    atomic.Int64
	started, joining atomic.Bool
	marking          atomic.Bool
	redialed         atomic.Int64 // Unix seconds

	// Only polls use these, and one runs at a time.
	markedSince map[changes.Member]time.Time
	logName     string
	unsubscribe context.CancelFunc
}

// Status is how a hub stands with the primary and with the other instances.
type Status struct {
	// LeaseHeld reports that a read would be answered without asking the primary first.
	LeaseHeld bool
	// Members counts the instances that may hold a lease, this one included.
	Members int
	// Silent counts those that did not answer the last Sync or sweep. While there are any, each write takes one lease.
	Silent int
	// Polled is when the last poll that succeeded was sent.
	Polled time.Time
	// Err is why the last poll failed, or nil.
	Err error
}

// Status suits a health check. It asks no server.
func (h *Hub) Status() Status {
	contact := h.contact.state()
	return Status{
		LeaseHeld: h.lease.Load().holds(time.Now()),
		Members:   int(h.members.count.Load()),
		Silent:    int(h.members.silent.Load()),
		Polled:    contact.verified,
		Err:       contact.err,
	}
}

// isUnmarkedMember reports whether a poll grants a lease. Without a row, no Sync would wait for
// this instance. With a mark, the row is about to be deleted.
func (h *Hub) isUnmarkedMember(poll changes.Poll) bool {
	return slices.Contains(poll.Members, changes.Member{Name: h.name, Lease: h.opts.NearTTL})
}

// tendMembers does what a poll's list of members calls for.
func (h *Hub) tendMembers(poll changes.Poll) {
	m := &h.members
	m.count.Store(int64(len(poll.Members)))
	if poll.Name != m.logName {
		m.logName = poll.Name
		h.subscribe(poll.Name)
	}
	if h.opts.NearTTL > 0 && !h.isUnmarkedMember(poll) && m.started.Load() && m.joining.CompareAndSwap(false, true) {
		h.spawn(func() {
			defer m.joining.Store(false)
			_ = h.join() // The next poll tries again.
		})
	}

	var markedSince map[changes.Member]time.Time
	for _, member := range poll.Members {
		if member.Mark == "" || member.Name == h.name {
			continue
		}
		since, known := m.markedSince[member]
		if known && time.Since(since) > evictionLeases*member.Lease {
			h.spawn(func() {
				_ = h.onLog(StepEvict, func(ctx context.Context) error { return h.opts.Log.Remove(ctx, member.Name, member.Mark) })
			})
			known = false
		}
		if !known {
			since = time.Now()
		}
		if markedSince == nil {
			markedSince = map[changes.Member]time.Time{}
		}
		markedSince[member] = since
	}
	m.markedSince = markedSince
}

func (h *Hub) join() error {
	return h.onLog(StepJoin, func(ctx context.Context) error { return h.opts.Log.Join(ctx, h.name, h.opts.NearTTL) })
}

// leave ends the lease before it deletes the row, since no Sync waits for an instance that has none.
func (h *Hub) leave() {
	h.lease.Store(&lease{})
	if h.opts.NearTTL > 0 && h.judge.View().Era != 0 {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_ = h.opts.Log.Remove(ctx, h.name, "") // If this fails, the others evict it.
	}
}

// suspect marks the members that did not answer. Those that live clear their mark, and the others are evicted.
func (h *Hub) suspect(silent []string) {
	h.members.silent.Store(int64(len(silent)))
	if len(silent) == 0 || !h.members.marking.CompareAndSwap(false, true) {
		return
	}
	h.spawn(func() {
		defer h.members.marking.Store(false)
		_ = h.onLog(StepEvict, func(ctx context.Context) error { return h.opts.Log.Mark(ctx, silent, rand.Text()) })
		wait.For(h.life, markPause)
	})
}

// sweep makes a round every few seconds, which finds dead members before a write has to, and prunes the log.
// In a large fleet each instance sweeps less often, since every round makes every member answer.
func (h *Hub) sweep() {
	for wait.For(h.life, cache.SweepInterval*time.Duration(1+h.members.count.Load()/10)) {
		p, err := h.poll(h.life)
		if err != nil {
			continue
		}
		if len(p.Members) <= 1 && h.redis != nil { // Nobody else may keep the subscription from looking broken.
			h.publish(h.name, cache.Message{From: h.name})
		}
		_ = p.announce()
		ctx, cancel := context.WithTimeout(h.life, pruneTimeout)
		start := time.Now()
		err = h.opts.Log.Prune(ctx, h.opts.TTL)
		cancel()
		h.report("", StepPrune, time.Since(start), err)
	}
}

func (h *Hub) onLog(step Step, do func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(h.life, pollTimeout)
	defer cancel()
	start := time.Now()
	err := do(ctx)
	h.report("", step, time.Since(start), err)
	return err
}
