package race

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"example.com/shelflife/internal/cache"
	"example.com/shelflife/internal/pattern"
	"example.com/shelflife/internal/postgres"
	"example.com/shelflife/internal/product"
	"example.com/shelflife/internal/redisconn"
	"example.com/shelflife/pg"
)

const (
	prefix = "lab"
	format = "1"

	// stretch turns a second of the story into an hour on the servers, so
	// nothing expires or falls due until the lab moves time itself.
	stretch = 3600
	forever = 10_000 * time.Hour

	// These two run on the real clock, and the lab always outwaits them.
	nearTTL      = 2 * time.Millisecond
	lockWaitEnds = 20 * time.Millisecond
)

var errCutOff = errors.New("the instance cannot reach Redis")

// An instance is the service as the server wires it, without HTTP, and with
// the lab between the strategy and all that it depends on.
type instance struct {
	pattern.Strategy
	run          *run
	name         string
	service      *product.Service
	redis        redis.UniversalClient
	worker       *actor // does whatever has no other actor in its context
	copies       pattern.Copies
	cutOff, dead atomic.Bool
}

func (r *run) openInstance(name string, via *connections, index int, strategy pattern.Pattern) *instance {
	in, db := &instance{run: r, name: name}, via.dbs[index]
	in.worker = &actor{name: "Worker", role: worker, instance: in, product: r.id}
	var err error
	if in.redis, err = redisconn.Open(redisconn.Options{URL: via.redisURL, Timeout: patience}); err != nil {
		r.fail(err)
		return in
	}
	in.redis.AddHook(in)

	defaults, store := pattern.Defaults(), product.NewStore(db)
	opts := pattern.Options{
		Options: cache.Options{
			Prefix: prefix, Format: format, NearTTL: nearTTL,
			TTL: defaults.TTL * stretch, ShortTTL: defaults.ShortTTL * stretch,
			RebuildWait: forever, LockWait: forever, LockLease: forever, RedisTimeout: forever,
		},
		Delay: r.scenario.setting(Delay), MarkerTTL: defaults.MarkerTTL * stretch, Clock: in,
	}
	if r.scenario.outlastsLockWait || r.scenario.setting(Pause) > defaults.LockWait {
		opts.LockWait = lockWaitEnds
	}
	opened, err := strategy.Open(pattern.Env{
		Redis: in.redis, DB: steadyReplica{db, via.replica}, Copies: &in.copies, Options: opts,
		Loader: func(route pg.Route) cache.Loader {
			return in.watchLoads(r.loadWithFee(route, store.Loader(route)))
		},
	})
	if r.check(err); err == nil {
		in.Strategy, in.service = opened, product.NewService(store, in)
	}
	return in
}

func (in *instance) close() {
	if in.Strategy != nil {
		in.Close()
	}
	if in.redis != nil {
		_ = in.redis.Close() // The run is over, so nothing is lost.
	}
}

func (in *instance) actorOf(ctx context.Context) *actor {
	if a, ok := ctx.Value(actorKey{}).(*actor); ok {
		return a
	}
	return in.worker
}

// steadyReplica never takes a busy replica for a dead one, which would send a read to the primary.
type steadyReplica struct {
	*postgres.DB
	replica pg.Querier
}

func (s steadyReplica) OnReplica(ctx context.Context, read func(context.Context, pg.Querier) error) (pg.Source, error) {
	return pg.Replica, read(ctx, s.replica)
}
