package cache

import (
	"context"
	"sync"
	"time"
)

const (
	backlogLimit  = 10_000 // keys; past that, a purge is owed instead
	retryInterval = 100 * time.Millisecond
	lastTry       = 2 * time.Second
)

// backlog holds the invalidations that did not reach Redis.
type backlog struct {
	mu         sync.Mutex
	versions   map[string]int64
	overflowed bool
}

func (b *backlog) add(rows []Row) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.versions == nil {
		b.versions = map[string]int64{}
	}
	for _, row := range rows {
		b.versions[row.Key] = max(b.versions[row.Key], row.Version)
	}
	if len(b.versions) > backlogLimit {
		b.versions, b.overflowed = nil, true
	}
}

func (b *backlog) overflow() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.overflowed = true
}

func (b *backlog) take() (rows []Row, overflowed bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for key, version := range b.versions {
		rows = append(rows, Row{Key: key, Version: version})
	}
	overflowed = b.overflowed
	b.versions, b.overflowed = nil, false
	return rows, overflowed
}

func (c *Cache) retryUntil(ctx context.Context) {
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

func (c *Cache) retry(ctx context.Context) {
	switch rows, overflowed := c.backlog.take(); {
	case overflowed: // A purge that starts now covers the rows too.
		if c.Purge(ctx) != nil {
			c.backlog.overflow()
		}
	case len(rows) > 0:
		err := c.invalidate(ctx, rows)
		c.reportErr(StepRetry, err)
		if err != nil {
			c.backlog.add(rows)
		}
	}
}
