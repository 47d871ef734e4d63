package pattern

import (
	"context"
	"time"

	"example.com/shelflife/pg"
)

const replayPoll = 5 * time.Millisecond

// awaitReplay returns once the server that misses read has all that the primary has now.
func awaitReplay(ctx context.Context, db Database, clock Clock) error {
	var flushed string
	_, err := db.OnPrimary(ctx, func(ctx context.Context, q pg.Querier) error {
		return q.QueryRow(ctx, `SELECT pg_current_wal_flush_lsn()::text`).Scan(&flushed)
	})
	for err == nil {
		var replayed bool
		_, err = db.OnReplica(ctx, func(ctx context.Context, q pg.Querier) error {
			return q.QueryRow(ctx, `SELECT NOT pg_is_in_recovery() OR pg_last_wal_replay_lsn() >= $1::text::pg_lsn`, flushed).Scan(&replayed)
		})
		if err != nil || replayed {
			break
		}
		err = clock.Sleep(ctx, replayPoll)
	}
	return err
}
