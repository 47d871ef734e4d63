package shelflife

import (
	"context"
	"errors"
	"time"

	"example.com/shelflife/internal/cache/link"
	"example.com/shelflife/internal/lock"
)

// An Event reports how one step went.
type Event struct {
	// Cache is the name of the cache, or empty for a step of the whole hub.
	Cache   string
	Step    Step
	Outcome Outcome
	// Tier says who answered a StepRead. Count hits by it.
	Tier Tier
	// Source names the server that answered a StepLoad.
	Source string
	// Waited is how long the step took.
	Waited time.Duration
	// Err is the cause, if the outcome is Failed.
	Err error
}

// Step names a step of the protocol, as docs/design.md does.
type Step string

// The steps of a read, of a write, and of the work in the background.
const (
	StepRead     Step = "read" // one key has been answered; an event, and never traced
	StepPoll     Step = "poll" // traced only where a read or a Sync waits for it
	StepLookup   Step = "lookup"
	StepMutex    Step = "mutex"
	StepReadLock Step = "read_lock"
	StepLoad     Step = "load"
	StepStore    Step = "store"

	StepWriteLock Step = "write_lock"
	StepCommit    Step = "commit"
	StepSync      Step = "sync"

	StepRefresh   Step = "refresh"
	StepSubscribe Step = "subscribe"
	StepPublish   Step = "publish"
	StepJoin      Step = "join"
	StepEvict     Step = "evict"
	StepPrune     Step = "prune"
)

// Outcome says how a step ended.
type Outcome string

// The outcomes.
const (
	OK          Outcome = "ok"
	Refused     Outcome = "refused"      // Redis held a newer entry than the one to store
	Busy        Outcome = "busy"         // the wait for a lock ran out, and the caller went on without
	Outwaited   Outcome = "outwaited"    // a member did not answer a Sync, which waited for its lease to end
	Failed      Outcome = "failed"       // see Event.Err
	BreakerOpen Outcome = "breaker_open" // skipped, as Redis has been failing
	Overloaded  Outcome = "overloaded"   // refused, as too many were waiting
)

// These end a step without failing it.
var (
	errRefused   = errors.New("a newer entry is stored")
	errOutwaited = errors.New("a member did not answer")
)

func outcomeOf(err error) Outcome {
	switch {
	case err == nil, errors.Is(err, lock.ErrNeedless):
		return OK
	case errors.Is(err, errRefused):
		return Refused
	case errors.Is(err, errOutwaited):
		return Outwaited
	case errors.Is(err, lock.ErrBusy):
		return Busy
	case errors.Is(err, link.ErrBreakerOpen):
		return BreakerOpen
	case errors.Is(err, link.ErrOverloaded), errors.Is(err, ErrOverloaded):
		return Overloaded
	default:
		return Failed
	}
}

// A subject is what a step works for: a cache and a call that has had so many hits, or else the whole hub.
type subject struct {
	cache string
	hits  int
}

type subjectKey struct{}

// CacheOf tells Options.Trace which cache a step belongs to, and how many keys
// of the call have been hits so far. The name is empty for a step of the whole hub.
func CacheOf(ctx context.Context) (name string, hits int) {
	s, _ := ctx.Value(subjectKey{}).(subject)
	return s.cache, s.hits
}

func (h *Hub) trace(ctx context.Context, step Step, s subject) (_ context.Context, end func()) {
	if h.opts.Trace == nil {
		return ctx, func() {}
	}
	return h.opts.Trace(context.WithValue(ctx, subjectKey{}, s), step)
}

// step runs do, and tells Options.Trace and Options.Observe.
func (h *Hub) step(ctx context.Context, step Step, s subject, do func(context.Context) error) error {
	ctx, end := h.trace(ctx, step, s)
	defer end()
	start := time.Now()
	err := do(ctx)
	h.report(s.cache, step, time.Since(start), err)
	return err
}

func (h *Hub) report(cache string, step Step, waited time.Duration, err error) {
	h.observe(Event{Cache: cache, Step: step, Waited: waited}, err)
}

func (h *Hub) observe(event Event, err error) {
	step := event.Step
	if event.Outcome = outcomeOf(err); event.Outcome == Failed {
		event.Err = err
		if returned := step == StepLoad || step == StepCommit || step == StepSync; !returned && h.life.Err() == nil {
			h.warnings.Do(func() { h.log.Warn("a step of the cache is failing", "step", step, "cause", err) })
		}
	}
	if h.opts.Observe != nil {
		h.opts.Observe(event)
	}
}
