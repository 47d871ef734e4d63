// CDC from the replica fixes the lagging replica too: the delete waits until
// the replica has the change, so the next miss loads the new row.
//
// It leaves open stale reads for as long as the lag lasts, and the slow reader.

package pattern

import "context"

func cdcReplicaPattern() Pattern {
	return Pattern{
		Name:       "cdc-replica",
		How:        "Like cdc, but the relay holds each delete back until the new row is visible on the replica.",
		LeavesOpen: "Reads are stale for as long as the replica lags, and a slow reader can cache the old row again until its TTL.",
		NeedsRelay: true,
		open: func(env Env) (Strategy, error) {
			return cdcReplica{newCDC(env), env.DB}, nil
		},
	}
}

type cdcReplica struct {
	cdc
	db Database
}

// WithoutWait is for a relay that reads the replica's own WAL, whose every change the replica has already.
func (c cdcReplica) WithoutWait() Strategy { return c.cdc }

func (c cdcReplica) Invalidate(ctx context.Context, rows ...Row) error {
	if err := awaitReplay(ctx, c.db, c.opts.Clock); err != nil {
		return err
	}
	return c.cdc.Invalidate(ctx, rows...)
}

func (c cdcReplica) Purge(ctx context.Context) error {
	if err := awaitReplay(ctx, c.db, c.opts.Clock); err != nil {
		return err
	}
	return c.cdc.Purge(ctx)
}
