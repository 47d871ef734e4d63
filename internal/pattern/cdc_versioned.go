// CDC with versions is the articles' last advice. The WAL fixes the lost
// invalidation, and the tombstone the slow reader and the lagging replica.
//
// It leaves open the stale reads until the relay acts, the stale answer of a
// lagging replica, and a tombstone that expires or is evicted too soon.

package pattern

import "context"

func cdcVersionedPattern() Pattern {
	return Pattern{
		Name:       "cdc-versioned",
		How:        "Readers store as under versioned. The writer only commits, and the relay leaves the tombstone.",
		LeavesOpen: "Reads are stale until the relay acts and while the replica lags, and an evicted tombstone leaves an old row cached until its TTL.",
		NeedsRelay: true,
		open: func(env Env) (Strategy, error) {
			return cdcVersioned{versioned{newEntries(env)}, newCDC(env)}, nil
		},
	}
}

type cdcVersioned struct {
	versioned
	plain cdc
}

func (c cdcVersioned) Write(ctx context.Context, key string, commit Commit) error {
	return c.plain.Write(ctx, key, commit)
}

func (c cdcVersioned) Invalidate(ctx context.Context, rows ...Row) error {
	return c.leaveTombstones(ctx, rows)
}

func (c cdcVersioned) Purge(ctx context.Context) error { return c.plain.Purge(ctx) }
