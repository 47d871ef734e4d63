package pg

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"time"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pglogrepl"

	"example.com/shelflife/relay"
)

// stallLimit is how long the slot may take to confirm a position. It outlasts the relay's patience with Redis.
const stallLimit = 6 * time.Second

var errSlotChanged = errors.New("the slot, its publication or the tables have changed")

// Check shows that a change would get through: the log has each key, the publication
// passes on each row, and whoever holds the slot keeps confirming what the primary flushes.
//
// It also ends a hold that can no longer be relied on. The stream cannot tell: it is just as
// quiet when the primary is frozen, or a table has left the publication, as when nothing is written.
func (f *slotFeed) Check(ctx context.Context) (relay.Report, error) {
	hold := f.hold.Load() // First, so that the answers below are newer than the hold.
	report := relay.Report{Histories: map[relay.Cause]string{}}
	tables, err := f.survey(ctx)
	var state slotState
	var logErr error
	var log logPosition
	if err == nil {
		log, logErr = f.logPosition(ctx)
		report.Histories = map[relay.Cause]string{relay.SchemaChange: tables.history, relay.NewTimeline: log.History}
		state, err = f.inspectSlot(ctx)
	}
	if hold != nil && (err != nil || state.Holder != hold.pid || state.Edition != hold.edition ||
		!state.publishes(tables) || !reflect.DeepEqual(tables.routes, hold.routes)) {
		hold.end(cmp.Or(err, errSlotChanged))
	}
	if err = cmp.Or(err, logErr); err != nil {
		return report, explainRefusal(err)
	}

	if state.Confirmed > 0 && state.Restart > 0 {
		report.Lag = &relay.Lag{Unconfirmed: max(log.Flushed-state.Confirmed, 0), Retained: max(log.Flushed-state.Restart, 0)}
	}
	if hold == nil && state.Holder != 0 {
		report.Watched, err = f.checkHolder(ctx, state, tables)
	}
	return report, cmp.Or(tables.err(), err, f.prove(ctx, state, log.Flushed))
}

// checkHolder reports whether another holder watches the histories, and fails if it misses changes that we need.
func (f *slotFeed) checkHolder(ctx context.Context, state slotState, tables survey) (watched bool, err error) {
	note, err := f.Recall(ctx, holderNote)
	if err != nil {
		return false, explainRefusal(err)
	}
	// The first release leaves no note, and does not watch the tables.
	planHash, watched := strings.CutPrefix(note, fmt.Sprint(state.Holder, " "))
	switch {
	case !strings.HasPrefix(state.HolderName, relayName):
		err = &relay.SetupError{
			Problem: fmt.Sprintf("the slot is read by %q, which is not a relay", state.HolderName),
			Cure:    fmt.Sprintf("stop the client of process %d", state.Holder),
		}
	case watched && planHash != f.planHash: // No SetupError: that would stop the rollout that cures it.
		err = errors.New("the instance that holds the slot follows other tables or triggers than this one: finish the rollout")
	case state.Confirmed > 0 && !state.publishes(tables):
		err = fmt.Errorf("the publication leaves out changes: if its holder does not mend it, run DROP PUBLICATION %s", f.slot)
	}
	return watched, err
}

// A slotProof is a position that the primary had flushed, and that the slot has yet to be seen to confirm.
type slotProof struct {
	position int64
	since    time.Time
}

// prove needs nothing of the holder but its confirmations, so it holds on every instance, and for any release.
func (f *slotFeed) prove(ctx context.Context, state slotState, flushed int64) error {
	// The position falls when a replica that was behind is promoted.
	if state.Confirmed >= f.proof.position || flushed < f.proof.position {
		f.proof = slotProof{flushed, time.Now()}
		return nil
	}
	if time.Since(f.proof.since) > stallLimit {
		return fmt.Errorf("the slot is more than %s behind the primary: a long transaction, a stalled holder, a stalled WAL sender or a lagging replica holds it up", stallLimit)
	}
	// The flushed part may end inside a record, which no reader can pass until something flushes the rest.
	// Without the right to this heartbeat, the next commit or Postgres's own housekeeping does that.
	if time.Since(f.proof.since) > stallLimit/2 {
		_ = slotExec(ctx, f.pool, `SELECT pg_logical_emit_message(false, 'shelflife_heartbeat', '')`)
	}
	return nil
}

// A logPosition is how far the primary has flushed its log, and which system and timeline that log is of.
type logPosition struct {
	History string
	Flushed int64
}

// identifiedSystem spares a server that withholds the functions a new connection at every check.
type identifiedSystem struct {
	logPosition
	until time.Time
}

func (f *slotFeed) logPosition(ctx context.Context) (logPosition, error) {
	if time.Now().Before(f.identified.until) {
		return f.identified.logPosition, nil
	}
	// A WAL file's name starts with the timeline, in hexadecimal.
	positions, err := slotRows[logPosition](ctx, f.pool, `
		SELECT (pg_control_system()).system_identifier || '/' || ('x' || left(pg_walfile_name(lsn), 8))::bit(32)::bigint,
		       (lsn - '0/0')::bigint
		FROM pg_current_wal_flush_lsn() AS lsn`)
	if err == nil {
		return positions[0], nil
	} else if !sqlStateIs(err, pgerrcode.InsufficientPrivilege, pgerrcode.UndefinedFunction, pgerrcode.FeatureNotSupported) {
		return logPosition{}, err
	}

	// Hosted servers may withhold those functions, but not the replication command that gives the same answers.
	ctx, cancel := context.WithTimeout(ctx, slotQueryTimeout)
	defer cancel()
	conn, err := connectForReplication(ctx, f.pool)
	if err != nil {
		return logPosition{}, err
	}
	defer conn.Close(ctx)
	system, err := pglogrepl.IdentifySystem(ctx, conn)
	if err != nil {
		return logPosition{}, err
	}
	f.identified = identifiedSystem{logPosition{fmt.Sprint(system.SystemID, "/", system.Timeline), int64(system.XLogPos)}, time.Now().Add(2 * time.Second)}
	return f.identified.logPosition, nil
}
