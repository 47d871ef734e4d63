package cache

import "context"

// Absent is the version of a row that does not exist. It is above every real
// version, so that a delete outranks every update, and is the largest integer
// that Lua holds exactly.
const Absent int64 = 1<<53 - 1

// Row is a database row at one version.
type Row struct {
	Key     string
	Version int64
	// Data is stored and returned as it is. Readers share it: do not modify it.
	Data []byte
	// Source is the Loader's optional note on where it found the row. It is not cached.
	Source string
}

// Found reports whether the row exists.
func (r Row) Found() bool { return r.Version != Absent }

// A Loader reads rows from the database, in any order. A key that it leaves
// out is Absent. It must see every commit that finished before the call: read
// the primary, or a replica that is known to have caught up.
type Loader func(ctx context.Context, keys []string) ([]Row, error)

// A Commit runs one transaction to its end, and returns the key and version of
// each row that it changed. It returns rows together with an error too:
//
//   - when the commit's outcome is unknown, the versions that it tried to write;
//   - when it refuses because of what it saw (not found, a conflict), the
//     versions that it saw, so that no later read contradicts the refusal.
type Commit func(ctx context.Context) ([]Row, error)

// Tier says how a read was answered.
type Tier string

// The tiers, from the cheapest.
const (
	Near   Tier = "near"   // a hit in this process's memory
	Redis  Tier = "redis"  // a hit in Redis
	Miss   Tier = "miss"   // not cached when the read began
	Bypass Tier = "bypass" // loaded without Redis, which is failing
)

// Result is a row, and how the read came by it.
type Result struct {
	Row
	Tier Tier
	// Stored reports that this read put the row in Redis.
	Stored bool
	// Collapsed reports that another read's load answered this miss.
	Collapsed bool
}

// Answer is a Result that a Memory may be able to keep.
type Answer struct {
	Result
	warrant warrant
}

const unchanged = "unchanged"

// Unchanged is what a Commit returns for a row that it found at this version
// and left alone. The entry stays if it holds that very version; if not, an
// earlier writer has died before it invalidated.
func Unchanged(key string, version int64) Row {
	return Row{Key: key, Version: version, Source: unchanged}
}
