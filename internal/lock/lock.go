// Package lock offers a mutex and a read/write lock that work across
// processes, through Redis.
//
// Both are leases: a lock is renewed while its holder lives and expires soon
// after it dies. A paused holder or a restarted Redis can therefore leave two
// processes believing that they hold the same lock. Use these locks to save
// work, never as the only guard of correctness.
//
// The context of a Lock call bounds the wait, and nothing else: the lock is
// held until its Unlock is called.
package lock

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"
)

// ErrBusy reports that the context ended while someone else held the lock.
var ErrBusy = errors.New("lock is held by another")

// Unlock releases a lock. It needs no context, so a cancelled request cannot
// leave the lock held, and calling it again does nothing.
type Unlock func()

// Options tunes a lock. A zero field takes its default.
type Options struct {
	// Timeout bounds each call to Redis, provided that the client has
	// ContextTimeoutEnabled. Default 200 ms.
	Timeout time.Duration
	// Lease is how long a dead holder keeps others waiting. Default four times
	// Timeout, so that a lock outlives one failed renewal.
	Lease time.Duration
}

func (o Options) withDefaults() Options {
	o.Timeout = cmp.Or(o.Timeout, 200*time.Millisecond)
	o.Lease = cmp.Or(o.Lease, 4*o.Timeout)
	return o
}

// A step is one exchange with Redis that reports whether the caller holds the lock.
type step func(context.Context) (held bool, err error)

// run detaches the step from the caller: cut off halfway, it would leave a
// lock that nobody knows they hold.
func (o Options) run(ctx context.Context, s step) (bool, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), o.Timeout)
	defer cancel()
	return s(ctx)
}

// await repeats try until it succeeds or ctx ends. A failing Redis ends the
// wait at once, so that the caller sees the cause.
func (o Options) await(ctx context.Context, try step) error {
	start := time.Now()
	for {
		if held, err := o.run(ctx, try); held || err != nil {
			return err
		}
		// Short waits stay prompt, and long ones cheap.
		pause := min(max(time.Since(start)/4, time.Millisecond), 25*time.Millisecond)
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return busy(ctx)
		}
	}
}

// hold renews a lock until it is released or lost.
func (o Options) hold(ctx context.Context, renew, release step) Unlock {
	var released atomic.Bool
	var beat func()
	beat = func() {
		if released.Load() {
			return
		}
		// After an error the lease may still stand, so try again.
		if held, err := o.run(ctx, renew); held || err != nil {
			time.AfterFunc(o.Lease/3, beat)
		}
	}
	first := time.AfterFunc(o.Lease/3, beat)
	return sync.OnceFunc(func() {
		released.Store(true)
		first.Stop()
		_, _ = o.run(ctx, release) // If this fails, the lease runs out.
	})
}

func busy(ctx context.Context) error {
	return fmt.Errorf("%w: %w", ErrBusy, ctx.Err())
}
