package race

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"example.com/shelflife/internal/pattern"
	"example.com/shelflife/pg"
)

// The places at which the lab sees, and can hold, what an instance does.

func (in *instance) watchLoads(load pattern.Loader) pattern.Loader {
	return func(ctx context.Context, keys []string) ([]pattern.Row, error) {
		rows, err := load(ctx, keys)
		if err == nil {
			in.run.afterLoad(ctx, in.actorOf(ctx), rows[0].Version, rows[0].Source)
		}
		return rows, err
	}
}

func (r *run) afterLoad(ctx context.Context, a *actor, version int64, source string) {
	r.mu.Lock()
	r.loads++
	words := fmt.Sprintf("[loads %s] from the %s", versionName(version), source)
	if a.loaded != 0 && r.members() != nil {
		words = fmt.Sprintf("drops %s, since the log has a later change, and %s", versionName(a.loaded), words)
	}
	a.loaded = version
	if !a.unwatched {
		r.record(a, Acts, words)
	}
	r.mu.Unlock()
	r.reach(ctx, a, afterLoad)
}

// watchedWrites is a classic strategy, with a place to stop on each side of the commit.
type watchedWrites struct {
	pattern.Cache
	in *instance
}

func (w watchedWrites) Write(ctx context.Context, key string, commit pattern.Commit) error {
	r, a := w.in.run, w.in.actorOf(ctx)
	return w.Cache.Write(ctx, key, func(ctx context.Context) ([]pattern.Row, error) {
		r.beforeCommit(ctx, a)
		rows, err := commit(ctx)
		if err != nil {
			return rows, err
		}
		r.afterCommit(ctx, a)
		return rows, r.addFee(ctx, &rows[0], pg.Primary)
	})
}

func (r *run) beforeCommit(ctx context.Context, a *actor) {
	r.reach(ctx, a, beforeCommit)
	r.check(r.chargeFee(ctx))
}

func (r *run) afterCommit(ctx context.Context, a *actor) {
	if !a.unwatched {
		r.sayCommitted(a)
		r.reach(ctx, a, afterCommit)
	}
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
	if cmds[0].Name() == "hdel" && r.holdsRWLock(a) {
		r.awaitForeground(a)
	}
	if in.cutOff.Load() {
		return in.failToSend(a, cmds)
	}
	if a.unwatched || !slices.ContainsFunc(cmds, func(cmd redis.Cmder) bool { return kindChangedBy(cmd) != otherKey }) {
		return send()
	}
	r.mu.Lock()
	before := r.cached(in.server, a.product)
	err := send()
	r.observeCache()
	words, blockedBy := narrate(a, cmds, before, r.cached(in.server, a.product))
	if words != "" {
		r.recordObserved(a, Acts, words)
	}
	r.mu.Unlock()

	if blockedBy != "" {
		r.block(ctx, a, "by "+blockedBy)
	}
	return err
}

func (r *run) holdsRWLock(a *actor) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return a.hasRWLock
}

func (in *instance) failToSend(a *actor, cmds []redis.Cmder) error {
	for _, cmd := range cmds {
		cmd.SetErr(errCutOff)
	}
	if a.role == writer && !in.dead.Load() && kindChangedBy(cmds[0]) != rwLockKey {
		a.failures++
		in.run.say(a, fmt.Sprintf("tries to tell the cache, and [try %d fails]", a.failures))
	}
	return errCutOff
}
