package race

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"example.com/shelflife/internal/pattern"
	"example.com/shelflife/internal/postgres"
	"example.com/shelflife/internal/product"
	"example.com/shelflife/internal/product/productsql"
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

	// defaultLockWait is how long guarded waits for a lock.
	defaultLockWait = 250 * time.Millisecond
	// lockWaitEnds runs on the real clock, and the lab always outwaits it.
	lockWaitEnds = 20 * time.Millisecond
)

var errCutOff = errors.New("the instance cannot reach Redis")

// An instance is the service as the server wires it, without HTTP, and with
// the lab between the strategy and all that it depends on.
type instance struct {
	run     *run
	name    string
	service *product.Service
	// relay hands it a change from the WAL. It is nil under a strategy that takes none.
	relay func(context.Context, pattern.Row) error
	stop  func()

	redis        redis.UniversalClient
	server       *redisView // the one that it uses
	worker       *actor     // does whatever has no other actor in its context
	copies       pattern.Copies
	member       *member // nil under a classic strategy
	cutOff, dead atomic.Bool
}

func (r *run) openInstance(name string, via *connections, index int, server *redisView, strategy pattern.Pattern) *instance {
	in := &instance{run: r, name: name, server: server, stop: func() {}}
	in.worker = &actor{name: "Worker", role: worker, instance: in, product: r.id}
	url := via.redisURL
	if server != r.redis {
		url = strings.Replace(url, r.redis.Addr(), server.Addr(), 1)
	}
	var err error
	if in.redis, err = redisconn.Open(redisconn.Options{URL: url, Timeout: patience}); err != nil {
		r.fail(err)
		return in
	}
	in.redis.AddHook(in)

	defaults := pattern.Defaults()
	opts := pattern.Options{
		Prefix: prefix, Format: format, TTL: defaults.TTL * stretch, ShortTTL: defaults.ShortTTL * stretch,
		RebuildWait: forever, LockLease: forever, RedisTimeout: forever,
		Delay: r.scenario.setting(Delay), MarkerTTL: defaults.MarkerTTL * stretch, Clock: in,
	}
	lockWait := forever
	if r.scenario.outlastsLockWait || r.scenario.setting(Pause) > defaultLockWait {
		lockWait = lockWaitEnds
	}
	if strategy.Classic() {
		watched(r.ctx, func() { r.check(in.openClassic(strategy, steadyReplica{via.dbs[index], via.replica}, opts)) })
	} else { // Its polls and its subscription never come to rest, so they are not watched.
		r.check(in.openGuarded(via.dbs[index], opts, lockWait))
	}
	return in
}

func (in *instance) openClassic(p pattern.Pattern, db steadyReplica, opts pattern.Options) error {
	store := productsql.NewStore(db.DB)
	strategy, err := p.Open(pattern.Env{
		Redis: in.redis, DB: db, Copies: &in.copies, Options: opts, FromEvent: productsql.FromEvent,
		Loader: func(route pg.Route) pattern.Loader { return in.watchLoads(in.run.loadWithFee(store.Loader(route))) },
	})
	if err != nil {
		return err
	}
	in.service, in.stop = product.NewService(store, watchedWrites{strategy, in}), strategy.Close
	if sink, ok := strategy.(pattern.Sink); ok {
		in.relay = func(ctx context.Context, change pattern.Row) error { return sink.Invalidate(ctx, change) }
	}
	return nil
}

func (in *instance) close() {
	in.stop()
	if in.redis != nil {
		_ = in.redis.Close() // The run is over, so nothing is lost.
	}
}

// reachesPeer reports whether a message through Redis gets to the other instance.
func (in *instance) reachesPeer() bool {
	return !in.run.scenario.split && !in.cutOff.Load() && in.run.ok()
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
