// Package shelflifetest forces the classic races on your own loader and write,
// on your own servers. It finds a write that forgets a key or a tag, one that
// commits after the cache was told, and a loader that reads a lagging replica.
package shelflifetest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"

	"example.com/shelflife"
)

// A Write is one of your service's writes, made to leave a trace of n in the value under test.
type Write = func(ctx context.Context, n int) error

// Subject is one cached value, and one write that changes it. Check each write that can.
type Subject[K comparable, V any] struct {
	// Redis is used under a prefix of the check's own, which is purged afterwards.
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
	if subject.Load == nil || subject.Open == nil || subject.Shows == nil {
		return errors.New("shelflifetest: Load, Open and Shows are required")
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
		{"a reader that pauses across a write and an eviction", r.pausedReader},
		{"a read that meets an older load", r.olderLoad},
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

func (r *run[K, V]) onNewInstances(ctx context.Context, race func(context.Context) error) (err error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	prefix := "shelflifetest:" + rand.Text()
	if r.writer, err = open(r.Subject, prefix); err != nil {
		return err
	}
	defer r.writer.hub.Close()
	if r.reader, err = open(r.Subject, prefix); err != nil {
		return err
	}
	defer r.reader.hub.Close()
	defer func() { err = errors.Join(err, r.writer.hub.Purge(ctx)) }()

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
