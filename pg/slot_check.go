package pg

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"example.com/shelflife/relay"
)

// stallLimit is how long the slot may take to confirm a position.
const stallLimit = 6 * time.Second

var errSlotChanged = errors.New("the slot, its publication or the tables have changed")

// slotState is what the slot's server says of the slot, of the publication and of its own settings.
type slotState struct {
	Logical, Synchronous, OldStandby bool
	Foreign                          bool
	Holder                           uint32 // a process id, or 0
	HolderName                       string
	Confirmed, Restart               int64 // positions in the WAL, or 0 until the slot has been made
	Edition                          string
}

// editionSQL gives a text that changes with each change to the named publication, even one that is undone.
const editionSQL = `
	SELECT coalesce(md5(string_agg(concat(p.xmin, ' ', r.xmin), ',' ORDER BY prrelid)), '')
	FROM pg_publication p LEFT JOIN pg_publication_rel r ON prpubid = p.oid WHERE pubname = %s`

var slotStateSQL = `
	SELECT current_setting('wal_level') = 'logical',
	       NOT pg_is_in_recovery() AND current_setting('synchronous_standby_names') LIKE '%*%',
	       pg_is_in_recovery() AND current_setting('server_version_num')::int < 160000,
	       slot_name IS NOT NULL AND database IS DISTINCT FROM current_database(),
	       coalesce(active_pid, 0),
	       coalesce((SELECT application_name FROM pg_stat_activity WHERE pid = active_pid), ''),
	       coalesce(confirmed_flush_lsn - '0/0', 0)::bigint, coalesce(restart_lsn - '0/0', 0)::bigint,
	       (` + fmt.Sprintf(editionSQL, "$1::text") + `)
	FROM (SELECT) AS one_row LEFT JOIN pg_replication_slots ON slot_name = $1::text`

// inspectSlot fails with a SetupError if the relay must not run.
func (f *slotFeed) inspectSlot(ctx context.Context) (slotState, error) {
	states, err := slotRows[slotState](ctx, f.host, slotStateSQL, f.slot)
	if err != nil {
		return slotState{}, err
	}
	state := states[0]
	switch {
	case state.OldStandby:
		err = &relay.SetupError{Problem: "a replica's WAL can be read only from Postgres 16 on", Cure: "upgrade, or follow the primary's slot"}
	case !state.Logical:
		err = &relay.SetupError{Problem: "wal_level is not logical", Cure: "run ALTER SYSTEM SET wal_level = logical, and restart Postgres"}
	case state.Synchronous: // A commit would wait for the relay, and the relay for that commit to show.
		err = &relay.SetupError{Problem: "synchronous_standby_names would take the relay for a standby", Cure: "list the standbys by name"}
	case state.Foreign:
		err = &relay.SetupError{Problem: "the slot " + f.slot + " belongs to another database", Cure: "give a cloned database a key prefix of its own"}
	}
	return state, err
}

// Check shows that a change would get through: the WAL has each key, and a relay that
// follows the same tables holds the slot and keeps confirming what the primary flushes.
//
// It also ends a hold that can no longer be relied on. The stream cannot tell: it is just as quiet
// after DDL, or when a table has left the publication, as when nothing is written.
func (f *slotFeed) Check(ctx context.Context) (relay.Report, error) {
	hold := f.hold.Load() // First, so that the answers below are newer than the hold.
	tables, err := surveyTables(ctx, f.host, f.tables)
	if err != nil {
		return relay.Report{}, explainRefusal(err)
	}
	state, err := f.inspectSlot(ctx)
	if state == (slotState{}) {
		return relay.Report{}, explainRefusal(err)
	}
	err = cmp.Or(err, tables.err())
	if hold != nil && (err != nil || state.Holder != hold.pid || state.Edition != hold.edition || tables.history != hold.tables.history) {
		err = cmp.Or(err, errSlotChanged)
		hold.end(err)
	}
	switch {
	case err != nil:
		return relay.Report{}, err
	case state.Holder == 0 || state.Confirmed == 0:
		return relay.Report{}, errors.New("no instance streams yet: a new slot waits for every open transaction that has written, in any database of the server")
	case state.HolderName != f.holderName: // No SetupError: that would stop the rollout that cures it.
		return relay.Report{}, fmt.Errorf("the slot is held by process %d (%q), which does not follow the same tables as this instance: finish the rollout, or stop it",
			state.Holder, state.HolderName)
	}

	flushed, err := slotRows[struct{ Position int64 }](ctx, f.primary, `SELECT (pg_current_wal_flush_lsn() - '0/0')::bigint`)
	if err != nil {
		return relay.Report{}, explainRefusal(err)
	}
	position := flushed[0].Position
	lag := &relay.Lag{Unconfirmed: max(position-state.Confirmed, 0), Retained: max(position-state.Restart, 0)}
	return relay.Report{Lag: lag}, f.checkProgress(ctx, state.Confirmed, position)
}

// A slotGoal is a position that the primary had flushed, and that the slot has yet to be seen to confirm.
type slotGoal struct {
	position int64
	since    time.Time
}

// checkProgress needs nothing of the holder but its confirmations, so it works on every instance.
func (f *slotFeed) checkProgress(ctx context.Context, confirmed, flushed int64) error {
	// The position falls when a replica that was behind is promoted.
	if confirmed >= f.goal.position || flushed < f.goal.position {
		f.goal = slotGoal{flushed, time.Now()}
		return nil
	}
	if time.Since(f.goal.since) > stallLimit {
		return fmt.Errorf("the slot is more than %s behind the primary: a long transaction, a stalled holder, a stalled WAL sender or a lagging replica holds it up", stallLimit)
	}
	// The flushed part may end inside a record, which no reader can pass until something flushes the rest.
	// Without the right to this message, the next commit or Postgres's own housekeeping does that.
	if time.Since(f.goal.since) > stallLimit/2 {
		_ = slotExec(ctx, f.primary, `SELECT pg_logical_emit_message(false, 'shelflife_heartbeat', '')`)
	}
	return nil
}
