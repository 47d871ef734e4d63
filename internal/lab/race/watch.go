package race

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"example.com/shelflife/internal/cache"
)

// The places at which the lab sees, and can hold, what an instance does.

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
		if !a.unwatched {
			r.record(a, Acts, fmt.Sprintf("[loads %s] from the %s", versionName(row.Version), row.Source))
		}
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
		rows, err := r.commitWithFee(commit)(ctx)
		if err == nil && !a.unwatched {
			r.sayCommitted(a)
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
	r, a := in.run, in.actorOf(ctx)
	if in.cutOff.Load() {
		return in.failToSend(a, cmds)
	}
	if a.unwatched || !slices.ContainsFunc(cmds, func(cmd redis.Cmder) bool { return changes(cmd) != otherKey }) {
		return send()
	}
	r.mu.Lock()
	before := r.cached(a.product)
	err := send()
	r.observeCache()
	words, blockedBy := narrate(a, cmds, before, r.cached(a.product))
	if words != "" {
		r.recordObserved(a, Acts, words)
	}
	r.mu.Unlock()

	if blockedBy != "" {
		r.block(ctx, a, "by "+blockedBy)
	}
	return err
}

func (in *instance) failToSend(a *actor, cmds []redis.Cmder) error {
	for _, cmd := range cmds {
		cmd.SetErr(errCutOff)
	}
	if a.role == writer && !in.dead.Load() && changes(cmds[0]) != rwLockKey {
		a.failures++
		in.run.say(a, fmt.Sprintf("tries to tell the cache, and [try %d fails]", a.failures))
	}
	return errCutOff
}
