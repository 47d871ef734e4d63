package pg

import "context"

// A position is a point in a server's write-ahead log. Positions compare only
// within one history: the same system, on the same timeline.
type position struct {
	System   int64
	Timeline int64
	LSN      int64
}

func (p position) sameHistory(other position) bool {
	return p.System == other.System && p.Timeline == other.Timeline
}

func (p position) reached(target position) bool {
	return p.sameHistory(target) && p.LSN >= target.LSN
}

// shortOf says why a replica at p cannot serve a read of target, or is nil.
func (p position) shortOf(target position) error {
	switch {
	case p.reached(target):
		return nil
	case p.sameHistory(target):
		return ReplicaBehind
	default:
		return ReplicaDiverged
	}
}

// With synchronous_commit off, a commit is acknowledged before it is flushed, and only the insert
// position covers it. A WAL file's name starts with the timeline, in hexadecimal.
const flushedSQL = `
	SELECT (pg_control_system()).system_identifier,
	       ('x' || left(pg_walfile_name(lsn), 8))::bit(32)::bigint,
	       (lsn - '0/0')::bigint
	FROM coalesce(CASE WHEN current_setting('synchronous_commit') = 'off' THEN pg_current_wal_insert_lsn() END,
	              pg_current_wal_flush_lsn()) AS lsn`

// A promoted replica keeps its last replay position for ever, so it reports
// timeline 0, which matches nothing. The control file may trail a change of
// timeline, which errs toward the primary; unlike pg_stat_wal_receiver, any role may read it.
const replayedSQL = `
	SELECT (pg_control_system()).system_identifier,
	       CASE WHEN pg_is_in_recovery()
	            THEN greatest((pg_control_checkpoint()).timeline_id, (pg_control_recovery()).min_recovery_end_timeline)
	            ELSE 0 END,
	       coalesce(pg_last_wal_replay_lsn() - '0/0', 0)::bigint`

// flushed returns a position of the primary that covers every commit
// acknowledged before the call. Concurrent callers share one query.
func (s *servers) flushed(ctx context.Context) (position, error) {
	at, _, err := s.flushes.Do(ctx, "", func(ctx context.Context) (p position, err error) {
		ctx, cancel := context.WithTimeout(ctx, defaultTimeout)
		defer cancel()
		err = s.gauge.QueryRow(ctx, flushedSQL).Scan(&p.System, &p.Timeline, &p.LSN)
		return p, err
	})
	return at, err
}

// An era is what a load must know of the era that its hub is in.
type era struct {
	nonce uint64
	// history is the primary's, with no LSN. It is zero if the replica cannot be used.
	history position
}

// enter notes the era of a poll. Within one, the primary's history does not change.
func (s *servers) enter(ctx context.Context, nonce uint64) {
	if known := s.era.Load(); known != nil && known.nonce == nonce {
		return
	}
	entered := &era{nonce: nonce}
	if s.hasPositions {
		err := s.polls.QueryRow(ctx, flushedSQL+` WHERE shelflife_current_era() = $1`, int64(nonce)).
			Scan(&entered.history.System, &entered.history.Timeline, nil)
		if err != nil {
			s.era.CompareAndSwap(nil, &era{}) // The next poll tries again.
			return
		}
	}
	s.era.Store(entered)
}
