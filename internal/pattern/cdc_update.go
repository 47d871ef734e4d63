// CDC with updates spares the miss after a write: the relay reads the new row
// from the primary, and stores it.
//
// It leaves open the stale reads until the relay acts. It only hides a lagging
// replica: any reader that does miss stores its old row over the new one.

package pattern

import "context"

func cdcUpdatePattern() Pattern {
	return Pattern{
		Name:       "cdc-update",
		How:        "Like cdc, but the relay reads the row from the primary and stores it, rather than delete the key.",
		LeavesOpen: "Reads are stale until the relay acts, and a slow reader or a lagging replica can overwrite the new row until its TTL.",
		NeedsRelay: true,
		open:       func(env Env) (Strategy, error) { return cdcUpdate{newCDC(env), env.Loader(env.DB.OnPrimary)}, nil },
	}
}

type cdcUpdate struct {
	cdc
	primary Loader
}

func (c cdcUpdate) Invalidate(ctx context.Context, changed ...Row) error {
	keys := make([]string, len(changed))
	for i, row := range changed {
		keys[i] = row.Key
	}
	latest, err := c.primary(ctx, keys) // A deleted row comes without data.
	if err != nil {
		return err
	}
	return c.overwrite(ctx, latest, c.opts.TTL)
}
