package shelflifetest

import (
	"context"
	"sync/atomic"
	"time"

	"example.com/shelflife"
	"example.com/shelflife/internal/cache"
)

// An instance is the caller's service, with two places at which a race can step in, once each.
type instance[K comparable, V any] struct {
	hub   *shelflife.Hub
	cache *shelflife.Cache[K, V]
	write Write

	afterLoad, afterInvalidation atomic.Pointer[func()]
}

func open[K comparable, V any](subject Subject[K, V], prefix string) (in *instance[K, V], err error) {
	in = &instance[K, V]{}
	in.hub, err = shelflife.New(subject.Redis, shelflife.Options{
		Prefix: prefix, RedisTimeout: patience, ShortTTL: 2 * patience,
		// No promise may rest on a lock, so the races run straight through them.
		LockWait: time.Millisecond, RebuildWait: time.Millisecond,
		Trace: func(ctx context.Context, step shelflife.Step) (context.Context, func()) {
			if step == cache.StepWait {
				stepIn(&in.afterInvalidation)
			}
			return ctx, func() {}
		},
	})
	if err != nil {
		return nil, err
	}
	in.cache, in.write = subject.Open(in.hub, func(ctx context.Context, keys []K) (map[K]V, error) {
		defer stepIn(&in.afterLoad)
		return subject.Load(ctx, keys)
	})
	return in, nil
}

func stepIn(place *atomic.Pointer[func()]) {
	if step := place.Swap(nil); step != nil {
		(*step)()
	}
}
