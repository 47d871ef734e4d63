package cache

import "time"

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

// The steps of a read, then of a write, then of recovery.
const (
	StepLookup     Step = "lookup"
	StepMutex      Step = "mutex"
	StepReadLock   Step = "read_lock"
	StepBegin      Step = "begin"
	StepLoad       Step = "load"
	StepFill       Step = "fill"
	StepWriteLock  Step = "write_lock"
	StepInvalidate Step = "invalidate"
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
)

func (c *Cache) report(step Step, outcome Outcome) {
	c.opts.Observe(Event{Step: step, Outcome: outcome})
}

// reportErr reports a step that can only succeed or fail.
func (c *Cache) reportErr(step Step, err error) {
	event := Event{Step: step, Outcome: OK, Err: err}
	if err != nil {
		event.Outcome = Failed
	}
	c.opts.Observe(event)
}
