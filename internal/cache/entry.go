package cache

import (
	"sync/atomic"

	"example.com/shelflife/changes"
)

// A Version is a moment in the database's history.
type Version struct {
	Era uint64
	changes.Snapshot
}

// Reaches reports whether v sees every commit that other does.
func (v Version) Reaches(other Version) bool { return v.Era == other.Era && v.Clock() >= other.Clock() }

// An Entry is all that is known about a cached value. It does not change once it is shared.
type Entry struct {
	Record
	// Uncached entries answer the reads that waited for them, and are kept nowhere.
	Uncached bool

	// goodAt is the last clock at which the Judge found the entry good.
	goodAt atomic.Uint64
}

// A Record is the part of an entry that goes to Redis.
type Record struct {
	// Version is from before the load, so the value is at least that new.
	Version
	Dependencies []changes.Dependency
	// RefreshAt and Expires are Unix times in nanoseconds. No promise depends on them.
	RefreshAt, Expires int64

	Found bool
	// Data is the encoded value. An entry in memory has the value itself instead.
	Data []byte
}
