package lock

import (
	"context"
	"errors"

	"github.com/go-redsync/redsync/v4"
	"github.com/go-redsync/redsync/v4/redis/goredis/v9"
	"github.com/redis/go-redis/v9"
)

// ErrNeedless reports that LockUnless stopped waiting because its condition came true.
var ErrNeedless = errors.New("lock is no longer needed")

// Mutex hands out exclusive locks by name. A name is a Redis key.
type Mutex struct {
	redsync *redsync.Redsync
	opts    Options
}

// NewMutex returns a Mutex that keeps its locks in client.
func NewMutex(client redis.UniversalClient, opts Options) *Mutex {
	return &Mutex{redsync: redsync.New(goredis.NewPool(client)), opts: opts.withDefaults()}
}

// Lock takes the named lock, waiting for it until ctx ends.
func (m *Mutex) Lock(ctx context.Context, name string) (Unlock, error) {
	return m.LockUnless(ctx, name, func() bool { return false })
}

// LockUnless is Lock for a caller that waits for the holder's result rather
// than for the lock. It calls done after each failed try, and gives up with
// ErrNeedless once that returns true.
func (m *Mutex) LockUnless(ctx context.Context, name string, done func() bool) (Unlock, error) {
	// By default redsync gives each call a twentieth of the lease; Options.Timeout is our bound.
	mutex := m.redsync.NewMutex(name, redsync.WithExpiry(m.opts.Lease), redsync.WithTimeoutFactor(1))

	// The loop is ours, as redsync's also retries while Redis is down, and then hides why.
	err := m.opts.await(ctx, func(ctx context.Context) (bool, error) {
		err := mutex.TryLockContext(ctx)
		if _, taken := errors.AsType[*redsync.ErrTaken](err); !taken {
			return err == nil, err
		}
		if done() {
			return false, ErrNeedless
		}
		return false, nil
	})
	if err != nil {
		return nil, err
	}
	return m.opts.hold(ctx, extend(mutex), mutex.UnlockContext), nil
}

func extend(mutex *redsync.Mutex) step {
	return func(ctx context.Context) (bool, error) {
		held, err := mutex.ExtendContext(ctx)
		if _, lost := errors.AsType[*redsync.ErrTaken](err); lost {
			return false, nil
		}
		return held, err
	}
}
