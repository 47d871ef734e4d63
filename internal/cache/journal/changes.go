package journal

import (
	"sync"
	"sync/atomic"
)

// Stamp orders a copy among the changes that this instance has heard of.
type Stamp uint64

// slots is enough that, at 2,000 writes a second, a copy lives two minutes
// before a neighbour's change voids it.
const slots = 1 << 18

// changes remembers when each mark last changed, in fixed memory. Copies are
// never removed on a change: each is checked against this when it is read.
type changes struct {
	mu      sync.Mutex // orders the writers
	clock   atomic.Uint64
	dropped atomic.Uint64
	changed [slots]atomic.Uint64
}

// Stamp is for a copy whose lookup has yet to be sent.
func (c *changes) Stamp() Stamp { return Stamp(c.clock.Load()) }

// Void ends the copies that depend on these marks.
func (c *changes) Void(marks []Mark) {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := c.clock.Add(1)
	for _, mark := range marks {
		c.changed[mark%slots].Store(now)
	}
}

// VoidAll ends every copy.
func (c *changes) VoidAll() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.dropped.Store(c.clock.Add(1))
}

func (c *changes) unchanged(since Stamp, marks []Mark) bool {
	for _, mark := range marks {
		if Stamp(c.changed[mark%slots].Load()) > since {
			return false
		}
	}
	return Stamp(c.dropped.Load()) <= since
}
