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
	return rw.Reader(name).Lock(ctx)
}

// Lock takes the named lock for writing, waiting for it until ctx ends.
// Writers of one process queue in memory, so only one of them polls Redis.
func (rw *RWMutex) Lock(ctx context.Context, name string) (Unlock, error) {
	gate := rw.writers.Join(name)
	if !gate.Enter(ctx) {
		rw.writers.Leave(gate)
		return nil, busy(ctx)
	}
	leave := func() { gate.Exit(); rw.writers.Leave(gate) }
	return (&Place{rw: rw, name: name, owner: rand.Text(), mode: "write", leave: leave}).Lock(ctx)
}

// A Place is one caller's place in the line for a lock.
type Place struct {
	rw                *RWMutex
	name, owner, mode string
	// leave is called once the caller is out of the line, whether by failing or by unlocking.
	leave    func()
	firstTry *redis.Cmd
}

// Reader is RLock for a caller that sends the first try itself, together with other commands.
func (rw *RWMutex) Reader(name string) *Place {
	return &Place{rw: rw, name: name, owner: rand.Text(), mode: "read", leave: func() {}}
}

// FirstTry returns a command that joins the line only if holder has the mutex. A reader that stood in line while it
// waited for the mutex would hold up a writer, behind which the mutex's holder may be waiting. Call Lock afterwards.
func (p *Place) FirstTry(ctx context.Context, mutex, holder string) redis.Cmder {
	p.firstTry = redis.NewCmd(ctx, "evalsha", lineScript.Hash(), 2, p.name, mutex, p.owner, p.mode, p.rw.opts.Lease.Milliseconds(), true, holder)
	return p.firstTry
}

// Lock waits until ctx ends for the place to hold the lock.
func (p *Place) Lock(ctx context.Context) (Unlock, error) {
	var err error
	if p.firstTry == nil || p.firstTry.Val() != int64(1) {
		err = p.rw.opts.await(ctx, p.stand(true))
	}
	switch {
	case err == nil:
		return p.rw.opts.hold(ctx, p.stand(false), p.release), nil
	case errors.Is(err, ErrBusy):
		_, _ = p.rw.opts.run(ctx, p.release) // Our place would hold back those behind it.
	default:
		p.leave() // Redis is failing: let the place expire rather than time out twice.
	}
	return nil, err
}

// stand keeps the place in line, and takes one first if it may join.
func (p *Place) stand(mayJoin bool) step {
	return func(ctx context.Context) (bool, error) {
		return lineScript.Run(ctx, p.rw.client, []string{p.name}, p.owner, p.mode, p.rw.opts.Lease.Milliseconds(), mayJoin).Bool()
	}
}

func (p *Place) release(ctx context.Context) (bool, error) {
	defer p.leave()
	return false, p.rw.client.HDel(ctx, p.name, p.owner).Err()
}
