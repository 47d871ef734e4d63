package cache_test

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"example.com/shelflife/internal/cache"
	"example.com/shelflife/internal/stack/stacktest"
)

// An instance is a cache with its own Redis client, as in a process of its own.
// A test steers it by wrapping its loader and its client.
type instance struct {
	*cache.Cache
	w      *world
	client redis.UniversalClient

	nextLoad atomic.Pointer[cache.Loader] // replaces the loader, once
	onRedis  atomic.Pointer[func(cmds []redis.Cmder, send func() error) error]

	mu     sync.Mutex
	events map[cache.Event]int
	trips  map[string]int // round trips that have ended, by their first command
}

// start gives up on the read/write lock at once unless told otherwise: no
// promise may rest on it, so schedules run straight through it.
func (w *world) start(opts cache.Options) *instance {
	w.Helper()
	in := &instance{w: w, client: w.DialRedis(), events: map[cache.Event]int{}, trips: map[string]int{}}
	in.client.AddHook(in)
	opts.Prefix = cmp.Or(opts.Prefix, w.ID)
	opts.RedisTimeout = cmp.Or(opts.RedisTimeout, forever)
	opts.ShortTTL = cmp.Or(opts.ShortTTL, forever)
	opts.RebuildWait = cmp.Or(opts.RebuildWait, forever)
	opts.LockWait = cmp.Or(opts.LockWait, time.Millisecond)
	opts.Observe = func(e cache.Event) {
		in.mu.Lock()
		defer in.mu.Unlock()
		in.events[cache.Event{Step: e.Step, Outcome: e.Outcome}]++
	}

	var err error
	in.Cache, err = cache.New(in.client, in.load, opts)
	w.OK(err)
	w.Cleanup(in.Close)
	return in
}

func (in *instance) load(ctx context.Context, keys []string) ([]cache.Row, error) {
	if load := in.nextLoad.Swap(nil); load != nil {
		return (*load)(ctx, keys)
	}
	return in.w.load(ctx, keys)
}

func (in *instance) tripsOf(command string) int {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.trips[command]
}

func (in *instance) count(step cache.Step, outcome cache.Outcome) int {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.events[cache.Event{Step: step, Outcome: outcome}]
}

func (in *instance) read() cache.Result {
	in.w.Helper()
	result, err := in.Read(in.w.Context(), key)
	in.w.OK(err)
	return result
}

// write returns once the write is acknowledged.
func (in *instance) write(row cache.Row) (deferred bool) {
	in.w.Helper()
	deferred, err := in.Write(in.w.Context(), row.Key, func(ctx context.Context) ([]cache.Row, error) {
		return []cache.Row{row}, in.w.store(ctx, row)
	})
	in.w.OK(err)
	return deferred
}

// A pending read runs in the background.
type pending struct {
	w      *world
	done   chan struct{}
	result cache.Result
	err    error
}

func (in *instance) begin(read func() (cache.Result, error)) *pending {
	p := &pending{w: in.w, done: make(chan struct{})}
	go func() {
		defer close(p.done)
		p.result, p.err = read()
	}()
	return p
}

// beginRead returns once the read has missed and is waiting for a load.
func (in *instance) beginRead(ctx context.Context) *pending {
	waiter := &watchedContext{Context: ctx, waiting: make(chan struct{})}
	p := in.begin(func() (cache.Result, error) { return in.Read(waiter, key) })
	select {
	case <-waiter.waiting:
	case <-p.done:
	}
	return p
}

// beginBatch reads key as a batch of one, which takes no locks.
func (in *instance) beginBatch() *pending {
	return in.begin(func() (cache.Result, error) {
		results, err := in.ReadMany(in.w.Context(), []string{key})
		if err != nil {
			return cache.Result{}, err
		}
		return results[0], nil
	})
}

func (p *pending) wait() cache.Result {
	p.w.Helper()
	<-p.done
	p.w.OK(p.err)
	return p.result
}

// A watchedContext tells when its owner first blocks on it.
type watchedContext struct {
	context.Context
	once    sync.Once
	waiting chan struct{}
}

func (c *watchedContext) Done() <-chan struct{} {
	c.once.Do(func() { close(c.waiting) })
	return c.Context.Done()
}

// A gate holds one goroutine at one point until the test opens it.
type gate struct {
	w       *world
	arrived atomic.Bool
	opened  chan struct{}
	open    func()
}

func (w *world) gate() *gate {
	g := &gate{w: w, opened: make(chan struct{})}
	g.open = sync.OnceFunc(func() { close(g.opened) })
	w.Cleanup(g.open)
	return g
}

func (g *gate) pass() {
	g.arrived.Store(true)
	<-g.opened
}

func (g *gate) awaitArrival() {
	g.w.Helper()
	stacktest.Eventually(g.w.T, "arrival at the gate", g.arrived.Load)
}

func (in *instance) replaceLoad(load cache.Loader) { in.nextLoad.Store(&load) }

// holdBeforeLoad holds the next reader with its ticket, before it sees the database.
func (in *instance) holdBeforeLoad() *gate {
	g := in.w.gate()
	in.replaceLoad(func(ctx context.Context, keys []string) ([]cache.Row, error) {
		g.pass()
		return in.w.load(ctx, keys)
	})
	return g
}

// holdAfterLoad holds the next reader with its row, before the fill.
func (in *instance) holdAfterLoad() *gate {
	g := in.w.gate()
	in.replaceLoad(func(ctx context.Context, keys []string) ([]cache.Row, error) {
		defer g.pass()
		return in.w.load(ctx, keys)
	})
	return g
}

// intercept stands between the instance and Redis. Nil steps aside.
func (in *instance) intercept(around func(cmds []redis.Cmder, send func() error) error) {
	in.onRedis.Store(&around)
}

// holdReply holds the next round trip that starts with this command, after Redis has run it.
func (in *instance) holdReply(command string) *gate {
	g := in.w.gate()
	var taken atomic.Bool
	in.intercept(func(cmds []redis.Cmder, send func() error) error {
		if cmds[0].Name() == command && !taken.Swap(true) {
			defer g.pass()
		}
		return send()
	})
	return g
}

func (in *instance) send(cmds []redis.Cmder, send func() error) error {
	defer func() {
		in.mu.Lock()
		defer in.mu.Unlock()
		in.trips[cmds[0].Name()]++
	}()
	if around := in.onRedis.Load(); around != nil && *around != nil {
		return (*around)(cmds, send)
	}
	return send()
}

func (in *instance) DialHook(next redis.DialHook) redis.DialHook { return next }

func (in *instance) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		return in.send([]redis.Cmder{cmd}, func() error { return next(ctx, cmd) })
	}
}

func (in *instance) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) error {
		return in.send(cmds, func() error { return next(ctx, cmds) })
	}
}
