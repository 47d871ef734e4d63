package shelflife

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"example.com/shelflife/changes"
)

const (
	// DefaultNearTTL is the default lease.
	DefaultNearTTL = 100 * time.Millisecond
	// MaxLease is the longest lease allowed. After a failover, which can lose the
	// list of members, the first writes wait this long.
	MaxLease = time.Second
	// Off is the Options.NearTTL of an instance that holds no lease.
	Off time.Duration = -1
)

// Options configures a Hub. Prefix and Log are required, and any other zero field takes its default.
// Instances may differ in any of these, and still keep both promises.
type Options struct {
	// Prefix starts every Redis key. Instances with the same prefix share their entries,
	// so give each service its own.
	Prefix string
	// Log says what has changed. For Postgres, it is the *pg.DB that the loaders use.
	Log changes.Log

	// NearTTL is the lease: how long after asking the primary what has changed an instance may
	// answer without asking again. A commit that is not followed by Sync shows within this time,
	// provided that the instances' clocks run at about the same rate. With Off, each read asks
	// first. Default 100 ms, and at most MaxLease.
	NearTTL time.Duration
	// StaleIfError is how long reads go on while the primary cannot be reached. Their items
	// say Unverified, and may be stale. By default they fail with ErrNoLease.
	StaleIfError time.Duration

	// TTL is the longest life of a value. Jitter takes off up to a tenth. Default 10 min.
	TTL time.Duration
	// ShortTTL is the longest life of "not found". Default 10 s.
	ShortTTL time.Duration
	// NearBytes is the budget for values in this process's memory. Default 32 MiB.
	NearBytes int64

	// LoadTimeout bounds each call of a loader. Default 5 s.
	LoadTimeout time.Duration
	// RebuildWait is how long a miss waits for another instance's load before it loads itself. Default 3 s.
	RebuildWait time.Duration
	// LockWait is how long a write and a load of one key wait for each other. Default 250 ms.
	LockWait time.Duration
	// RedisTimeout bounds each round trip. A dead instance keeps its locks four times as long. Default 200 ms.
	RedisTimeout time.Duration
	// MaxMisses caps the reads that wait for the database. Further ones fail with ErrOverloaded. Default 2048.
	MaxMisses int

	// Logger hears why a step failed, and why a value is not cached. Default slog.Default().
	Logger *slog.Logger
	// Observe, if set, receives each Event. It must be quick and safe for concurrent use.
	Observe func(Event)
	// Trace, if set, is called as each step begins, and what it returns as the step ends: start a
	// span here, and see CacheOf. A hit in memory has no steps. A loader sees what Trace adds to
	// its context, and none of the caller's other values.
	Trace func(context.Context, Step) (_ context.Context, end func())
}

func (o Options) withDefaults() Options {
	o.NearTTL = max(cmp.Or(o.NearTTL, DefaultNearTTL), 0)
	o.TTL = cmp.Or(o.TTL, 10*time.Minute)
	o.ShortTTL = cmp.Or(o.ShortTTL, 10*time.Second)
	o.NearBytes = cmp.Or(o.NearBytes, 32<<20)
	o.LoadTimeout = cmp.Or(o.LoadTimeout, 5*time.Second)
	o.RebuildWait = cmp.Or(o.RebuildWait, 3*time.Second)
	o.LockWait = cmp.Or(o.LockWait, 250*time.Millisecond)
	o.RedisTimeout = cmp.Or(o.RedisTimeout, 200*time.Millisecond)
	o.MaxMisses = cmp.Or(o.MaxMisses, 2048)
	o.Logger = cmp.Or(o.Logger, slog.Default())
	return o
}

func (o Options) check() error {
	switch {
	case o.Prefix == "":
		return errors.New("Options.Prefix is required")
	case strings.ContainsAny(o.Prefix, "{}"):
		return errors.New("Options.Prefix must not contain braces, which would put every key in one Cluster slot")
	case o.Log == nil:
		return errors.New("Options.Log is required: run the SQL that pg.Watch returns in a migration, and pass the *pg.DB")
	case o.NearTTL > MaxLease || o.NearTTL > 0 && o.NearTTL < time.Millisecond:
		return fmt.Errorf("Options.NearTTL is the lease, and must be Off or between 1ms and %v", MaxLease)
	case min(o.TTL, o.ShortTTL) < time.Millisecond:
		return errors.New("Options.TTL and ShortTTL must be 1ms or more")
	case min(o.StaleIfError, o.LoadTimeout, o.RebuildWait, o.LockWait, o.RedisTimeout) < 0 || o.MaxMisses < 0 || o.NearBytes < 0:
		return errors.New("no option but NearTTL may be negative")
	}
	return nil
}
