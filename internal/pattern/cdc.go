// Change data capture fixes lost invalidations and raw SQL: the delete comes
// from the primary's WAL, and the relay repeats it until it succeeds.
//
// It leaves open the stale reads until the relay acts, and a slow reader or a
// lagging replica that puts the old row back afterwards.

package pattern

import "context"

func cdcPattern() Pattern {
	return Pattern{
		Name:       "cdc",
		How:        "The writer only commits. A relay follows the primary's WAL, as Debezium or Canal would, and deletes the key.",
		LeavesOpen: "Reads are stale until the relay acts, and a slow reader or a lagging replica can cache the old row again until its TTL.",
		NeedsRelay: true,
		open:       func(env Env) (Strategy, error) { return newCDC(env), nil },
	}
}

// cdc is a Sink: the relay calls Invalidate and Purge. Its writers only commit.
type cdc struct{ ttlOnly }

func newCDC(env Env) cdc { return cdc{newTTLOnly(env)} }

func (c cdc) Invalidate(ctx context.Context, rows ...Row) error { return c.delete(ctx, rows) }

func (c cdc) Purge(ctx context.Context) error { return Purge(ctx, c.redis, c.opts.Prefix) }
