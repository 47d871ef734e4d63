package cache

import (
	"context"
	"maps"
	"sync"
	"sync/atomic"
	"time"
)

const (
	backlogLimit  = 10_000 // keys; past that, a purge is owed instead
	retryInterval = 100 * time.Millisecond
	lastTry       = 2 * time.Second
)

// backlog holds the invalidations that did not reach Redis. Until they have,
// this instance does not read those keys from there.
type backlog struct {
	pending atomic.Bool // spares reads the lock

	mu    sync.Mutex
	debts map[string]debt
	count int // of calls to add, which tells a debt from a later one for the same key
	purge int // the count at the last overflow, or 0 if no purge is owed
}

type debt struct {
	version int64
	count   int
}

func (b *backlog) add(rows []Row) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.debts == nil {
		b.debts = map[string]debt{}
	}
	b.count++
	for _, row := range rows {
		b.debts[row.Key] = debt{max(b.debts[row.Key].version, row.Version), b.count}
	}
	if len(b.debts) > backlogLimit {
		b.debts, b.purge = nil, b.count
	}
	b.pending.Store(true)
}

// among returns the keys that are owed an invalidation.
func (b *backlog) among(keys []string) map[string]bool {
	if !b.pending.Load() {
		return nil
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	owed := map[string]bool{}
	for _, key := range keys {
		if _, ok := b.debts[key]; ok || b.purge != 0 {
			owed[key] = true
		}
	}
	return owed
}

// list returns what is owed, and the count to pass to paid.
func (b *backlog) list() (rows []Row, purge bool, count int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for key, d := range b.debts {
		rows = append(rows, Row{Key: key, Version: d.version})
	}
	return rows, b.purge != 0, b.count
}

// paid forgets what was listed at count, but for the rows that are left.
func (b *backlog) paid(count int, left []Row) {
	unpaid := map[string]bool{}
	for _, row := range left {
		unpaid[row.Key] = true
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	maps.DeleteFunc(b.debts, func(key string, d debt) bool { return d.count <= count && !unpaid[key] })
	if b.purge <= count {
		b.purge = 0
	}
	b.pending.Store(len(b.debts) > 0 || b.purge != 0)
}

// owe defers the rows' invalidation. Our own near copies need no Redis to hear of it.
func (c *core) owe(rows []Row) {
	c.backlog.add(rows)
	if c.journal != nil {
		c.journal.Void(marksOf(rows))
	}
}

func (c *core) retryUntil(ctx context.Context) {
	for {
		select {
		case <-time.After(retryInterval):
			c.retry(ctx)
		case <-ctx.Done():
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastTry)
			defer cancel()
			c.retry(ctx)
			return
		}
	}
}

func (c *core) retry(ctx context.Context) {
	switch rows, purge, count := c.backlog.list(); {
	case purge: // A purge that starts now covers the rows too.
		if c.purge(ctx) == nil {
			c.backlog.paid(count, nil)
		}
	case len(rows) > 0:
		left, err := c.invalidate(ctx, rows)
		c.backlog.paid(count, left)
		c.reportErr(StepRetry, err)
	}
}
