package lock

import (
	"context"
	"crypto/rand"
	_ "embed"
	"errors"

	"github.com/redis/go-redis/v9"
)

var (
	//go:embed rwmutex.lua
	lineSource string
	lineScript = redis.NewScript(lineSource)
)

// RWMutex hands out read/write locks by name. A name is a Redis key.
//
// Callers are served in order of arrival. Readers share the lock, a waiting
// writer holds back the readers that came after it, and neither side starves.
type RWMutex struct {
	client  redis.UniversalClient
	opts    Options
	writers Turnstile[string, struct{}]
}

// NewRWMutex returns an RWMutex that keeps its locks in client.
func NewRWMutex(client redis.UniversalClient, opts Options) *RWMutex {
	return &RWMutex{client: client, opts: opts.withDefaults()}
}

// RLock takes the named lock for reading, waiting for it until ctx ends.
func (rw *RWMutex) RLock(ctx context.Context, name string) (Unlock, error) {
	return rw.acquire(ctx, name, "read", func() {})
}

// Lock takes the named lock for writing, waiting for it until ctx ends.
// Writers of one process queue in memory, so only one of them polls Redis.
func (rw *RWMutex) Lock(ctx context.Context, name string) (Unlock, error) {
	gate := rw.writers.Join(name)
	if !gate.Enter(ctx) {
		rw.writers.Leave(gate)
		return nil, busy(ctx)
	}
	return rw.acquire(ctx, name, "write", func() { gate.Exit(); rw.writers.Leave(gate) })
}

// acquire calls leave once the caller is out of the line, whether by failing or by unlocking.
func (rw *RWMutex) acquire(ctx context.Context, name, mode string, leave func()) (Unlock, error) {
	owner := rand.Text()
	release := func(ctx context.Context) (bool, error) {
		defer leave()
		return false, rw.client.HDel(ctx, name, owner).Err()
	}

	switch err := rw.opts.await(ctx, rw.stand(name, owner, mode, true)); {
	case err == nil:
		return rw.opts.hold(ctx, rw.stand(name, owner, mode, false), release), nil
	case errors.Is(err, ErrBusy):
		_, _ = rw.opts.run(ctx, release) // Our place would hold back those behind it.
		return nil, err
	default:
		leave() // Redis is failing: let the place expire rather than time out twice.
		return nil, err
	}
}

// stand keeps the owner's place in line, and takes one first if it may join.
func (rw *RWMutex) stand(name, owner, mode string, mayJoin bool) step {
	return func(ctx context.Context) (bool, error) {
		return lineScript.Run(ctx, rw.client, []string{name}, owner, mode, rw.opts.Lease.Milliseconds(), mayJoin).Bool()
	}
}
