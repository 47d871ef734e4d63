package relay

import (
	"cmp"
	"errors"
	"log/slog"
	"maps"
	"sync"
)

// State says what a Relay is doing. In the last three states it purges twice a second.
type State string

// The states.
const (
	Streaming  State = "streaming"  // it delivers the changes
	Standby    State = "standby"    // another instance does
	Blind      State = "blind"      // either of those, but some change might not reach the cache
	Connecting State = "connecting" // it is starting, or was interrupted
	Refused    State = "refused"    // the source is not set up for it
)

// Cause says why the relay purged the cache.
type Cause string

// The causes.
const (
	Unhealthy        Cause = "blind" // the relay could not show that a change would get through
	Truncate         Cause = "truncate"
	LargeTransaction Cause = "large_transaction"
	Unreadable       Cause = "unreadable"    // a change did not say which key it was to
	NewSlot          Cause = "new_slot"      // changes from before it are unknown
	SchemaChange     Cause = "schema_change" // DDL changes values without an event for each row
	NewServer        Cause = "new_server"    // the database may have lost commits that are cached
	NoOffset         Cause = "no_offset"     // a consumer group, a topic or a partition is new
	OffsetLost       Cause = "offset_lost"   // the broker no longer has the next event
	Snapshot         Cause = "snapshot"      // a connector starts afresh, and will not tell what was deleted meanwhile
	MissedEvents     Cause = "missed_events" // something that was written did not come out of the pipeline
)

var causes = []Cause{
	Unhealthy, Truncate, LargeTransaction, Unreadable, NewSlot, SchemaChange, NewServer, NoOffset, OffsetLost, Snapshot, MissedEvents,
}

// Status is a Relay's account of itself.
type Status struct {
	State State
	// Err says why the relay is not healthy.
	Err error
	// Active says that this is the instance that delivers, even if it is Blind.
	Active bool
	// Lag is a slot's, and Backlog a pipeline's. They are nil if they are not known.
	Lag     *Lag
	Backlog *Backlog
	// Purges counts those that this instance has finished. Every Cause is in it.
	Purges map[Cause]int
}

// Healthy reports whether a change made now would reach the cache.
func (s Status) Healthy() bool { return s.State == Streaming || s.State == Standby }

// health joins the outcomes of streaming and of checking into one Status, and logs each change of it.
type health struct {
	log *slog.Logger
	// decided is closed, with startError set, by the outcome of the first try to stream.
	decided    chan struct{}
	startError error

	mu                  sync.Mutex
	role                State // any but Blind, or "" until the first try is decided
	streamErr, checkErr error
	report              Report
	purges              map[Cause]int
	logged              string
}

func newHealth(log *slog.Logger) *health {
	h := &health{log: log, decided: make(chan struct{}), purges: map[Cause]int{}}
	for _, cause := range causes {
		h.purges[cause] = 0
	}
	return h
}

func (h *health) status() Status {
	h.mu.Lock()
	defer h.mu.Unlock()
	state, err := h.state()
	return Status{State: state, Err: err, Active: h.role == Streaming, Lag: h.report.Lag, Backlog: h.report.Backlog, Purges: maps.Clone(h.purges)}
}

func (h *health) state() (State, error) {
	switch {
	case h.role != Streaming && h.role != Standby:
		return cmp.Or(h.role, Connecting), cmp.Or(h.streamErr, h.checkErr)
	case h.checkErr != nil:
		return Blind, h.checkErr
	default:
		return h.role, nil
	}
}

// checked reports whether anything is known to be wrong. An instance that is merely starting beside a healthy one has no reason to purge.
func (h *health) checked(report Report, err error) (unhealthy bool) {
	h.update(func() { h.report, h.checkErr, unhealthy = report, err, err != nil || h.streamErr != nil })
	return unhealthy
}

func (h *health) purged(cause Cause) { h.update(func() { h.purges[cause]++ }) }

func (h *health) streaming() { h.update(func() { h.role, h.streamErr = Streaming, nil }) }

// stopped takes the error that ended a try to stream, and tells what needs an operator from what needs only another try.
func (h *health) stopped(err error) State {
	role := Connecting
	if errors.Is(err, ErrStandby) {
		role, err = Standby, nil
	} else if needsOperator(err) {
		role = Refused
	}
	h.update(func() { h.role, h.streamErr = role, err })
	return role
}

func needsOperator(err error) bool {
	_, ok := errors.AsType[*SetupError](err)
	return ok
}

func (h *health) update(change func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	first := h.role == ""
	if change(); h.role == "" {
		return
	}
	state, err := h.state()
	h.logChange(state, err)
	if first {
		// What passes by itself, such as another instance's slot being made, is no reason to refuse a start.
		if h.startError = h.streamErr; state == Blind && needsOperator(err) {
			h.startError = err
		}
		close(h.decided)
	}
}

// logChange says each state once, and again only if the operator has something else to mend.
func (h *health) logChange(state State, cause error) {
	news := string(state)
	if needsOperator(cause) {
		news += cause.Error()
	}
	if news == h.logged {
		return
	}
	h.logged = news
	switch state {
	case Streaming:
		h.log.Info("relay is streaming")
	case Standby:
		h.log.Info("relay on standby: another instance delivers the changes")
	case Blind:
		h.log.Warn("relay is blind, and keeps purging the cache until changes get through again", "cause", cause)
	case Refused:
		h.log.Warn("relay cannot run, and keeps purging the cache until it can", "cause", cause)
	case Connecting:
		h.log.Warn("relay interrupted, and will reconnect", "cause", cause)
	}
}
