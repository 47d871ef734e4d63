package cache

import (
	"context"
	"sync"
	"time"
)

// maxRefreshes keeps entries that expire together from taking the database's connections.
const maxRefreshes = 4

// refresher keeps track of the reloads in the background.
type refresher struct {
	mu      sync.Mutex
	keys    map[string]bool // being refreshed, or tried a moment ago
	running int
	closed  bool
	done    sync.WaitGroup
}

// start runs reload, unless it was started for this key within the pause or too many are running.
func (r *refresher) start(key string, pause time.Duration, reload func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed || r.keys[key] || r.running == maxRefreshes {
		return
	}
	if r.keys == nil {
		r.keys = map[string]bool{}
	}
	r.keys[key] = true
	r.running++
	r.done.Go(func() {
		reload()
		r.mu.Lock()
		defer r.mu.Unlock()
		r.running--
		time.AfterFunc(pause, func() {
			r.mu.Lock()
			defer r.mu.Unlock()
			delete(r.keys, key)
		})
	})
}

func (r *refresher) close() {
	r.mu.Lock()
	r.closed = true
	r.mu.Unlock()
	r.done.Wait()
}

// window is the last part of an entry's life, in which a read has it refreshed.
func (c *Cache) window() time.Duration { return c.kind.TTL / 10 }

func (c *Cache) due(e entry) bool {
	return c.opts.RefreshAhead && e.answered() && e.Found() && e.life >= 0 && e.life <= c.window()
}

// untilNextLook is how long a hit's near copy may last: never past its entry,
// and only until a reader should come back to have that refreshed.
func (c *Cache) untilNextLook(hit entry) time.Duration {
	switch {
	case hit.life < 0: // It expired between the two commands, or someone took its TTL away.
		return c.opts.NearTTL
	case !c.opts.RefreshAhead || !hit.Found():
		return hit.life
	case c.due(hit):
		return hit.life / 4
	default:
		return hit.life - c.window()
	}
}

func (c *Cache) refreshIfDue(e entry) {
	if c.due(e) {
		c.refresher.start(e.Key, e.life/4, func() { c.refresh(c.life, e.Key) })
	}
}

// refresh is a miss in all but that the old data stays meanwhile: a fresh load
// under a ticket, never a longer TTL. Of all instances, one gets the mutex.
func (c *Cache) refresh(ctx context.Context, key string) {
	unlock, err := c.mutex.LockUnless(ctx, c.mutexKey(key), func() bool { return true })
	if err != nil {
		return
	}
	defer unlock()
	keys := []string{key}
	if found, _ := c.lookup(ctx, keys); !c.due(found[0]) {
		return
	}

	ctx, end := c.opts.Trace(ctx, StepRefresh)
	defer end()
	// As a flight, so that a panic in the loader does not end the process.
	_, _, err = c.flights.Do(context.WithoutCancel(ctx), noFormat+key, func(context.Context) ([]Result, error) {
		claim := c.begin(ctx, keys, noFormat)
		if claim.refresh = true; claim.err != nil {
			return nil, claim.err
		}
		return c.refill(ctx, claim)
	})
	c.reportErr(StepRefresh, err)
}
