package cache

import (
	"context"
	"time"
)

// firstReleaseNearTTL is for how long the catalog's first release serves a copy, by default.
const firstReleaseNearTTL = 10 * time.Millisecond

// Write runs commit and invalidates the rows that it returns. Once Write has
// returned, no read on any instance gives anything older. The error is commit's.
//
// The key only names the write lock. Pass the row that is most contended, or
// "" for none, as when the database has yet to choose the key.
//
// If Redis could not be reached, the commit stands and deferred is true: reads
// on other instances may be stale until a retry in the background gets through.
func (c *Cache) Write(ctx context.Context, key string, commit Commit) (deferred bool, err error) {
	unlock := c.lockForWrite(ctx, key)
	defer unlock()

	rows, err := c.commit(ctx, commit)
	if len(rows) == 0 {
		return false, err
	}

	// The commit has happened, so a client that hangs up must not stop this.
	if owed := c.insist(context.WithoutCancel(ctx), rows); owed != nil {
		c.owe(owed)
		deferred = true
	}

	// Another instance may have taken its near copy, or polled the journal, just
	// before this, and nothing tells it. Outwait that.
	outwaited := time.Now().Add(c.writeWait())
	unlock()
	c.sleepUntil(ctx, outwaited)
	return deferred, err
}

func (c *core) commit(ctx context.Context, commit Commit) ([]Row, error) {
	ctx, end := c.opts.Trace(ctx, StepCommit)
	defer end()
	return commit(ctx)
}

func (c *core) writeWait() time.Duration {
	if c.opts.Upgrading() {
		return max(c.opts.WriteWait, firstReleaseNearTTL)
	}
	return c.opts.WriteWait
}

func (c *core) sleepUntil(ctx context.Context, then time.Time) {
	_, end := c.opts.Trace(ctx, StepWait)
	defer end()
	time.Sleep(time.Until(then))
}

// OutwaitCopies returns once no instance serves a near copy that an earlier Invalidate or Purge has ended.
func (c *Cache) OutwaitCopies(ctx context.Context) {
	c.sleepUntil(ctx, time.Now().Add(c.writeWait()))
}
