package race

import (
	"fmt"
	"slices"

	"example.com/shelflife"
)

// Result is what one run observed.
type Result struct {
	Scenario string `json:"scenario"`
	Strategy string `json:"strategy"`
	// Story and Dials are the scenario's, as it was played.
	Story string `json:"story"`
	Dials Dials  `json:"dials,omitzero"`
	// Outcome answers what the scenario asks, in a word or two.
	Outcome string `json:"outcome"`
	// OldRead reports a read that began after a commit, acknowledged or not, and returned something
	// older. The first such read got OldPrice when the primary had NewPrice.
	OldRead  bool   `json:"old_read"`
	OldPrice string `json:"old_price,omitzero"`
	NewPrice string `json:"new_price,omitzero"`
	// StaleRead reports a read that began after a write was acknowledged, and returned something older.
	StaleRead bool    `json:"stale_read"`
	Cache     Verdict `json:"cache"`
	// HealedBy names what removed the stale entry, if Cache is Healed.
	HealedBy string `json:"healed_by,omitzero"`
	// Loads counts the database reads that the strategy made.
	Loads int    `json:"loads"`
	Steps []Step `json:"steps,omitzero"`
}

// Verdict says how the cache ended.
type Verdict string

// The verdicts.
const (
	Clean  Verdict = "clean"  // no old row could be served once the writers had finished
	Healed Verdict = "healed" // an old row could be served, until something else put that right
	Stale  Verdict = "stale"  // it still serves an old row, which at best its TTL will remove
)

// Step is one thing that an actor did, and the state that it left.
type Step struct {
	// Move numbers the line of the script that led to it, so that two runs of a scenario can be aligned.
	Move  int    `json:"move"`
	Actor string `json:"actor"`
	// Instance is A or B, or empty for what happens outside the service.
	Instance string `json:"instance,omitzero"`
	Action   string `json:"action"`
	// Label is the gist of Action.
	Label string `json:"label"`
	Kind  Kind   `json:"kind"`
	// Protocol is the step that the library had reported, under guarded. Its metrics and traces use the same name.
	Protocol shelflife.Step `json:"protocol,omitzero"`
	// Refusal says why the cache refused what the actor tried to store.
	Refusal string `json:"refusal,omitzero"`
	State
}

// Kind sorts the steps.
type Kind string

// The kinds.
const (
	Acts      Kind = "acts"
	Held      Kind = "held"    // by the lab
	Blocked   Kind = "blocked" // by another actor, or by the replica
	StaleRead Kind = "stale_read"
	OldRead   Kind = "old_read" // but not a stale one
)

// State is what the three servers hold of the product.
type State struct {
	Primary Box `json:"primary"`
	Replica Box `json:"replica"`
	Cache   Box `json:"cache"`
	// Other is what A's Redis holds, if that is not B's.
	Other Box `json:"other,omitzero"`
	// Copy is the oldest copy in a living instance's own map, under a strategy that has one.
	Copy Box `json:"copy,omitzero"`
	// Log is nil under a classic strategy.
	Log *Log `json:"log,omitzero"`
}

// Log is guarded's log, and how each member stands with it.
type Log struct {
	// Changes counts the transactions that have added to it.
	Changes int      `json:"changes"`
	Members []Member `json:"members"`
}

// Member is one of guarded's instances.
type Member struct {
	Name string `json:"name"`
	// Lease reports that it may answer a read without a poll.
	Lease bool `json:"lease"`
	// Known counts the changes that it has heard of.
	Known int `json:"known"`
}

// knownToAll reports that no instance can answer a read without knowing every change.
func (l *Log) knownToAll() bool {
	return l != nil && !slices.ContainsFunc(l.Members, func(m Member) bool { return m.Lease && m.Known < l.Changes })
}

func (s State) cachesStale() bool { return s.Cache.Stale || s.Other.Stale || s.Copy.Stale }

// Box is what one server holds.
type Box struct {
	Holds Holding `json:"holds"`
	// Version is that of the row or the tombstone.
	Version int64  `json:"version,omitzero"`
	Price   string `json:"price,omitzero"`
	// Stale reports a row that is older than the primary's, and that a reader may get.
	Stale bool `json:"stale"`
	// Outdated reports an older row that no reader gets, as every member knows of a later change.
	Outdated bool `json:"outdated,omitzero"`
	// Token is the lease that stands. Its number stands for its random text.
	Token string `json:"token,omitzero"`
	// Notes are the rest: a TTL, a marker, locks, a paused replay.
	Notes []string `json:"notes,omitzero"`

	cents int64
}

func rowBox(version, cents int64) Box {
	return Box{Holds: Row, Version: version, Price: fmt.Sprintf("$%d.%02d", cents/100, cents%100), cents: cents}
}

// behind looks at the price too, as a value built from one table of two has the right version.
func (b Box) behind(newer Box) bool {
	return b.Holds == Row && (b.Version < newer.Version || b.cents < newer.cents)
}

// Holding is a kind of content.
type Holding string

// The holdings.
const (
	Nothing   Holding = "nothing"
	Row       Holding = "row"
	NotFound  Holding = "not found"
	Tombstone Holding = "tombstone"
	Lease     Holding = "lease"
)

func (b Box) String() string {
	switch b.Holds {
	case Row:
		return versionName(b.Version)
	case Tombstone:
		return "tombstone " + versionName(b.Version)
	case Lease:
		return b.Token
	default:
		return string(b.Holds)
	}
}
