// CDC from the replica fixes the lagging replica too: the delete waits until
// the replica has the change, so the next miss loads the new row.
//
// It leaves open stale reads for as long as the lag lasts, and the slow reader.

package pattern

import (
	"context"
	"time"

	"example.com/shelflife/internal/cache"
	"example.com/shelflife/internal/postgres"
)

const replayPoll = 5 * time.Millisecond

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

func (c cdcReplica) Invalidate(ctx context.Context, rows ...cache.Row) error {
	if err := c.awaitReplay(ctx); err != nil {
		return err
	}
	return c.cdc.Invalidate(ctx, rows...)
}

func (c cdcReplica) Purge(ctx context.Context) error {
	if err := c.awaitReplay(ctx); err != nil {
		return err
	}
	return c.cdc.Purge(ctx)
}

// awaitReplay returns once the server that misses read has all that the primary has now.
func (c cdcReplica) awaitReplay(ctx context.Context) error {
	var flushed string
	_, err := c.db.OnPrimary(ctx, func(ctx context.Context, q postgres.Querier) error {
		return q.QueryRow(ctx, `SELECT pg_current_wal_flush_lsn()::text`).Scan(&flushed)
	})
	for err == nil {
		var replayed bool
		_, err = c.db.OnReplica(ctx, func(ctx context.Context, q postgres.Querier) error {
			return q.QueryRow(ctx, `SELECT NOT pg_is_in_recovery() OR pg_last_wal_replay_lsn() >= $1::text::pg_lsn`, flushed).Scan(&replayed)
		})
		if err != nil || replayed {
			break
		}
		err = c.opts.Clock.Sleep(ctx, replayPoll)
	}
	return err
}
