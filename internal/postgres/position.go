package postgres

import "context"

// Position is a point in a server's write-ahead log. Positions compare only
// within one history: the same system, on the same timeline.
type Position struct {
	System   int64
	Timeline int64
	LSN      int64
}

func (p Position) sameHistory(other Position) bool {
	return p.System == other.System && p.Timeline == other.Timeline
}

func (p Position) reached(target Position) bool {
	return p.sameHistory(target) && p.LSN >= target.LSN
}

// A WAL file's name starts with the timeline, in hexadecimal.
const flushedSQL = `
	SELECT (pg_control_system()).system_identifier,
	       ('x' || left(pg_walfile_name(lsn), 8))::bit(32)::bigint,
	       (lsn - '0/0')::bigint
	FROM pg_current_wal_flush_lsn() AS lsn`

// A promoted replica keeps its last replay position for ever, so it reports
// timeline 0, which matches nothing. The control file may trail a change of
// timeline, which errs toward the primary; unlike pg_stat_wal_receiver, any role may read it.
const replayedSQL = `
	SELECT (pg_control_system()).system_identifier,
	       CASE WHEN pg_is_in_recovery()
	            THEN greatest((pg_control_checkpoint()).timeline_id, (pg_control_recovery()).min_recovery_end_timeline)
	            ELSE 0 END,
	       coalesce(pg_last_wal_replay_lsn() - '0/0', 0)::bigint`

func queryPosition(ctx context.Context, q Querier, sql string) (p Position, err error) {
	err = q.QueryRow(ctx, sql).Scan(&p.System, &p.Timeline, &p.LSN)
	return p, err
}

// Flushed returns a position of the primary that covers every commit
// acknowledged before the call. Concurrent callers share one query.
func (db *DB) Flushed(ctx context.Context) (Position, error) {
	position, _, err := db.samples.Do(ctx, "", func(ctx context.Context) (Position, error) {
		ctx, cancel := context.WithTimeout(ctx, readTimeout)
		defer cancel()
		return queryPosition(ctx, db.Control, flushedSQL)
	})
	return position, err
}
