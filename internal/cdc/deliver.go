package cdc

import (
	"context"
	"fmt"
	"time"

	"example.com/shelflife/internal/cache"
)

// deliver returns nil once the batch has reached the cache, or a purge that covers it is on record.
func (s *session) deliver(ctx context.Context, b batch) error {
	if err := s.awaitVisible(ctx, b.xids); err != nil {
		return fmt.Errorf("wait for a commit to show: %w", err)
	}

	if s.owed == "" {
		if b.purge == "" && !s.invalidate(ctx, b.rows) {
			b.purge = RedisUnreachable
		}
		if b.purge == "" {
			return nil
		}
		if err := s.recordOwed(ctx, b.purge); err != nil {
			return err
		}
		s.owed = b.purge
	}

	// A purge that stays owed is tried again at a later delivery. The pause lets
	// the relay keep up with the log while each try ends in a timeout.
	if time.Since(s.purgeFailed) < tick {
		return nil
	}
	if !s.purge(ctx, s.owed) {
		s.purgeFailed = time.Now()
		return nil
	}
	s.owed = ""
	return s.recordOwed(ctx, "")
}

// awaitVisible waits until the primary shows these commits. The log can have a
// commit first, and then:
//
//	relay    invalidates the row
//	Redis    evicts the tombstone
//	reader   loads the old row, and stores it with a ticket that nothing will cancel
//
// A transaction releases the lock on its own id only once it is visible.
func (s *session) awaitVisible(ctx context.Context, xids []uint32) error {
	ctx, cancel := context.WithTimeout(ctx, transactionPatience)
	defer cancel()
	for pause := time.Millisecond; len(xids) > 0; pause = min(2*pause, tick) {
		err := s.db.Control.QueryRow(ctx, `
			SELECT array(SELECT transactionid FROM pg_locks
			             WHERE transactionid = ANY ($1) AND mode = 'ExclusiveLock')`, xids).Scan(&xids)
		if err != nil {
			return err
		}
		if len(xids) > 0 {
			sleep(ctx, pause)
		}
	}
	return nil
}

// invalidate reports whether it got through within Options.Patience.
func (s *session) invalidate(ctx context.Context, rows []cache.Row) bool {
	for deadline := time.Now().Add(s.opts.Patience); s.sink.Invalidate(ctx, rows...) != nil; {
		if time.Now().After(deadline) || !sleep(ctx, tick) {
			return false
		}
	}
	return true
}
