package race

// Result is what one run observed.
type Result struct {
	Scenario string `json:"scenario"`
	Strategy string `json:"strategy"`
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
	Clean  Verdict = "clean"  // it held no old row but one that a writer went on to remove
	Healed Verdict = "healed" // it held an old row, until something else removed it
	Stale  Verdict = "stale"  // it still holds an old row, which only its TTL will remove
)

// Step is one thing that an actor did, and the state that it left.
type Step struct {
	// Move numbers the line of the script that led to it, so that two runs of a scenario can be aligned.
	Move  int    `json:"move"`
	Actor string `json:"actor"`
	// Instance is A or B, or empty for what happens outside the service.
	Instance string `json:"instance,omitzero"`
	Action   string `json:"action"`
	Kind     Kind   `json:"kind"`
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
)

// State is what the three servers hold of the product.
type State struct {
	Primary Box `json:"primary"`
	Replica Box `json:"replica"`
	Cache   Box `json:"cache"`
}

// Box is what one server holds.
type Box struct {
	Holds Holding `json:"holds"`
	// Version is that of the row or the tombstone.
	Version int64  `json:"version,omitzero"`
	Price   string `json:"price,omitzero"`
	// Stale reports a row that is older than the primary's.
	Stale bool `json:"stale"`
	// Notes are the rest: a TTL, locks, a paused replay.
	Notes []string `json:"notes,omitzero"`

	claim string // the lease or ticket that stands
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
	Ticket    Holding = "ticket"
)

func (b Box) String() string {
	switch b.Holds {
	case Row:
		return versionName(b.Version)
	case Tombstone:
		return "tombstone " + versionName(b.Version)
	default:
		return string(b.Holds)
	}
}
