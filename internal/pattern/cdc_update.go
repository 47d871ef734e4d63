// CDC with updates fixes the lagging replica another way: the relay stores the
// new row, so nobody misses. There is one relay, so a key's stores are in order.
//
// It leaves open the stale reads until the relay acts, and a slow reader that
// stores its old row over the new one.

package pattern

import (
	"context"

	"example.com/shelflife/internal/cache"
)

func cdcUpdatePattern() Pattern {
	return Pattern{
		Name:       "cdc-update",
		How:        "Like cdc, but the relay stores the new row rather than delete the key.",
		LeavesOpen: "Reads are stale until the relay acts, and a slow reader can overwrite the new row until its TTL.",
		NeedsRelay: true,
		open: func(env Env) (Strategy, error) {
			plain := newCDC(env)
			primary := plain.entries
			primary.loader = env.Loader(env.DB.OnPrimary)
			return cdcUpdate{plain, primary}, nil
		},
	}
}

type cdcUpdate struct {
	cdc
	primary entries
}

// Invalidate reads the rows from the primary, since the log leaves out large values that did not change.
func (c cdcUpdate) Invalidate(ctx context.Context, rows ...cache.Row) error {
	keys := make([]string, len(rows))
	for i, row := range rows {
		keys[i] = row.Key
	}
	results, err := c.primary.load(ctx, keys)
	if err != nil {
		return err
	}
	latest := make([]cache.Row, len(results))
	for i, result := range results {
		latest[i] = result.Row
	}
	return c.apply(ctx, latest, c.overwrite)
}
