// Package shelflifetest checks, on your own servers, the parts of a cache that you declare rather
// than let package pg find. It finds a tag or a pg.Trigger that misses a write, a write that forgets
// to touch a key or tells the cache before its commit, and a loader that reads a lagging replica.
package shelflifetest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"

	"example.com/shelflife"
	"example.com/shelflife/changes"
)

// A Write is one of your service's writes, made to leave a trace of n in the value under test. It need not Sync.
type Write = func(ctx context.Context, n int) error

// Subject is one cached value, and one write that changes it. Check each write that can.
type Subject[K comparable, V any] struct {
	// Log is as in shelflife.Options.
	Log changes.Log
	// Redis may be nil. It is used under a prefix of the check's own, whose keys expire.
	Redis redis.UniversalClient
	Key   K
	Load  shelflife.Loader[K, V]

	// Open sets up one instance of your service on hub, with load in place of Load.
	Open func(hub *shelflife.Hub, load shelflife.Loader[K, V]) (*shelflife.Cache[K, V], Write)
	// Shows reports whether a value has the trace of write n. The first write is 1.
	Shows func(value V, n int) bool

	// PauseReplica stops replay on your replica until resume is called. Without
	// it, a loader that reads a replica is caught only if that happens to lag.
	PauseReplica func(ctx context.Context) (resume func(), err error)
}

// patience is for every wait. Only a failing check reaches it.
const patience = time.Minute

// Check runs each race on two instances, and returns what went wrong, with its likely cause.
//
//	if err := shelflifetest.Check(t.Context(), subject); err != nil {
//		t.Fatal(err)
//	}
func Check[K comparable, V any](ctx context.Context, subject Subject[K, V]) error {
	if subject.Log == nil || subject.Load == nil || subject.Open == nil || subject.Shows == nil {
		return errors.New("shelflifetest: Subject.Log, Load, Open and Shows are required")
	}
	r := &run[K, V]{Subject: subject}
	// In this order, the first to fail names the cause of those after it.
	for _, race := range []struct {
		name string
		run  func(context.Context) error
	}{
		{"a load after a write", r.loadAfterWrite},
		{"a cached value on another instance", r.cachedElsewhere},
		{"a read between the invalidation and the acknowledgement", r.readBeforeAcknowledgement},
		{"a load that overlaps a write", r.overlappingLoad},
	} {
		if err := r.onNewInstances(ctx, race.run); err != nil {
			return fmt.Errorf("shelflifetest: %s: %w", race.name, err)
		}
	}
	return nil
}

type run[K comparable, V any] struct {
	Subject[K, V]
	writer, reader *instance[K, V]
	written        int
}

// An instance is the caller's service, with two places at which a race can step in.
type instance[K comparable, V any] struct {
	hub   *shelflife.Hub
	cache *shelflife.Cache[K, V]
	write Write

	afterLoad, beforeSync func()
}

func (r *run[K, V]) open(prefix string) (in *instance[K, V], err error) {
	in = &instance[K, V]{afterLoad: func() {}, beforeSync: func() {}}
	in.hub, err = shelflife.New(r.Redis, shelflife.Options{
		Prefix: prefix, Log: r.Log, RedisTimeout: patience, LoadTimeout: patience, TTL: 2 * patience, ShortTTL: 2 * patience,
		// Each read asks the log, so a stale one cannot be blamed on a lease.
		NearTTL: shelflife.Off,
		// No promise may rest on a lock, so the races run straight through them.
		LockWait: time.Millisecond, RebuildWait: time.Millisecond,
		Trace: func(ctx context.Context, step shelflife.Step) (context.Context, func()) {
			if step == shelflife.StepSync {
				in.beforeSync()
			}
			return ctx, func() {}
		},
	})
	if err != nil {
		return nil, err
	}
	in.cache, in.write = r.Open(in.hub, func(ctx context.Context, keys []K) (map[K]V, error) {
		defer in.afterLoad()
		return r.Load(ctx, keys)
	})
	return in, nil
}

func (r *run[K, V]) onNewInstances(ctx context.Context, race func(context.Context) error) (err error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	prefix := "shelflifetest:" + rand.Text()
	if r.writer, err = r.open(prefix); err != nil {
		return err
	}
	defer r.writer.hub.Close()
	if r.reader, err = r.open(prefix); err != nil {
		return err
	}
	defer r.reader.hub.Close()

	if err := r.write(ctx); err != nil {
		return err
	}
	return race(ctx)
}

func (r *run[K, V]) write(ctx context.Context) error {
	r.written++
	if err := r.writer.write(ctx, r.written); err != nil {
		return fmt.Errorf("write %d: %w", r.written, err)
	}
	return nil
}

// judge fails unless the value shows the last write.
func (r *run[K, V]) judge(value V, found bool, cause string) error {
	switch {
	case !found:
		return fmt.Errorf("after write %d, %v was not found: %s", r.written, r.Key, cause)
	case !r.Shows(value, r.written):
		return fmt.Errorf("after write %d, %v was still %+v: %s", r.written, r.Key, value, cause)
	}
	return nil
}

func (r *run[K, V]) readLast(ctx context.Context, cause string) error {
	item, err := r.reader.cache.Read(ctx, r.Key)
	if err != nil {
		return err
	}
	return r.judge(item.Value, item.Found, cause)
}
