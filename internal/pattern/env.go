package pattern

import (
	"cmp"
	"context"
	"time"

	"github.com/redis/go-redis/v9"

	"example.com/shelflife/internal/wait"
	"example.com/shelflife/pg"
)

// Env is all that a strategy depends on. The lab steers a race by wrapping its parts.
type Env struct {
	Redis redis.UniversalClient
	DB    Database
	// Loader returns the loader that reads along a route.
	Loader func(pg.Route) Loader
	// FromEvent turns the row that a change event carries into the one to cache. Only cdc-payload needs it.
	FromEvent func(event []byte) (Row, error)
	// Copies, if set, is the map for local-copy to use.
	Copies *Copies
	Options
}

// Database offers the routes of a *postgres.DB.
type Database interface {
	Fresh(context.Context, func(context.Context, pg.Querier) error) (pg.Source, error)
	OnPrimary(context.Context, func(context.Context, pg.Querier) error) (pg.Source, error)
	OnReplica(context.Context, func(context.Context, pg.Querier) error) (pg.Source, error)
}

// Options holds the settings of all patterns. Each uses those that it needs.
// A zero duration takes its value from Defaults.
type Options struct {
	// Prefix starts every Redis key, and Format, which names the encoding of Row.Data, ends it.
	Prefix, Format string
	// TTL is the life of a row in Redis, and ShortTTL that of a lease, a tombstone or a "not found".
	TTL, ShortTTL time.Duration
	// RebuildWait is how long a caller waits for a lock or for another's lease, before it goes on without.
	RebuildWait time.Duration
	// LockLease is how long a dead instance keeps its locks. By default it is four times RedisTimeout.
	LockLease time.Duration
	// RedisTimeout bounds each call that a lock makes.
	RedisTimeout time.Duration
	// Delay is T, the time from a write to its second delete. Choose it above
	// the replica's lag plus a read's duration, and below the TTL.
	Delay time.Duration
	// MarkerTTL is how long after a write its readers avoid the replica.
	MarkerTTL time.Duration
	// Clock is the system's if nil.
	Clock Clock
}

// Defaults returns the durations that the server runs with.
func Defaults() Options {
	return Options{
		TTL:          10 * time.Minute,
		ShortTTL:     10 * time.Second,
		RebuildWait:  3 * time.Second,
		RedisTimeout: 200 * time.Millisecond,
		Delay:        500 * time.Millisecond,
		MarkerTTL:    2 * time.Second,
		Clock:        systemClock{},
	}
}

func (o Options) withDefaults() Options {
	defaults := Defaults()
	o.TTL = cmp.Or(o.TTL, defaults.TTL)
	o.ShortTTL = cmp.Or(o.ShortTTL, defaults.ShortTTL)
	o.RebuildWait = cmp.Or(o.RebuildWait, defaults.RebuildWait)
	o.RedisTimeout = cmp.Or(o.RedisTimeout, defaults.RedisTimeout)
	o.Delay = cmp.Or(o.Delay, defaults.Delay)
	o.MarkerTTL = cmp.Or(o.MarkerTTL, defaults.MarkerTTL)
	o.Clock = cmp.Or(o.Clock, defaults.Clock)
	return o
}

// replicaLoader reads the replica however far behind it is, as the articles do.
func (e Env) replicaLoader() Loader {
	return e.Loader(func(ctx context.Context, read func(context.Context, pg.Querier) error) (pg.Source, error) {
		source, err := e.DB.OnReplica(ctx, read)
		if source == pg.Unverified { // That name is kept for answers that a client asked to have unverified.
			source = pg.Replica
		}
		return source, err
	})
}

// Clock tells the time, and paces whatever polls.
type Clock interface {
	Now() time.Time
	// Sleep fails if ctx ends first.
	Sleep(ctx context.Context, d time.Duration) error
}

type systemClock struct{}

func (systemClock) Now() time.Time { return time.Now() }

func (systemClock) Sleep(ctx context.Context, d time.Duration) error {
	wait.For(ctx, d)
	return ctx.Err()
}
