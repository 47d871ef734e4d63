package cache

import (
	"slices"

	"example.com/shelflife/changes"
)

const (
	// A message repeats this many earlier changes, so that a member which has missed a few need not poll.
	repeatedChanges = 16
	// A message with more changes than this leaves them out, and members poll for them.
	mostChanges = 1024
	// mostPositions bounds how many polls are remembered for loads from a replica.
	mostPositions = 512
)

// history is what the last polls said, for messages and for loads from a replica.
type history struct {
	// changes holds all that were noted after the clock since.
	changes []notedChange
	since   uint64

	positions []position // oldest first
}

type notedChange struct {
	changes.Change
	clock uint64
}

// A position says that a replica which has replayed this far sees all that the snapshot does.
type position struct {
	replayed uint64
	snapshot changes.Snapshot
}

func (h *history) add(poll changes.Poll, news []changes.Change) {
	clock := poll.Snapshot.Clock()
	if len(news) > mostChanges {
		h.changes, h.since, news = nil, clock, nil
	}
	if excess := len(h.changes) - repeatedChanges; excess > 0 && len(news) > 0 {
		h.since = h.changes[excess-1].clock
		h.changes = slices.Delete(h.changes, 0, excess)
	}
	for _, change := range news {
		h.changes = append(h.changes, notedChange{change, clock})
	}

	if n := len(h.positions); poll.Position == 0 || n > 0 && h.positions[n-1].snapshot.Clock() == clock {
		return
	}
	if len(h.positions) == mostPositions { // Every second one goes, so the further back, the sparser.
		for i := range mostPositions / 2 {
			h.positions[i] = h.positions[2*i]
		}
		h.positions = h.positions[:mostPositions/2]
	}
	h.positions = append(h.positions, position{poll.Position, poll.Snapshot})
}

// Recent returns what another instance needs to catch up with this one, if it is not far behind.
func (j *Judge) Recent() changes.Poll {
	j.mu.RLock()
	defer j.mu.RUnlock()
	view := j.View()
	poll := changes.Poll{Era: view.Era, Schema: view.Schema, Snapshot: view.Snapshot, Since: j.history.since}
	poll.Changes = make([]changes.Change, len(j.history.changes))
	for i, noted := range j.history.changes {
		poll.Changes[i] = noted.Change
	}
	if n := len(j.history.positions); n > 0 && j.history.positions[n-1].snapshot.Clock() == view.Clock() {
		poll.Position = j.history.positions[n-1].replayed
	}
	return poll
}

// Replayed returns the newest version that a replica at this position sees whole, up to the one at which
// the load began: a loader may have read other caches before it. It reports false if there is none for
// the era and the schema that the load began with.
func (j *Judge) Replayed(began View, replayed uint64) (Version, bool) {
	j.mu.RLock()
	defer j.mu.RUnlock()
	if view := j.View(); view.Era == began.Era && view.Schema == began.Schema {
		for _, p := range slices.Backward(j.history.positions) {
			switch version := (Version{began.Era, p.snapshot}); {
			case p.replayed > replayed:
			case version.Reaches(began.Version):
				return began.Version, true
			default:
				return version, true
			}
		}
	}
	return Version{}, false
}

// Needed returns how far a replica must have replayed to be worth asking for a value that
// replaces the outdated entry, which may be nil. It reports false if no position would do.
func (j *Judge) Needed(outdated *Entry) (replayed uint64, ok bool) {
	j.mu.RLock()
	defer j.mu.RUnlock()
	var clock uint64
	if outdated != nil && outdated.Era == j.View().Era {
		clock = j.outdatedAt(outdated)
	}
	for _, p := range j.history.positions {
		if p.snapshot.Clock() >= clock {
			return p.replayed, true
		}
	}
	return 0, false
}
