package cache

import (
	"errors"
	"time"

	"example.com/shelflife/internal/cache/link"
)

// Event reports how one step of the protocol went. Hits are not events: they
// are in each Result.
type Event struct {
	Step    Step
	Outcome Outcome
	// Waited is the time spent waiting, for the three lock steps.
	Waited time.Duration
	// Err is the cause, when the outcome is Failed.
	Err error
}

// Step names a step of the protocol.
type Step string

// The steps of a read, then of a write, then of the work in the background.
const (
	StepLookup     Step = "lookup"
	StepMutex      Step = "mutex"
	StepReadLock   Step = "read_lock"
	StepBegin      Step = "begin"
	StepTokens     Step = "tokens"
	StepLoad       Step = "load"
	StepFill       Step = "fill"
	StepWriteLock  Step = "write_lock"
	StepCommit     Step = "commit"
	StepInvalidate Step = "invalidate"
	StepAppend     Step = "append"
	StepWait       Step = "wait"
	StepPoll       Step = "poll"
	StepRefresh    Step = "refresh"
	StepRetry      Step = "retry"
	StepPurge      Step = "purge"
)

// Outcome says how a step ended. All but OK and Refused make the caller fall back.
type Outcome string

// The outcomes.
const (
	OK          Outcome = "ok"
	Refused     Outcome = "refused"      // a fill had lost its ticket, or was below the floor
	Busy        Outcome = "busy"         // the wait for a lock ran out
	Failed      Outcome = "failed"       // Redis failed, or did not answer in time
	BreakerOpen Outcome = "breaker_open" // skipped, as Redis has been failing
	Overloaded  Outcome = "overloaded"   // shed, as too many were waiting
	Owed        Outcome = "owed"         // skipped, as the key's invalidation is deferred
)

func (c *core) report(step Step, outcome Outcome) {
	c.opts.Observe(Event{Step: step, Outcome: outcome})
}

// reportErr reports a step by the error that it ended with.
func (c *core) reportErr(step Step, err error) {
	switch {
	case err == nil:
		c.report(step, OK)
	case errors.Is(err, link.ErrBreakerOpen):
		c.report(step, BreakerOpen)
	case errors.Is(err, link.ErrOverloaded):
		c.report(step, Overloaded)
	case errors.Is(err, errOwed):
		c.report(step, Owed)
	default:
		c.opts.Observe(Event{Step: step, Outcome: Failed, Err: err})
	}
}
