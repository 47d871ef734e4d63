package shelflife

import (
	"context"
	"fmt"
	"sync"
	"time"

	"example.com/shelflife/changes"
	"example.com/shelflife/internal/wait"
)

const (
	// pollTimeout bounds a poll, and any other statement on the log that a caller waits for.
	pollTimeout = 3 * time.Second
	// stuckAfter is how long a poll may take before readers that accept a stale answer stop waiting for it.
	stuckAfter = 250 * time.Millisecond
)

// A lease is the time until which an instance may answer without a poll. The zero value has run out.
type lease struct {
	until time.Time
	// wall is the same by the wall clock, since a suspended machine stops the monotonic one.
	wall int64
}

func (l *lease) holds(now time.Time) bool { return now.Before(l.until) && now.UnixNano() < l.wall }

// polled is a poll that this instance has applied.
type polled struct {
	changes.Poll
	sent, answered time.Time
	// announce returns once no other member can miss the poll's changes. The Syncs that share the poll share that too.
	announce func() error
}

// poll returns a poll that was sent after the call began. Concurrent callers share it.
func (h *Hub) poll(ctx context.Context) (*polled, error) {
	ctx, cancel := context.WithTimeout(ctx, pollTimeout)
	defer cancel()
	p, _, err := h.polls.Do(ctx, "", func(context.Context) (*polled, error) { return h.sendPoll() })
	return p, err
}

func (h *Hub) sendPoll() (*polled, error) {
	if err := h.enter(); err != nil {
		return nil, err
	}
	defer h.running.Done()
	ctx, cancel := context.WithTimeout(h.life, pollTimeout)
	defer cancel()

	known, sent := h.judge.View(), time.Now()
	h.contact.sent(sent)
	poll, err := h.opts.Log.Poll(ctx, known.Era, known.Snapshot)
	h.contact.answered(sent, err)
	h.report("", StepPoll, time.Since(sent), err)
	if err != nil {
		return nil, err
	}

	// The changes come first, or a read could pass under the new lease with an entry that they outdate.
	h.judge.Apply(poll)
	// The lease counts from the request. The answer may have been delayed across a write.
	if until := sent.Add(h.opts.NearTTL); h.isUnmarkedMember(poll) {
		h.lease.Store(&lease{until, until.UnixNano()})
	}

	h.tendMembers(poll)
	p := &polled{Poll: poll, sent: sent, answered: time.Now()}
	p.announce = sync.OnceValue(func() error { return h.announce(p) })
	return p, nil
}

// keepLease polls three times a lease. Without one it polls now and then, to keep its place in the log.
func (h *Hub) keepLease() {
	interval := h.opts.NearTTL / 3
	if interval == 0 {
		interval = time.Second
	}
	for wait.For(h.life, interval-time.Since(h.contact.state().lastSent)) && h.life.Err() == nil {
		if time.Since(h.contact.state().lastSent) >= interval { // A read or a Sync may have polled meanwhile.
			_, _ = h.poll(h.life) // sendPoll reports a failure.
		}
	}
}

// awaitPoll is for a read without a lease. If the primary does not answer, and the reader accepts
// an answer that is this stale, it reports unverified instead of an error.
func (h *Hub) awaitPoll(ctx context.Context, stale time.Duration) (unverified bool, err error) {
	state, waiting := h.contact.state(), ctx
	accepts := stale > 0 && time.Since(state.verified) <= h.opts.NearTTL+stale && h.life.Err() == nil
	if accepts {
		if state.err != nil || state.inFlight && time.Since(state.lastSent) > stuckAfter {
			return true, nil
		}
		var cancel context.CancelFunc
		waiting, cancel = context.WithTimeout(ctx, stuckAfter)
		defer cancel()
	}

	waiting, end := h.trace(waiting, StepPoll, subject{})
	defer end()
	switch _, err := h.poll(waiting); {
	case err == nil:
		return false, nil
	case ctx.Err() != nil:
		return false, ctx.Err()
	case accepts:
		return true, nil
	default:
		return false, fmt.Errorf("%w: %w", ErrNoLease, err)
	}
}

// contact is how the last polls went.
type contact struct {
	mu      sync.RWMutex
	current contactState
}

type contactState struct {
	lastSent time.Time
	inFlight bool
	verified time.Time // when the last poll that succeeded was sent
	err      error     // of the last poll that ended
}

func (c *contact) state() contactState {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.current
}

func (c *contact) sent(at time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.current.lastSent, c.current.inFlight = at, true
}

func (c *contact) answered(sent time.Time, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.current.inFlight, c.current.err = false, err; err == nil {
		c.current.verified = sent
	}
}
