package shelflife

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"example.com/shelflife/internal/lock"
)

// Touch names keys and tags that a write changes, where no trigger reports them. Call it before the
// commit. It fails for a key of another hub, and once its write has returned.
type Touch = func(...Key) error

// Write runs commit, which must take one transaction to its end, and then Syncs. It does that after an
// error or a panic too, since a commit that lost its connection may have happened.
// Once Write has returned nil, no read on any instance gives anything older.
//
// A write to watched tables does not need this: any transaction followed by Sync will do. Write adds
// Touch, and the write lock of one key. See Lock for what that is good for.
func (h *Hub) Write(ctx context.Context, commit func(ctx context.Context, touch Touch) error, lock ...Key) (err error) {
	if len(lock) > 1 {
		return errors.New("shelflife: Write takes one key to lock: for several, call Lock, commit, unlock and Sync")
	}
	unlock, err := h.Lock(ctx, lock...)
	if err != nil {
		return err
	}
	touched := touches{hub: h}
	defer func() {
		unlock()
		keys, mistake := touched.close()
		err = cmp.Or(err, mistake, h.Invalidate(ctx, keys...))
	}()
	return h.step(ctx, StepCommit, subject{}, func(ctx context.Context) error { return commit(ctx, touched.add) })
}

// Lock takes the write lock of each key. The keys' writers then take turns, and their readers wait for
// the new value rather than load the old. No promise depends on it, so it goes on without a lock
// if Redis fails or LockWait runs out. It fails only for a key of another hub.
func (h *Hub) Lock(ctx context.Context, keys ...Key) (unlock func(), err error) {
	if err := h.owns(keys); err != nil || len(keys) == 0 || h.redis == nil {
		return func() {}, err
	}
	// Writers that take their locks in one order cannot wait for each other in a circle.
	keys = slices.Compact(slices.SortedFunc(slices.Values(keys), func(a, b Key) int { return strings.Compare(a.name, b.name) }))
	var held []lock.Unlock
	_ = h.step(ctx, StepWriteLock, subject{cache: keys[0].keyspace()}, func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, h.opts.LockWait)
		defer cancel()
		for _, key := range keys {
			unlock, err := h.redis.rwMutex.Lock(ctx, h.redisKey(key.name, "rw"))
			if err != nil {
				return err
			}
			held = append(held, unlock)
		}
		return nil
	})
	return func() {
		for _, unlock := range held {
			h.spawn(unlock) // The writer's Sync need not wait for this.
		}
	}, nil
}

// Invalidate adds a change of these keys and tags to the log, and Syncs. It is for a change that has been
// committed, and that no trigger reports. After an error, call it again.
func (h *Hub) Invalidate(ctx context.Context, keys ...Key) error {
	if err := h.owns(keys); err != nil {
		return err
	}
	if len(keys) > 0 {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), pollTimeout)
		defer cancel()
		if err := h.opts.Log.Append(ctx, dependenciesOf(keys)); err != nil {
			return fmt.Errorf("%w: %w", ErrNotSynced, err)
		}
	}
	return h.Sync(ctx)
}

// Purge outdates every value of every hub on this log, by beginning a new era. It is safe under traffic.
func (h *Hub) Purge(ctx context.Context) error {
	if err := h.opts.Log.Purge(ctx); err != nil {
		return fmt.Errorf("shelflife: purge: %w", err)
	}
	return h.Sync(ctx)
}

func (h *Hub) owns(keys []Key) error {
	for _, key := range keys {
		if key.hub != h {
			return fmt.Errorf("shelflife: the key %q is not of this hub", key)
		}
	}
	return nil
}

// touches is what one write has touched.
type touches struct {
	hub *Hub

	mu      sync.Mutex
	keys    []Key
	mistake error // fails the write too, as the caller may have ignored it
	closed  bool
}

func (t *touches) add(keys ...Key) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.closed {
		err := errors.New("shelflife: Touch was called after its write had returned: touch before the commit, or call Invalidate")
		t.hub.log.Error(err.Error())
		return err
	}
	for _, key := range keys {
		if key.hub == t.hub {
			t.keys = append(t.keys, key)
		}
	}
	t.mistake = cmp.Or(t.mistake, t.hub.owns(keys))
	return t.mistake
}

func (t *touches) close() ([]Key, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.closed = true
	return t.keys, t.mistake
}
