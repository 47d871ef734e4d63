package product

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"example.com/shelflife/internal/timing"
)

const (
	// lockTimeout is the longest that a write waits for a row on a connection.
	lockTimeout = 50 * time.Millisecond
	// maxPause is the longest time between two tries at a locked row.
	maxPause = 500 * time.Millisecond
	// lockWait is how long a write waits, off its connection, for a row that nobody here gets.
	lockWait = 3 * time.Second
	// turnWait is how long it waits behind writers that do get it.
	turnWait = 30 * time.Second
)

const tooSlow = "the database is down or too slow"

// lockedError reports a wait for a lock that ran out. ref is zero if it was not for a product's row.
type lockedError struct {
	ref   ref
	cause error
}

func (e *lockedError) Error() string { return e.cause.Error() }
func (e *lockedError) Unwrap() error { return e.cause }

func (e *lockedError) what() string {
	switch {
	case e.ref == ref{}:
		return "something that the write needs (its SKU, its Idempotency-Key, or a row for a trigger)"
	case e.ref.sku != "":
		return "the " + e.ref.String()
	default:
		return e.ref.String()
	}
}

// turns lets the writers of a product go to the database one at a time, in order of arrival. Postgres
// would make them do so anyway, but each on a connection that the writers of other products need.
//
// If someone else holds the row, one writer finds that out for all. They then step aside, also from the
// other products of a basket, and one of them tries again after a pause.
type turns struct {
	mu    sync.Mutex
	lines map[ref]*line
}

// line is the writers of one product.
type line struct {
	ref     ref
	writers int           // guarded by turns.mu
	turn    chan struct{} // full while it is someone's
	stall   stall         // guarded by turn
}

// stall is a run of tries that did not get the row. The zero stall is none.
type stall struct {
	since, nextTry time.Time
	err            error
}

// run calls write when it is its turn at all of refs, and again while it fails on a lock.
// write may end its turn early, with the outcome of its transaction.
func (ts *turns) run(ctx context.Context, refs []ref, write func(endTurn func(error)) error) error {
	arrived := time.Now()
	ctx, cancel := context.WithTimeoutCause(ctx, turnWait, &Error{Code: Overloaded, Message: "too many writes are waiting for the same product"})
	defer cancel()
	lines := ts.join(refs)
	defer ts.leave(lines)
	for {
		waited := timing.Begin(ctx, "turn")
		stalled, err := takeTurns(ctx, lines)
		waited()
		switch {
		case err != nil:
			return err
		case stalled.err == nil:
			if err := useTurns(lines, write); !isLocked(err) {
				return err
			}
		case min(time.Since(arrived), time.Since(stalled.since)) >= lockWait:
			return stalled.err
		default:
			waited := timing.Begin(ctx, "locked")
			select {
			case <-time.After(time.Until(stalled.nextTry)):
				waited()
			case <-ctx.Done():
				return context.Cause(ctx)
			}
		}
	}
}

// join returns the lines of refs, in the one order in which all writers take their turns.
func (ts *turns) join(refs []ref) []*line {
	sorted := make([]ref, len(refs))
	for i, r := range refs {
		sorted[i] = r.normal()
	}
	slices.SortFunc(sorted, func(a, b ref) int { return cmp.Or(cmp.Compare(a.id, b.id), cmp.Compare(a.sku, b.sku)) })

	ts.mu.Lock()
	defer ts.mu.Unlock()
	if ts.lines == nil {
		ts.lines = map[ref]*line{}
	}
	var lines []*line
	for _, r := range slices.Compact(sorted) {
		if ts.lines[r] == nil {
			ts.lines[r] = &line{ref: r, turn: make(chan struct{}, 1)}
		}
		ts.lines[r].writers++
		lines = append(lines, ts.lines[r])
	}
	return lines
}

func (ts *turns) leave(lines []*line) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	for _, l := range lines {
		if l.writers--; l.writers == 0 {
			delete(ts.lines, l.ref)
		}
	}
}

// takeTurns takes the turn of every line, or of none if one of them is pausing.
func takeTurns(ctx context.Context, lines []*line) (stall, error) {
	for i, l := range lines {
		select {
		case l.turn <- struct{}{}:
		case <-ctx.Done():
			endTurns(lines[:i])
			return stall{}, context.Cause(ctx)
		}
		if stalled := l.stall; time.Now().Before(stalled.nextTry) {
			endTurns(lines[:i+1])
			return stalled, nil
		}
	}
	return stall{}, nil
}

// useTurns runs write, and leaves word of how it fared for the next in each line.
func useTurns(lines []*line, write func(endTurn func(error)) error) (err error) {
	began := time.Now()
	var once sync.Once
	endTurn := func(err error) {
		once.Do(func() {
			record(lines, began, err)
			endTurns(lines)
		})
	}
	defer func() { endTurn(err) }()
	return write(endTurn)
}

func record(lines []*line, began time.Time, err error) {
	if locked, ok := errors.AsType[*lockedError](err); ok {
		blamed := slices.IndexFunc(lines, func(l *line) bool { return l.ref == locked.ref.normal() })
		lines[max(blamed, 0)].stall.extend(began, err)
		return
	}
	for _, l := range lines {
		if errors.Is(err, context.DeadlineExceeded) { // Else each writer in line would wait that long in turn.
			l.stall.extend(began, &Error{Code: Unavailable, Message: tooSlow, cause: err})
		} else {
			l.stall = stall{}
		}
	}
}

// extend pauses for as long as the stall has lasted, so a brief lock costs little time and a long one few tries.
func (s *stall) extend(began time.Time, err error) {
	if s.err == nil {
		s.since = began
	}
	s.err, s.nextTry = err, time.Now().Add(min(time.Since(s.since), maxPause))
}

func endTurns(lines []*line) {
	for _, l := range lines {
		<-l.turn
	}
}

func isLocked(err error) bool {
	_, locked := errors.AsType[*lockedError](err)
	return locked
}

// normal gives all spellings of a SKU one line.
func (r ref) normal() ref { return ref{id: r.id, sku: TextKey(r.sku)} }
