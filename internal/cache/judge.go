package cache

import (
	"slices"
	"sync"
	"sync/atomic"

	"example.com/shelflife/changes"
)

// generation bounds memory: the Judge remembers between one and two times this many dependencies.
const generation = 1 << 16

// A View is how far an instance has followed the log.
type View struct {
	Version
	Schema uint64

	readers []changes.Dependency
	// lastChange is the clock at which anything was last noted.
	lastChange uint64
}

// The Judge remembers what has changed, and so knows which entries are good.
// The zero value knows of no era, and finds none good.
type Judge struct {
	view atomic.Pointer[View]

	mu sync.RWMutex
	// since is the clock from which all changes have been noted.
	since        uint64
	newer, older map[changes.Dependency]note
	groups       map[changes.Dependency]*group // by their Whole
	history      history
}

// A note is the last that was heard of one dependency.
type note struct {
	clock       uint64 // of the poll that told of it
	first, last uint64 // the transactions that changed it lie in this range
	previous    uint64 // the clock of the note that this one replaced
}

type group struct {
	whole, some note
	// forgotten is the highest clock among the group's notes that were dropped.
	forgotten uint64
}

// View returns how far the log has been followed.
func (j *Judge) View() View {
	if view := j.view.Load(); view != nil {
		return *view
	}
	return View{}
}

// Good reports whether the entry is of this era, and none of its dependencies has changed since its clock.
func (j *Judge) Good(e *Entry) bool {
	if view := j.view.Load(); view != nil && e.Era == view.Era && e.goodAt.Load() >= view.lastChange {
		return true
	}
	j.mu.RLock()
	defer j.mu.RUnlock()
	view := j.View()
	if e.Era != view.Era || j.outdatedAt(e) != 0 || slices.ContainsFunc(e.Dependencies, view.isOtherReader) {
		return false
	}
	e.goodAt.Store(view.Clock())
	return true
}

func (v View) isOtherReader(d changes.Dependency) bool {
	return d.Whole() == changes.Reader && !slices.Contains(v.readers, d)
}

// outdatedAt returns the highest clock at which something was noted that the entry lacks, or 0.
func (j *Judge) outdatedAt(e *Entry) (at uint64) {
	clock := max(e.Clock(), e.goodAt.Load())
	consider := func(n note) {
		// Instances hear of one change at different clocks. The entry's snapshot tells whether
		// it saw the change all the same, which spares each instance a load of its own.
		if clock < n.clock && (clock < n.previous || !e.Sees(n.first, n.last)) {
			at = max(at, n.clock)
		}
	}
	if clock < j.since {
		at = j.since
	}
	for _, dependency := range e.Dependencies {
		g := j.groups[dependency.Whole()]
		if g == nil {
			continue
		}
		consider(g.whole)
		switch dependency {
		case dependency.Whole():
		case dependency.Some():
			consider(g.some)
		default:
			consider(j.noteOf(dependency))
			if clock < g.forgotten {
				at = max(at, g.forgotten)
			}
		}
	}
	return at
}

func (j *Judge) noteOf(dependency changes.Dependency) note {
	if n, ok := j.newer[dependency]; ok {
		return n
	}
	return j.older[dependency]
}

// Apply notes what this instance's own poll says. Only that can change the era.
func (j *Judge) Apply(poll changes.Poll) {
	j.mu.Lock()
	defer j.mu.Unlock()
	view := j.View()
	if poll.Era != view.Era || poll.Since > view.Clock() {
		j.since, j.history = poll.Since, history{since: poll.Since}
		j.newer, j.older, j.groups = map[changes.Dependency]note{}, nil, map[changes.Dependency]*group{}
		view = View{Version: Version{Era: poll.Era}, lastChange: max(poll.Since, 1)}
	}
	view.readers = poll.Readers
	if poll.Schema != view.Schema {
		// Statements are now analysed for the new schema, and so must not run on a replica that has the old one.
		view.Schema, j.history.positions = poll.Schema, nil
	}
	j.advance(view, poll)
}

// Hear notes another instance's poll. It reports false, and notes nothing, if that would leave a gap.
func (j *Judge) Hear(poll changes.Poll) bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	view := j.View()
	if poll.Era != view.Era {
		return false
	}
	if poll.Snapshot.Clock() <= view.Clock() {
		return true
	}
	if poll.Since > view.Clock() || poll.Schema != view.Schema {
		return false
	}
	j.advance(view, poll)
	return true
}

func (j *Judge) advance(view View, poll changes.Poll) {
	clock := poll.Snapshot.Clock()
	if clock >= view.Clock() { // A message may have overtaken this poll.
		news := slices.DeleteFunc(slices.Clone(poll.Changes), func(c changes.Change) bool { return view.Sees(c.Transaction, c.Transaction) })
		for _, change := range news {
			j.note(change, clock)
			view.lastChange = clock
		}
		j.history.add(poll, news)
		view.Snapshot = poll.Snapshot
	}
	j.view.Store(&view)
}

func (j *Judge) note(change changes.Change, clock uint64) {
	dependency := change.Dependency
	g := j.groups[dependency.Whole()]
	if g == nil {
		g = &group{}
		j.groups[dependency.Whole()] = g
	}
	switch dependency {
	case dependency.Whole():
		g.whole = g.whole.with(change, clock)
	case dependency.Some():
		g.some = g.some.with(change, clock)
	default:
		g.some = g.some.with(change, clock)
		j.newer[dependency] = j.noteOf(dependency).with(change, clock)
		if len(j.newer) == generation {
			j.forgetOlder()
		}
	}
}

func (n note) with(change changes.Change, clock uint64) note {
	if n.clock != clock {
		return note{clock: clock, first: change.Transaction, last: change.Transaction, previous: n.clock}
	}
	n.first, n.last = min(n.first, change.Transaction), max(n.last, change.Transaction)
	return n
}

// forgetOlder costs only the entries of the same groups that have not been judged since.
func (j *Judge) forgetOlder() {
	for dependency, n := range j.older {
		g := j.groups[dependency.Whole()]
		g.forgotten = max(g.forgotten, n.clock)
	}
	j.newer, j.older = map[changes.Dependency]note{}, j.newer
}
