package product

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"example.com/shelflife/internal/lock"
)

const (
	// LockTimeout is the longest that a write waits for a row on a connection.
	LockTimeout = 50 * time.Millisecond
	// maxPause is the longest time between two tries at a locked row.
	maxPause = 500 * time.Millisecond
	// lockWait is how long a write waits, off its connection, for a row that nobody here gets.
	lockWait = 3 * time.Second
	// turnWait is how long it waits behind writers that do get it.
	turnWait = 30 * time.Second
)

const tooSlow = "the database is down or too slow"

// A LockedError reports a wait for a lock that ran out. Ref is zero if it was not for a product's row.
type LockedError struct {
	Ref   Ref
	Cause error
}

func (e *LockedError) Error() string { return e.Cause.Error() }
func (e *LockedError) Unwrap() error { return e.Cause }

// turns lets the writers of a product go to the database one at a time, in order of arrival. Postgres
// would make them do so anyway, but each on a connection that the writers of other products need.
//
// If someone else holds the row, one writer finds that out for all. They then step aside, also from the
// other products of a basket, and one of them tries again after a pause.
type turns struct {
	lock.Turnstile[Ref, stall]

	time func(ctx context.Context, step string) (end func()) // may be nil
}

// TimeWaits has begin called as a write starts to wait, for its "turn" or for a "locked" row, and its result as the wait ends.
func (s *Service) TimeWaits(begin func(ctx context.Context, step string) (end func())) {
	s.turns.time = begin
}

func (ts *turns) begin(ctx context.Context, step string) (end func()) {
	if ts.time == nil {
		return func() {}
	}
	return ts.time(ctx, step)
}

// line is the writers of one product.
type line = lock.Gate[Ref, stall]

// stall is a run of tries that did not get the row. The zero stall is none.
type stall struct {
	since, nextTry time.Time
	err            error
}

// run calls write when it is its turn at all of refs, and again while it fails on a lock.
// write may end its turn early, with the outcome of its transaction.
func (ts *turns) run(ctx context.Context, refs []Ref, write func(endTurn func(error)) error) error {
	arrived := time.Now()
	ctx, cancel := context.WithTimeoutCause(ctx, turnWait, &Error{Code: Overloaded, Message: "too many writes are waiting for the same product"})
	defer cancel()
	lines := ts.join(refs)
	for _, l := range lines {
		defer ts.Leave(l)
	}
	for {
		waited := ts.begin(ctx, "turn")
		stalled, err := takeTurns(ctx, lines)
		waited()
		switch {
		case err != nil:
			return err
		case stalled.err == nil:
			if err := useTurns(lines, write); !IsLocked(err) {
				return err
			}
		case min(time.Since(arrived), time.Since(stalled.since)) >= lockWait:
			return stalled.err
		default:
			waited := ts.begin(ctx, "locked")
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
func (ts *turns) join(refs []Ref) []*line {
	sorted := make([]Ref, len(refs))
	for i, r := range refs {
		sorted[i] = r.normal()
	}
	slices.SortFunc(sorted, func(a, b Ref) int { return cmp.Or(cmp.Compare(a.ID, b.ID), cmp.Compare(a.SKU, b.SKU)) })
	var lines []*line
	for _, r := range slices.Compact(sorted) {
		lines = append(lines, ts.Join(r))
	}
	return lines
}

// takeTurns takes the turn of every line, or of none if one of them is pausing.
func takeTurns(ctx context.Context, lines []*line) (stall, error) {
	for i, l := range lines {
		if !l.Enter(ctx) {
			endTurns(lines[:i])
			return stall{}, context.Cause(ctx)
		}
		if stalled := l.Note; time.Now().Before(stalled.nextTry) {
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
	if locked, ok := errors.AsType[*LockedError](err); ok {
		blamed := slices.IndexFunc(lines, func(l *line) bool { return l.Key == locked.Ref.normal() })
		lines[max(blamed, 0)].Note.extend(began, err)
		return
	}
	for _, l := range lines {
		if errors.Is(err, context.DeadlineExceeded) { // Else each writer in line would wait that long in turn.
			l.Note.extend(began, &Error{Code: Unavailable, Message: tooSlow, Cause: err})
		} else {
			l.Note = stall{}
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
		l.Exit()
	}
}

// IsLocked reports whether a write failed because another transaction held a lock.
func IsLocked(err error) bool {
	_, locked := errors.AsType[*LockedError](err)
	return locked
}

// normal gives all spellings of a SKU one line.
func (r Ref) normal() Ref { return Ref{ID: r.ID, SKU: TextKey(r.SKU)} }
