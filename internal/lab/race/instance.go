package race

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"example.com/shelflife/internal/cache"
	"example.com/shelflife/internal/pattern"
	"example.com/shelflife/internal/postgres"
	"example.com/shelflife/internal/product"
	"example.com/shelflife/internal/redisconn"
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

var errDead = errors.New("the instance is dead")

// An instance is the service as the server wires it, without HTTP, and with
// the lab between the strategy and all that it depends on.
type instance struct {
	pattern.Strategy
	run     *run
	name    string
	service *product.Service
	redis   redis.UniversalClient
	worker  *actor // does whatever has no other actor in its context
	dead    atomic.Bool
}

func (r *run) openInstance(name string, db *postgres.DB, scenario Scenario, strategy pattern.Pattern) *instance {
	in := &instance{run: r, name: name}
	in.worker = &actor{name: "Worker", role: worker, instance: in}
	var err error
	if in.redis, err = redisconn.Open(redisconn.Options{URL: r.stack.Redis.URL(), Timeout: patience}); err != nil {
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
		Delay: defaults.Delay, MarkerTTL: defaults.MarkerTTL * stretch, Clock: in,
	}
	if scenario.outlastsLockWait {
		opts.LockWait = lockWaitEnds
	}
	opened, err := strategy.Open(pattern.Env{
		Redis: in.redis, DB: steadyReplica{db, r.replica}, Options: opts,
		Loader: func(route postgres.Route) cache.Loader { return in.watchLoads(store.Loader(route)) },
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
	replica postgres.Querier
}

func (s steadyReplica) OnReplica(ctx context.Context, read func(context.Context, postgres.Querier) error) (postgres.Source, error) {
	return postgres.Replica, read(ctx, s.replica)
}

func (in *instance) watchLoads(load cache.Loader) cache.Loader {
	r := in.run
	return func(ctx context.Context, keys []string) ([]cache.Row, error) {
		rows, err := load(ctx, keys)
		if err != nil {
			return nil, err
		}
		a, row := in.actorOf(ctx), rows[0]
		r.mu.Lock()
		r.loads++
		a.loaded = row.Version
		r.record(a, Acts, fmt.Sprintf("loads %s from the %s", versionName(row.Version), row.Source))
		r.mu.Unlock()
		r.reach(ctx, a, afterLoad)
		return rows, nil
	}
}

// Write is the strategy's, with a place to stop on each side of the commit.
func (in *instance) Write(ctx context.Context, key string, commit cache.Commit) (bool, error) {
	r, a := in.run, in.actorOf(ctx)
	return in.Strategy.Write(ctx, key, func(ctx context.Context) ([]cache.Row, error) {
		r.reach(ctx, a, beforeCommit)
		rows, err := commit(ctx)
		if err == nil {
			r.observeDatabase()
			r.say(a, "commits "+versionName(rows[0].Version))
			r.reach(ctx, a, afterCommit)
		}
		return rows, err
	})
}

// Now is the time in the story.
func (in *instance) Now() time.Time {
	in.run.mu.Lock()
	defer in.run.mu.Unlock()
	return time.Unix(0, 0).Add(in.run.elapsed)
}

// Sleep is how a strategy waits to try again, so it lasts until trying again could help.
func (in *instance) Sleep(ctx context.Context, d time.Duration) error {
	r, a := in.run, in.actorOf(ctx)
	r.mu.Lock()
	replayPaused := r.replayPaused
	r.mu.Unlock()
	switch {
	case a.role == worker:
		r.wait(ctx, a, Acts)
	case a.role != relay:
		r.block(ctx, a, "by another reader's lease")
	case replayPaused:
		r.block(ctx, a, "until the replica has the change")
	default: // The replica is only moments behind.
		time.Sleep(d)
	}
	return errors.Join(ctx.Err(), r.ctx.Err())
}

// DialHook leaves dialling alone.
func (in *instance) DialHook(next redis.DialHook) redis.DialHook { return next }

// ProcessHook watches single commands.
func (in *instance) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		return in.watchRedis(ctx, []redis.Cmder{cmd}, func() error { return next(ctx, cmd) })
	}
}

// ProcessPipelineHook watches pipelines.
func (in *instance) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) error {
		return in.watchRedis(ctx, cmds, func() error { return next(ctx, cmds) })
	}
}

func (in *instance) watchRedis(ctx context.Context, cmds []redis.Cmder, send func() error) error {
	if in.dead.Load() {
		return errDead
	}
	if !mayChange(cmds[0]) {
		return send()
	}
	r, a := in.run, in.actorOf(ctx)
	r.mu.Lock()
	before := r.state.Cache
	err := send()
	r.observeCache()
	action, blockedBy := narrate(a, cmds, before, r.state.Cache)
	if action != "" && !redis.HasErrorPrefix(err, "NOSCRIPT") {
		r.recordObserved(a, Acts, action)
	}
	r.mu.Unlock()

	if blockedBy != "" {
		r.block(ctx, a, blockedBy)
	}
	return err
}
