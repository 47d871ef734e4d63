package cache

import (
	"context"
	"errors"
	"time"

	"github.com/redis/go-redis/v9"

	"example.com/shelflife/internal/cache/link"
	"example.com/shelflife/internal/lock"
)

func (c *core) mutexKey(key string) string  { return c.entryKey(key) + ":mutex" }
func (c *core) rwLockKey(key string) string { return c.entryKey(key) + ":rw" }

// held is the locks of one rebuild.
type held struct {
	releases []redis.Cmder // of bids; they travel with the fill if there is one
	send     func(releases []redis.Cmder)
	unlocks  []func()
}

func (h *held) takeReleases() []redis.Cmder {
	releases := h.releases
	h.releases = nil
	return releases
}

// unlock works in the background: the reader need not wait for these round trips.
func (h *held) unlock() {
	releases := h.takeReleases()
	if releases == nil && h.unlocks == nil {
		return
	}
	go func() {
		for _, unlock := range h.unlocks {
			unlock()
		}
		if releases != nil {
			h.send(releases)
		}
	}()
}

// lockAndBegin tries the mutex, the read lock and begin in one round trip, so
// that all instances together load a key once. It waits only if a lock is taken.
func (c *Cache) lockAndBegin(ctx context.Context, key string, justWritten bool) *claim {
	keys, start := []string{key}, time.Now()
	mutex, read := c.mutex.Bid(ctx, c.mutexKey(key)), c.rwMutex.BidToRead(ctx, c.rwLockKey(key))
	claim := c.begin(ctx, keys, c.kind.Format, mutex.Take, read.Take)

	locks := held{send: func(releases []redis.Cmder) {
		_ = c.link.Send(ctx, link.Rebuilds, releases...) // If this fails, the leases run out.
	}}
	keep := func(step Step, bid lock.Bid) {
		if bid.Won() {
			c.opts.Observe(Event{Step: step, Outcome: OK, Waited: time.Since(start)})
			locks.unlocks = append(locks.unlocks, bid.Keep(ctx))
		}
		if !errors.Is(bid.Take.Err(), redis.Nil) {
			locks.releases = append(locks.releases, bid.Release)
		}
	}
	// Writes to this key follow one another. A load after this one would be outdated just as soon.
	writtenInTurns := justWritten && read.Take.Err() == nil && !read.Won()
	if mutex.Won() && read.Won() || writtenInTurns || claim.err != nil || claim.results[0].answered() {
		keep(StepReadLock, read)
		keep(StepMutex, mutex)
		claim.held = locks
		return claim
	}

	locks.send([]redis.Cmder{read.Release}) // Our place would hold back a writer while we wait.
	keep(StepMutex, mutex)
	hit, unlock := c.awaitLocks(ctx, key, mutex.Won())
	locks.unlocks = append(locks.unlocks, unlock)
	if hit.answered() {
		claim.results[0] = collapsed(hit.Row)
	} else {
		claim = c.begin(ctx, keys, c.kind.Format) // What we waited for has filled the entry, or cancelled our ticket.
	}
	claim.held = locks
	return claim
}

// awaitLocks takes the mutex and then the read lock, or as much of that as it
// can. It stops with a hit if the data appears meanwhile.
func (c *Cache) awaitLocks(ctx context.Context, key string, hasMutex bool) (hit Result, _ lock.Unlock) {
	unlockMutex := func() {}
	if !hasMutex {
		var err error
		unlockMutex, err = c.tryFor(ctx, StepMutex, c.opts.RebuildWait, func(ctx context.Context) (lock.Unlock, error) {
			return c.mutex.LockUnless(ctx, c.mutexKey(key), func() (appeared bool) {
				found, _ := c.lookup(ctx, []string{key})
				hit = found[0].Result
				return hit.answered()
			})
		})
		if err != nil {
			return hit, unlockMutex
		}
	}
	unlockRead, _ := c.tryFor(ctx, StepReadLock, c.opts.LockWait, func(ctx context.Context) (lock.Unlock, error) {
		return c.rwMutex.RLock(ctx, c.rwLockKey(key))
	})
	return Result{}, func() { unlockRead(); unlockMutex() }
}

// lockForWrite takes the write lock, if it can.
func (c *core) lockForWrite(ctx context.Context, key string) lock.Unlock {
	if key == "" {
		return func() {}
	}
	if c.link.Failing(ctx, c.entryKey(key)) {
		c.report(StepWriteLock, BreakerOpen)
		return func() {}
	}
	unlock, _ := c.tryFor(ctx, StepWriteLock, c.opts.LockWait, func(ctx context.Context) (lock.Unlock, error) {
		return c.rwMutex.Lock(ctx, c.rwLockKey(key))
	})
	return unlock
}

// tryFor bounds the wait for a lock. It returns a usable Unlock even with an
// error, since callers go on either way.
func (c *core) tryFor(ctx context.Context, step Step, bound time.Duration, take func(context.Context) (lock.Unlock, error)) (lock.Unlock, error) {
	ctx, end := c.opts.Trace(ctx, step)
	defer end()
	ctx, cancel := context.WithTimeout(ctx, bound)
	defer cancel()
	start := time.Now()
	unlock, err := take(ctx)

	event := Event{Step: step, Outcome: OK, Waited: time.Since(start)}
	if errors.Is(err, lock.ErrBusy) {
		event.Outcome = Busy
	} else if err != nil && !errors.Is(err, lock.ErrNeedless) {
		event.Outcome, event.Err = Failed, err
	}
	c.opts.Observe(event)

	if err != nil {
		return func() {}, err
	}
	return unlock, nil
}
