package cdc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
)

// A history names the pasts of Postgres and Redis. When either changes, that
// server may have forgotten something it had acknowledged, and no log says what.
type history struct {
	timeline     string
	redisMasters string
}

// watchHistory purges after a failover or a restore. It needs no slot, so it
// runs unless another instance is known to be doing it.
func (r *Relay) watchHistory(ctx context.Context, agreed *history) {
	for sleep(ctx, tick) {
		if r.State() == Standby {
			agreed = nil // The holder keeps the record; read it at a takeover.
		} else {
			agreed = r.checkHistory(ctx, agreed)
		}
	}
}

// checkHistory takes the history that the cache agreed with, or nil to look it
// up, and returns the one that it agrees with now.
func (r *Relay) checkHistory(ctx context.Context, agreed *history) *history {
	if agreed == nil {
		if agreed = r.readHistory(ctx); agreed == nil {
			return nil
		}
	}
	// A server that does not answer keeps its last history, as the other one's still matters.
	now := history{cmp.Or(r.timeline(ctx), agreed.timeline), cmp.Or(redisMasters(ctx, r.redis), agreed.redisMasters)}
	if now == *agreed {
		return agreed
	}
	cause := NewRedisMaster
	if agreed.timeline != "" && now.timeline != agreed.timeline {
		cause = NewTimeline
	}
	if !r.purge(ctx, cause) {
		return agreed
	}
	r.recordHistory(ctx, now)
	return &now
}

// timeline is "" if the primary does not answer.
func (r *Relay) timeline(ctx context.Context) string {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	position, err := r.db.Flushed(ctx)
	if err != nil {
		return ""
	}
	return fmt.Sprintf("%d/%d", position.System, position.Timeline)
}

func (r *Relay) readHistory(ctx context.Context) *history {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	var h history
	err := r.db.Control.QueryRow(ctx, `SELECT timeline, redis_masters FROM relay_state WHERE slot = $1`,
		r.opts.Slot).Scan(&h.timeline, &h.redisMasters)
	if err != nil && !errors.Is(err, pgx.ErrNoRows) {
		return nil
	}
	return &h
}

// recordHistory may fail: the next holder then purges once more.
func (r *Relay) recordHistory(ctx context.Context, h history) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	_, _ = r.db.Control.Exec(ctx, `
		INSERT INTO relay_state (slot, timeline, redis_masters) VALUES ($1, $2, $3)
		ON CONFLICT (slot) DO UPDATE SET timeline = excluded.timeline, redis_masters = excluded.redis_masters`,
		r.opts.Slot, h.timeline, h.redisMasters)
}
