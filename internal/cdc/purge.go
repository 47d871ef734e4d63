package cdc

import "context"

// Cause says why the relay purged the cache.
type Cause string

// The causes.
const (
	Truncate         Cause = "truncate"
	LargeTransaction Cause = "large_transaction"
	NewSlot          Cause = "new_slot" // changes from before it are unknown
	RedisUnreachable Cause = "redis_unreachable"
	NewTimeline      Cause = "new_timeline"     // Postgres may have lost commits that are cached
	NewRedisMaster   Cause = "new_redis_master" // Redis may have lost invalidations
)

// purge reports whether it finished.
func (r *Relay) purge(ctx context.Context, cause Cause) bool {
	if r.sink.Purge(ctx) != nil {
		return false
	}
	r.opts.Logger.Info("relay purged the cache", "cause", cause)
	r.opts.OnPurge(cause)
	return true
}

// recordOwed leaves word for the next holder that a purge is owed, or with "", that none is.
func (r *Relay) recordOwed(ctx context.Context, cause Cause) error {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	_, err := r.db.Control.Exec(ctx, `
		INSERT INTO relay_state (slot, purge_owed) VALUES ($1, $2)
		ON CONFLICT (slot) DO UPDATE SET purge_owed = excluded.purge_owed`, r.opts.Slot, cause)
	return err
}

func (r *Relay) readOwed(ctx context.Context) (cause Cause, err error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	err = r.db.Control.QueryRow(ctx, `
		SELECT coalesce((SELECT purge_owed FROM relay_state WHERE slot = $1), $2)`, r.opts.Slot, NewSlot).Scan(&cause)
	return cause, err
}
