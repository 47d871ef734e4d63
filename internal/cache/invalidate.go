package cache

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"example.com/shelflife/internal/cache/journal"
	"example.com/shelflife/internal/cache/link"
)

const (
	// rowsPerEntry bounds one entry of the journal, and so the journal's memory.
	rowsPerEntry = 250
	// invalidationTries outlasts the connections of a lane that Redis has closed meanwhile.
	invalidationTries = 5
)

// Invalidate drops the rows' entries after a change that did not go through
// Write. Call it once the commit is visible to the Loader. It needs each row's
// key, and its new version if known, or else 0. Near copies may be served for
// up to Options.NearTTL afterwards.
func (c *Cache) Invalidate(ctx context.Context, rows ...Row) error {
	_, err := c.invalidate(ctx, rows)
	c.reportErr(StepInvalidate, err)
	return err
}

// insist tries again before it gives up, and returns the rows that are left.
// A silent Redis gets two tries, and one that has been failing only one.
func (c *core) insist(ctx context.Context, rows []Row) (left []Row) {
	deadline := time.Now().Add(c.opts.RedisTimeout * 3 / 2)
	for try := 1; ; try++ {
		left, err := c.invalidate(ctx, rows)
		if err == nil || try == invalidationTries || try > 1 && time.Now().After(deadline) || c.link.Failing(ctx, c.entryKey(left[0].Key)) {
			c.reportErr(StepInvalidate, err)
			return left
		}
		rows = left
	}
}

// invalidate returns the rows that it could not see to. It ignores the
// breaker: other instances may be reading from Redis.
func (c *core) invalidate(ctx context.Context, rows []Row) (left []Row, err error) {
	for len(rows) > 0 && err == nil {
		page := rows[:min(len(rows), rowsPerEntry)]
		rows = rows[len(page):]
		if err = ctx.Err(); err != nil {
			return slices.Concat(page, rows), err
		}

		// The append waits for the reply. In one pipeline, a Cluster could reorder the two.
		var dropped []Row
		dropped, left, err = c.dropEntries(ctx, page)
		if appendErr := c.appendToJournal(ctx, dropped); appendErr != nil {
			left, err = page, cmp.Or(err, appendErr)
		}
	}
	return slices.Concat(left, rows), err
}

func (c *core) dropEntries(ctx context.Context, rows []Row) (dropped, left []Row, err error) {
	ctx, end := c.opts.Trace(ctx, StepInvalidate)
	defer end()
	cmds := make([]redis.Cmder, len(rows))
	for i, row := range rows {
		cmds[i] = invalidateScript.Cmd(ctx, c.entryKey(row.Key), row.Version, c.opts.ShortTTL.Milliseconds(), row.Source == unchanged)
	}
	err = c.link.Send(ctx, link.Invalidations, cmds...)
	for i, row := range rows {
		if cmds[i].Err() == nil {
			dropped = append(dropped, row)
		} else {
			left = append(left, row)
		}
	}
	return dropped, left, err
}

// appendToJournal runs whether or not this instance has a near cache: others may.
func (c *core) appendToJournal(ctx context.Context, rows []Row) error {
	if len(rows) == 0 {
		return nil
	}
	ctx, end := c.opts.Trace(ctx, StepAppend)
	defer end()
	return journal.Append(ctx, c.link, journal.Name(c.opts.Prefix), marksOf(rows))
}

func marksOf(rows []Row) []journal.Mark {
	marks := make([]journal.Mark, len(rows))
	for i, row := range rows {
		marks[i] = journal.MarkOf(row.Key)
	}
	return marks
}
