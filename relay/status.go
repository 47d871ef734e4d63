package relay

import (
	"cmp"
	"errors"
	"log/slog"
	"maps"
	"sync"
)

// State says what a Relay is doing.
type State string

// The states.
const (
	Connecting State = "connecting"
	Streaming  State = "streaming" // it delivers the changes
	Standby    State = "standby"   // another instance does
	Blind      State = "blind"     // either of those, but some change might not reach the cache
	Refused    State = "refused"   // the source is not set up for it
)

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

// A part of the relay may have a reason to doubt that changes get through.
type part int

const (
	sourceCheck part = iota
	redisHistory
	historyPurge
	owedPurge
	partCount
)

// health gathers what the parts of a relay know into one Status, and logs each change of it.
type health struct {
	log *slog.Logger
	// decided is closed, with startError set, by the outcome of the first bid.
	decided    chan struct{}
	startError error

	mu     sync.Mutex
	role   State // any but Blind, or "" until the first bid is decided
	bidErr error
	doubts [partCount]error
	report Report
	purges map[Cause]int
	logged string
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
	if h.role != Streaming && h.role != Standby {
		return cmp.Or(h.role, Connecting), h.bidErr
	}
	if err := cmp.Or(h.doubts[:]...); err != nil {
		return Blind, err
	}
	return h.role, nil
}

func (h *health) lastReport() Report {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.report
}

func (h *health) checked(report Report, err error) {
	h.update(func() { h.report, h.doubts[sourceCheck] = report, err })
}

// doubt records a part's trouble, or with nil, that it has none.
func (h *health) doubt(p part, err error) { h.update(func() { h.doubts[p] = err }) }

func (h *health) purged(cause Cause) {
	h.log.Info("relay purged the cache", "cause", cause)
	h.update(func() { h.purges[cause]++ })
}

func (h *health) streaming() { h.update(func() { h.role, h.bidErr = Streaming, nil }) }

// stopped takes the error that ended a bid, and tells what needs an operator from what needs only another try.
func (h *health) stopped(err error) State {
	role := Connecting
	if errors.Is(err, ErrStandby) {
		role, err = Standby, nil
	} else if needsOperator(err) {
		role = Refused
	}
	h.update(func() { h.role, h.bidErr, h.doubts[owedPurge] = role, err, nil })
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
		// A doubt that passes by itself, such as Redis being down, is no reason to refuse a start.
		if h.startError = h.bidErr; state == Blind && needsOperator(err) {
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
		h.log.Warn("relay is blind: a change made by raw SQL, or cut off by a crash, may stay cached until its TTL", "cause", cause)
	case Refused:
		h.log.Warn("relay cannot run: a change made by raw SQL, or cut off by a crash, stays cached until its TTL", "cause", cause)
	case Connecting:
		h.log.Warn("relay interrupted, and will reconnect", "cause", cause)
	}
}
