package pattern

import "context"

// Cache is what every classic pattern implements, as do the peers in the benchmark.
type Cache interface {
	// Read returns the row with this key. One that does not exist is not an error.
	Read(ctx context.Context, key string) (Result, error)
	// ReadMany returns one result for each key, in order.
	ReadMany(ctx context.Context, keys []string) ([]Result, error)
	// Write runs commit and sees to the rows that it returns, also when it fails. key names the
	// row to lock, and is empty for a create. A failure of Redis is no error: the commit
	// stands, and the old row stays cached. That is the lost delete that the patterns speak of.
	Write(ctx context.Context, key string, commit Commit) error
}

// Absent is the version of a row that does not exist. It is above every real version,
// so that a delete outranks every update, and is the largest integer that Lua holds exactly.
const Absent int64 = 1<<53 - 1

// Row is a database row at one version.
type Row struct {
	Key     string
	Version int64
	// Data is stored and returned as it is. Readers share it: do not modify it.
	Data []byte
	// Source says which server the Loader read. It is not cached.
	Source string
}

// Found reports whether the row exists.
func (r Row) Found() bool { return r.Version != Absent }

// A Loader reads rows from the database, in any order. A key that it leaves out is Absent.
type Loader func(ctx context.Context, keys []string) ([]Row, error)

// A Commit runs one transaction to its end, and returns each row that it changed.
// With an error, it returns the rows that it saw or may have changed.
type Commit func(ctx context.Context) ([]Row, error)

// Tier says how a read was answered. The texts are those of package shelflife's tiers.
type Tier string

// The tiers, from the cheapest.
const (
	InMemory Tier = "near"
	InRedis  Tier = "redis"
	Miss     Tier = "miss"
	Bypass   Tier = "bypass" // loaded without Redis, which is failing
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
