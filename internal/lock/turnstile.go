package lock

import (
	"context"
	"sync"
)

// A turnstile lets one goroutine at a time through for each name, in order of
// arrival. It remembers only the names in use.
type turnstile struct {
	mu    sync.Mutex
	gates map[string]*gate
}

type gate struct {
	inside chan struct{}
	users  int
}

func (t *turnstile) enter(ctx context.Context, name string) (leave func(), err error) {
	g := t.join(name)
	select {
	case g.inside <- struct{}{}:
		return func() { <-g.inside; t.part(name, g) }, nil
	case <-ctx.Done():
		t.part(name, g)
		return nil, busy(ctx)
	}
}

func (t *turnstile) join(name string) *gate {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.gates == nil {
		t.gates = map[string]*gate{}
	}
	g := t.gates[name]
	if g == nil {
		g = &gate{inside: make(chan struct{}, 1)}
		t.gates[name] = g
	}
	g.users++
	return g
}

func (t *turnstile) part(name string, g *gate) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if g.users--; g.users == 0 {
		delete(t.gates, name)
	}
}
