package lock

import (
	"context"
	"sync"
)

// A Turnstile is a lock by key, within one process. It lets one goroutine at a time through for
// each key, in order of arrival, and remembers only the keys in use. Its zero value is ready.
type Turnstile[K comparable, Note any] struct {
	mu    sync.Mutex
	gates map[K]*Gate[K, Note]
}

// A Gate is the lock of one key.
type Gate[K comparable, Note any] struct {
	Key K
	// Note is what the goroutine inside leaves for the next. It lasts while the gate has users.
	Note Note

	inside chan struct{}
	users  int // guarded by the Turnstile's mu
}

// Join returns the gate of a key. The caller may enter it any number of times, and then calls Leave.
func (t *Turnstile[K, Note]) Join(key K) *Gate[K, Note] {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.gates == nil {
		t.gates = map[K]*Gate[K, Note]{}
	}
	g := t.gates[key]
	if g == nil {
		g = &Gate[K, Note]{Key: key, inside: make(chan struct{}, 1)}
		t.gates[key] = g
	}
	g.users++
	return g
}

// Leave undoes a Join.
func (t *Turnstile[K, Note]) Leave(g *Gate[K, Note]) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if g.users--; g.users == 0 {
		delete(t.gates, g.Key)
	}
}

// Len counts the keys in use.
func (t *Turnstile[K, Note]) Len() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.gates)
}

// Enter waits for the caller's turn. It reports false if ctx ended first.
func (g *Gate[K, Note]) Enter(ctx context.Context) bool {
	select {
	case g.inside <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

// Exit lets the next goroutine in.
func (g *Gate[K, Note]) Exit() { <-g.inside }
