// Package flight lets concurrent callers share one call, but only a call that
// started after they arrived.
//
// x/sync/singleflight lets a caller join a call that is already running, which
// breaks read-after-write:
//
//	reader 1   starts a load, which sees v1
//	writer     commits v2 and is acknowledged
//	reader 2   joins that load, and gets v1
//
// Here reader 2 waits for the next call, which it shares with everyone else
// who came too late for the running one.
package flight

import (
	"context"
	"fmt"
	"runtime/debug"
	"sync"
	"sync/atomic"
)

// Group runs one call at a time for each key. The zero value is ready to use.
type Group[T any] struct {
	mu sync.Mutex
	// next has an entry for each key with a running call: the call that
	// follows it, or nil while nobody waits.
	next map[string]*call[T]
}

type call[T any] struct {
	run   func() (T, error)
	done  chan struct{}
	value T
	err   error

	callers atomic.Int64 // who still wait for it
}

// Do returns the result of a call of fn that began after Do did. It reports
// shared if that call was another caller's.
//
// The end of ctx frees this caller but does not stop fn, which others may be
// waiting for, so fn must bound its own time. A call whose callers have all
// left before its turn is not made. A panic in fn becomes an error.
func (g *Group[T]) Do(ctx context.Context, key string, fn func(context.Context) (T, error)) (value T, shared bool, err error) {
	c, shared := g.board(key, func() (T, error) { return fn(context.WithoutCancel(ctx)) })
	select {
	case <-c.done:
		return c.value, shared, c.err
	case <-ctx.Done():
		c.callers.Add(-1)
		return value, shared, ctx.Err()
	}
}

func (g *Group[T]) board(key string, run func() (T, error)) (c *call[T], shared bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	c, running := g.next[key]
	if c != nil {
		c.callers.Add(1)
		return c, true
	}
	c = &call[T]{run: run, done: make(chan struct{})}
	c.callers.Add(1)
	if running {
		g.next[key] = c
		return c, false
	}
	if g.next == nil {
		g.next = map[string]*call[T]{}
	}
	g.next[key] = nil
	go func() {
		for c := c; c != nil; c = g.takeNext(key) {
			c.execute()
		}
	}()
	return c, false
}

// takeNext closes the waiting call to newcomers and returns it, or nil if there is none.
func (g *Group[T]) takeNext(key string) *call[T] {
	g.mu.Lock()
	defer g.mu.Unlock()
	c := g.next[key]
	if c == nil || c.callers.Load() == 0 {
		delete(g.next, key)
		return nil
	}
	g.next[key] = nil
	return c
}

func (c *call[T]) execute() {
	defer close(c.done)
	defer func() {
		if p := recover(); p != nil {
			c.err = fmt.Errorf("panic in a shared call: %v\n%s", p, debug.Stack())
		}
	}()
	c.value, c.err = c.run()
}
