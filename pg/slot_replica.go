package pg

import (
	"context"
	"fmt"
	"sync"
	"time"
)

// publish changes the publication, and returns once the slot's server shows the change.
func (f *slotFeed) publish(ctx context.Context, hold *slotHold, sql string) error {
	if f.host == f.pool {
		return hold.conn.Exec(ctx, sql).Close()
	}
	_, err := f.pool.Exec(ctx, fmt.Sprintf("SET LOCAL lock_timeout = %d; SET LOCAL synchronous_commit = local; %s", transactionPatience.Milliseconds(), sql))
	if err != nil {
		return err
	}
	var flushed string
	err = f.pool.QueryRow(ctx, `SELECT pg_current_wal_flush_lsn()::text`).Scan(&flushed)
	for replayed := false; err == nil && !replayed; time.Sleep(gatherChanges) {
		err = f.host.QueryRow(ctx, `SELECT NOT pg_is_in_recovery() OR pg_last_wal_replay_lsn() >= $1::text::pg_lsn`, flushed).Scan(&replayed)
	}
	if err != nil {
		return fmt.Errorf("wait for the replica to have the publication: %w", err)
	}
	return nil
}

// nudgeReplica has the primary log its running transactions until stop: a replica cannot make a slot
// without that record. If the role lacks the right, the primary's next one comes within about 15 s.
func (f *slotFeed) nudgeReplica(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var nudging sync.WaitGroup
	nudging.Go(func() {
		for f.host != f.pool {
			select {
			case <-time.After(slotTick):
				_ = slotExec(ctx, f.pool, `SELECT pg_log_standby_snapshot()`)
			case <-ctx.Done():
				return
			}
		}
	})
	return func() {
		cancel()
		nudging.Wait()
	}
}
