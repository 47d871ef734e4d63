package cdc

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"example.com/shelflife/internal/postgres"
)

const (
	// holderTimeout is how long a frozen holder keeps the slot from the others.
	holderTimeout = 3 * time.Second
	// transactionPatience bounds each wait for someone else's transaction. The
	// slot holds WAL meanwhile, and a temporary one has no other bound.
	transactionPatience = 30 * time.Second
)

var (
	errTaken    = errors.New("another instance holds the slot")
	errSlotGone = errors.New("the slot or its publication has changed")
)

// applicationName is the relay's name in pg_stat_replication.
const applicationName = "shelflife_relay"

// A setupError needs an operator, rather than another try. It says what to change.
type setupError string

func (e setupError) Error() string { return string(e) }

// slotState is what the primary says of the slot and of its own settings.
type slotState struct {
	Logical, Synchronous, Bounded, Published bool
	Exists, Foreign, Lost                    bool
	Holder                                   uint32 // a process id, or 0
}

// inspectSlot fails with a setupError if the relay must not run.
func (r *Relay) inspectSlot(ctx context.Context) (slotState, error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	rows, _ := r.db.Control.Query(ctx, `
		SELECT current_setting('wal_level') = 'logical',
		       current_setting('synchronous_standby_names') ~* ('\*|\m' || $3 || '\M'),
		       current_setting('max_slot_wal_keep_size') <> '-1',
		       EXISTS (SELECT FROM pg_publication p JOIN pg_publication_rel r ON r.prpubid = p.oid
		               WHERE p.pubname = $1 AND r.prrelid = $2::text::regclass),
		       slot_name IS NOT NULL,
		       (database <> current_database()) IS TRUE,
		       (wal_status = 'lost') IS TRUE,
		       coalesce(active_pid, 0)
		FROM (SELECT) AS one_row LEFT JOIN pg_replication_slots ON slot_name = $1`,
		r.opts.Slot, pgx.Identifier{r.opts.Table}.Sanitize(), applicationName)
	slot, err := pgx.CollectOneRow(rows, pgx.RowToStructByPos[slotState])
	switch {
	case err != nil:
	case !slot.Logical:
		err = setupError("wal_level is not logical")
	case slot.Synchronous: // A commit would wait for the relay, and the relay for that commit to show.
		err = setupError("synchronous_standby_names would take the relay for a standby: list the standbys by name")
	case slot.Foreign:
		err = setupError("the slot belongs to another database: give a cloned database its own CACHE_PREFIX")
	}
	return slot, err
}

// watchSlot returns once holder can no longer rely on the slot. The stream
// cannot tell: it is just as quiet when the primary is frozen, or the table has
// left the publication, as when nothing is written.
func (r *Relay) watchSlot(ctx context.Context, holder uint32) error {
	for sleep(ctx, time.Second) {
		if slot, err := r.inspectSlot(ctx); err != nil {
			return err
		} else if slot.Holder != holder || !slot.Published {
			return errSlotGone
		}
	}
	return ctx.Err()
}

// takeSlot returns a connection that is streaming from the slot, and whether
// the slot is new. It fails with errTaken if another instance wins.
func (r *Relay) takeSlot(ctx context.Context) (conn *pgconn.PgConn, created bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, transactionPatience+queryTimeout)
	defer cancel()
	slot, err := r.inspectSlot(ctx)
	if err != nil {
		return nil, false, err
	}
	if slot.Holder != 0 {
		return nil, false, errTaken
	}
	if r.State() == Standby { // No longer: a new slot can take as long as the oldest open transaction.
		r.state.Store(new(Connecting))
	}

	config := r.db.Control.Config().ConnConfig.Config
	config.RuntimeParams["replication"] = "database"
	config.RuntimeParams["application_name"] = applicationName
	config.RuntimeParams["wal_sender_timeout"] = fmt.Sprint(holderTimeout.Milliseconds())
	config.RuntimeParams["lock_timeout"] = fmt.Sprint(transactionPatience.Milliseconds())
	if conn, err = pgconn.ConnectConfig(ctx, &config); err != nil {
		return nil, false, err
	}

	if created = !slot.Exists || slot.Lost || !slot.Published || !slot.Bounded; created {
		err = r.createSlot(ctx, conn, slot)
	}
	if err == nil {
		err = pglogrepl.StartReplication(ctx, conn, r.opts.Slot, 0, pglogrepl.StartReplicationOptions{
			PluginArgs: []string{"proto_version '1'", "publication_names '" + r.opts.Slot + "'"},
		})
	}
	if err == nil {
		return conn, created, nil
	}
	_ = conn.Close(ctx)
	switch postgres.Code(err) {
	case pgerrcode.ObjectInUse, pgerrcode.DuplicateObject, pgerrcode.UniqueViolation:
		err = errTaken
	}
	return nil, false, err
}

// createSlot replaces whatever is there. An abandoned permanent slot would
// fill the disk, so it is temporary unless the server bounds what slots keep.
func (r *Relay) createSlot(ctx context.Context, conn *pgconn.PgConn, old slotState) error {
	if old.Exists {
		if err := dropSlot(ctx, r.db, r.opts.Slot); err != nil {
			return err
		}
	}
	// No column list: with one, REPLICA IDENTITY FULL would make every UPDATE fail.
	if name := (pgx.Identifier{r.opts.Slot}).Sanitize(); !old.Published {
		_, err := r.db.Control.Exec(ctx, "DROP PUBLICATION IF EXISTS "+name+
			"; CREATE PUBLICATION "+name+" FOR TABLE "+pgx.Identifier{r.opts.Table}.Sanitize())
		if err != nil {
			return err
		}
	}
	// On record first, in case we die between creating the slot and purging.
	if err := r.recordOwed(ctx, NewSlot); err != nil {
		return err
	}
	_, err := pglogrepl.CreateReplicationSlot(ctx, conn, r.opts.Slot, "pgoutput", pglogrepl.CreateReplicationSlotOptions{
		Temporary: !old.Bounded, SnapshotAction: "NOEXPORT_SNAPSHOT",
	})
	return err
}

func dropSlot(ctx context.Context, db *postgres.DB, slot string) error {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	_, err := db.Control.Exec(ctx, `
		SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots
		WHERE slot_name = $1 AND database = current_database()`, slot)
	return err
}

// Remove drops the slot and its publication, so that the primary keeps no WAL
// for them. Any relay that still runs creates them again.
func Remove(ctx context.Context, db *postgres.DB, slot string) error {
	if err := dropSlot(ctx, db, slot); postgres.Code(err) == pgerrcode.ObjectInUse {
		return fmt.Errorf("slot %s is in use: restart every instance with RELAY=false first", slot)
	} else if err != nil {
		return err
	}
	_, err := db.Control.Exec(ctx, "DROP PUBLICATION IF EXISTS "+pgx.Identifier{slot}.Sanitize())
	return err
}

// Lag is how far the slot trails the primary, in bytes of WAL.
type Lag struct {
	Unconfirmed int64 // not yet carried to the cache
	Retained    int64 // kept on the primary's disk for the slot
}

// Lag measures the slot, whoever holds it. It fails if there is none.
func (r *Relay) Lag(ctx context.Context) (lag Lag, err error) {
	err = r.db.Control.QueryRow(ctx, `
		SELECT (pg_current_wal_flush_lsn() - confirmed_flush_lsn)::bigint,
		       (pg_current_wal_flush_lsn() - restart_lsn)::bigint
		FROM pg_replication_slots WHERE slot_name = $1`, r.opts.Slot).Scan(&lag.Unconfirmed, &lag.Retained)
	return lag, err
}
