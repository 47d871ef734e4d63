package cache

import (
	"context"
	"time"
)

// Write runs commit and invalidates the rows that it returns. Once Write has
// returned, no read on any instance gives anything older. The error is commit's.
//
// The key only names the write lock. Pass the row that is most contended, or
// "" for none, as when the database has yet to choose the key.
//
// If Redis could not be reached, the commit stands and deferred is true: reads
// may be stale until a retry in the background gets through.
func (c *Cache) Write(ctx context.Context, key string, commit Commit) (deferred bool, err error) {
	unlock := c.lockForWrite(ctx, key)
	defer unlock()

	rows, err := commit(ctx)
	if len(rows) == 0 {
		return false, err
	}

	// The commit has happened, so a client that hangs up must not stop this.
	if c.Invalidate(context.WithoutCancel(ctx), rows...) != nil {
		c.backlog.add(rows)
		deferred = true
	}

	// Another instance may have taken its near copy just before the
	// invalidation, and nothing tells it. Outwait that copy.
	nearCopiesExpire := time.Now().Add(c.opts.WriteWait)
	unlock()
	time.Sleep(time.Until(nearCopiesExpire))
	return deferred, err
}
