package pattern

import (
	"cmp"
	"context"
	"time"

	"github.com/redis/go-redis/v9"

	"example.com/shelflife/internal/cache"
	"example.com/shelflife/pg"
)

// Env is all that a strategy depends on. The lab steers a race by wrapping its parts.
type Env struct {
	Redis redis.UniversalClient
	DB    Database
	// Loader returns the loader that reads along a route.
	Loader func(pg.Route) cache.Loader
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

// Options adds to guarded's options, of which each pattern uses those that it has a use for.
// A zero duration takes its value from Defaults.
type Options struct {
	cache.Options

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
		Options:   cache.Options{}.WithDefaults(),
		Delay:     500 * time.Millisecond,
		MarkerTTL: 2 * time.Second,
		Clock:     systemClock{},
	}
}

func (o Options) withDefaults() Options {
	defaults := Defaults()
	o.Options = o.WithDefaults()
	o.Delay = cmp.Or(o.Delay, defaults.Delay)
	o.MarkerTTL = cmp.Or(o.MarkerTTL, defaults.MarkerTTL)
	o.Clock = cmp.Or(o.Clock, defaults.Clock)
	return o
}

// replicaLoader reads the replica however far behind it is, as the articles do.
func (e Env) replicaLoader() cache.Loader {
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
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
