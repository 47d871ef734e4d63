package cache

import (
	"context"
	"errors"
	"time"

	"github.com/sony/gobreaker/v2"

	"example.com/shelflife/internal/lock"
)

// lockForRebuild takes the mutex and then the read lock, or as much of that as
// it can. The only error worth acting on is lock.ErrNeedless: the data appeared.
func (c *Cache) lockForRebuild(ctx context.Context, key string, appeared func() bool) (lock.Unlock, error) {
	unlockMutex, err := c.tryFor(ctx, StepMutex, c.opts.RebuildWait, func(ctx context.Context) (lock.Unlock, error) {
		return c.mutex.LockUnless(ctx, c.entryKey(key)+":mutex", appeared)
	})
	if err != nil {
		return unlockMutex, err
	}
	unlockRead, err := c.tryFor(ctx, StepReadLock, c.opts.LockWait, func(ctx context.Context) (lock.Unlock, error) {
		return c.rwMutex.RLock(ctx, c.entryKey(key)+":rw")
	})
	return func() { unlockRead(); unlockMutex() }, err
}

// lockForWrite takes the write lock, if it can.
func (c *Cache) lockForWrite(ctx context.Context, key string) lock.Unlock {
	if key == "" {
		return func() {}
	}
	if c.breaker.State() == gobreaker.StateOpen {
		c.report(StepWriteLock, BreakerOpen)
		return func() {}
	}
	unlock, _ := c.tryFor(ctx, StepWriteLock, c.opts.LockWait, func(ctx context.Context) (lock.Unlock, error) {
		return c.rwMutex.Lock(ctx, c.entryKey(key)+":rw")
	})
	return unlock
}

// tryFor bounds the wait for a lock. It returns a usable Unlock even with an
// error, since callers go on either way.
func (c *Cache) tryFor(ctx context.Context, step Step, bound time.Duration, take func(context.Context) (lock.Unlock, error)) (lock.Unlock, error) {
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
