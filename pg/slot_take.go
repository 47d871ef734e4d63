package pg

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"example.com/shelflife/relay"
)

// slotState is what the primary says of the slot, of the publication and of its own settings.
type slotState struct {
	Logical, Synchronous, Lasting bool
	OldStandby                    bool
	Exists, Foreign, Lost         bool
	Holder                        uint32 // a process id, or 0
	HolderName                    string
	Confirmed, Restart            int64 // positions in the log, or 0

	// Edition changes with each change to the publication, and is "" if there is none.
	Edition string
	// Whole says that it leaves out no kind of change, no row and no column.
	Whole, Generated bool
	Members          []uint32
}

const slotStateSQL = `
	SELECT current_setting('wal_level') = 'logical',
	       NOT pg_is_in_recovery() AND current_setting('synchronous_standby_names') ~* ('\*|\m' || $2::text || '\M'),
	       NOT pg_is_in_recovery() AND current_setting('max_slot_wal_keep_size') <> '-1',
	       pg_is_in_recovery() AND current_setting('server_version_num')::int < 160000,
	       slot_name IS NOT NULL,
	       slot_name IS NOT NULL AND database IS DISTINCT FROM current_database(),
	       (wal_status = 'lost') IS TRUE,
	       coalesce(active_pid, 0),
	       coalesce((SELECT application_name FROM pg_stat_activity WHERE pid = active_pid), $2::text),
	       coalesce(confirmed_flush_lsn - '0/0', 0)::bigint, coalesce(restart_lsn - '0/0', 0)::bigint,
	       coalesce(md5(p.xmin::text || members.edition), p.xmin::text, ''),
	       (pubinsert AND pubupdate AND pubdelete AND pubtruncate AND NOT pubviaroot AND NOT puballtables AND filtered IS NOT TRUE
	        AND NOT EXISTS (SELECT FROM pg_publication_namespace WHERE pnpubid = p.oid)) IS TRUE,
	       (to_jsonb(p) ->> 'pubgencols' = 's') IS TRUE,
	       members.oids
	FROM (SELECT) AS one_row
	LEFT JOIN pg_replication_slots ON slot_name = $1::text
	LEFT JOIN pg_publication p ON pubname = $1::text,
	LATERAL (
		SELECT array_agg(prrelid ORDER BY prrelid) AS oids, string_agg(xmin::text, ',' ORDER BY prrelid) AS edition,
		       bool_or(prqual IS NOT NULL OR prattrs IS NOT NULL) AS filtered
		FROM pg_publication_rel WHERE prpubid = p.oid) AS members`

// inspectSlot fails with a SetupError if the relay must not run.
func (f *slotFeed) inspectSlot(ctx context.Context) (slotState, error) {
	states, err := slotRows[slotState](ctx, f.host, slotStateSQL, f.slot, relayName)
	if err != nil {
		return slotState{}, err
	}
	state := states[0]
	switch {
	case state.OldStandby:
		err = &relay.SetupError{Problem: "a replica's log can be read only from Postgres 16 on", Cure: "upgrade, or follow the primary's slot"}
	case !state.Logical:
		err = &relay.SetupError{Problem: "wal_level is not logical", Cure: "run ALTER SYSTEM SET wal_level = logical, and restart Postgres"}
	case state.Synchronous: // A commit would wait for the relay, and the relay for that commit to show.
		err = &relay.SetupError{Problem: "synchronous_standby_names would take the relay for a standby", Cure: "list the standbys by name"}
	case state.Foreign:
		err = &relay.SetupError{Problem: "the slot " + f.slot + " belongs to another database", Cure: "give a cloned database a key prefix of its own"}
	}
	return state, err
}

// publishes reports whether the publication carries every change that the survey has a route for, and no others.
func (s slotState) publishes(tables survey) bool {
	return s.Whole && (s.Generated || !tables.generated) && slices.Equal(s.Members, slices.Sorted(maps.Keys(tables.routes)))
}

// A slotHold is one spell of holding the slot, and what it was begun on.
type slotHold struct {
	conn    *pgconn.PgConn
	pid     uint32
	edition string
	routes  map[uint32]route
	created bool
	end     context.CancelCauseFunc
}

// takeSlot returns a hold that is streaming. It fails with ErrStandby if another instance wins.
func (f *slotFeed) takeSlot(ctx context.Context) (*slotHold, error) {
	ctx, cancel := context.WithTimeout(ctx, transactionPatience+slotQueryTimeout)
	defer cancel()
	if state, err := f.inspectSlot(ctx); err != nil {
		return nil, err
	} else if state.Holder != 0 {
		return nil, relay.ErrStandby
	}
	conn, err := connectForReplication(ctx, f.host)
	if err != nil {
		return nil, err
	}
	hold := &slotHold{conn: conn}
	if err = f.startStreaming(ctx, hold); err == nil {
		return hold, nil
	}
	_ = conn.Close(ctx)
	if sqlStateIs(err, pgerrcode.ObjectInUse, pgerrcode.DuplicateObject, pgerrcode.UniqueViolation) {
		err = relay.ErrStandby // to the first release, which does not take the lock
	}
	return nil, err
}

func connectForReplication(ctx context.Context, pool *pgxpool.Pool) (*pgconn.PgConn, error) {
	config := pool.Config().ConnConfig.Config
	config.RuntimeParams["replication"] = "database"
	conn, err := pgconn.ConnectConfig(ctx, &config)
	if err == nil {
		if _, err = pglogrepl.IdentifySystem(ctx, conn); err == nil {
			return conn, nil
		}
		_ = conn.Close(ctx)
	}
	// A pooler that knows no such connection refuses it, or makes a plain one of it.
	if sqlStateIs(err, pgerrcode.ProtocolViolation, pgerrcode.SyntaxError) {
		err = &relay.SetupError{
			Problem: "the server at the slot's URL does not take replication connections (" + err.Error() + ")",
			Cure:    "give the relay a direct URL to Postgres, or use PgBouncer 1.23 or later",
		}
	}
	return nil, err
}

// A pooler refuses settings that come with the connection, and makes up the process id, hence this query.
// wal_sender_timeout is how long a frozen holder keeps the slot, and idle_session_timeout how long a frozen
// bidder keeps the lock. The formats give a key's columns one spelling, whatever the server's defaults.
const slotSessionSQL = `
	SET wal_sender_timeout = '3s'; SET idle_session_timeout = '10s'; SET lock_timeout = %d; SET statement_timeout = 0;
	SET client_encoding = 'UTF8'; SET DateStyle = 'ISO'; SET TimeZone = 'UTC'; SET bytea_output = 'hex';
	SELECT pg_backend_pid() WHERE pg_try_advisory_lock(hashtextextended('%s', 0))`

func (f *slotFeed) startStreaming(ctx context.Context, hold *slotHold) error {
	// The lock keeps instances that start together from replacing each other's slot.
	results, err := hold.conn.Exec(ctx, fmt.Sprintf(slotSessionSQL, transactionPatience.Milliseconds(), f.slot)).ReadAll()
	if err != nil {
		return err
	}
	locked := results[len(results)-1].Rows
	if len(locked) == 0 {
		return relay.ErrStandby
	}
	pid, err := strconv.ParseUint(string(locked[0][0]), 10, 32)
	if err != nil {
		return err
	}
	hold.pid = uint32(pid)
	// Whatever delivery needs must fail now, and not only once there is a change.
	if _, err := f.stillHidden(ctx, nil); err != nil {
		return err
	}
	if err := f.prepareSlot(ctx, hold); err != nil {
		return err
	}
	if err := f.Remember(ctx, holderNote, fmt.Sprint(hold.pid, " ", f.planHash)); err != nil {
		return err
	}
	return pglogrepl.StartReplication(ctx, hold.conn, f.slot, 0, pglogrepl.StartReplicationOptions{
		PluginArgs: []string{"proto_version '1'", "publication_names '" + f.slot + "'", "messages 'true'"},
	})
}

// prepareSlot keeps the slot if it has missed nothing, and else makes a new one.
//
// A purge alone would not make up for a publication that was wrong for a while. A transaction
// that wrote meanwhile may commit after the purge, unseen. Making a slot outwaits it.
func (f *slotFeed) prepareSlot(ctx context.Context, hold *slotHold) error {
	tables, err := f.survey(ctx)
	if err != nil {
		return err
	}
	state, err := f.inspectSlot(ctx)
	if err != nil {
		return err
	}
	if !state.Exists && state.Edition == "" && tables.err() != nil {
		return tables.err() // A relay that has run before goes on with what it can still see.
	}
	known, err := f.Recall(ctx, publicationNote)
	if err != nil {
		return err
	}
	hold.routes = tables.routes
	published := state.publishes(tables)
	hold.created = !state.Exists || state.Lost || !state.Lasting || !published || cmp.Or(known, state.Edition) != state.Edition

	if hold.created {
		if err := f.dropSlot(ctx); err != nil {
			return err
		}
	}
	if !published {
		if err := f.publish(ctx, hold, f.publicationSQL(tables)); err != nil {
			return err
		}
		if state, err = f.inspectSlot(ctx); err != nil {
			return err
		}
	}
	hold.edition = state.Edition
	if err := f.Remember(ctx, publicationNote, state.Edition); err != nil || !hold.created {
		return err
	}
	// On record first, in case we die between creating the slot and purging.
	if err := f.Remember(ctx, relay.PurgeOwed, string(relay.NewSlot)); err != nil {
		return err
	}
	// An abandoned permanent slot would fill the disk, so it is temporary unless the server bounds what slots keep.
	// On a replica it always is: there it would also keep the primary from vacuuming its catalogs.
	defer f.nudgeReplica(ctx)()
	_, err = pglogrepl.CreateReplicationSlot(ctx, hold.conn, f.slot, "pgoutput", pglogrepl.CreateReplicationSlotOptions{
		Temporary: !state.Lasting, SnapshotAction: "NOEXPORT_SNAPSHOT",
	})
	return err
}

// publicationSQL lists no columns: with a list, REPLICA IDENTITY FULL would make every UPDATE fail.
func (f *slotFeed) publicationSQL(tables survey) string {
	sql := "DROP PUBLICATION IF EXISTS " + f.slot + "; CREATE PUBLICATION " + f.slot
	var members []string
	for _, oid := range slices.Sorted(maps.Keys(tables.routes)) {
		members = append(members, "ONLY "+tables.routes[oid].sqlName)
	}
	if len(members) > 0 {
		sql += " FOR TABLE " + strings.Join(members, ", ")
	}
	if tables.generated { // For the same reason.
		sql += " WITH (publish_generated_columns = stored)"
	}
	return sql
}

func (f *slotFeed) dropSlot(ctx context.Context) error {
	return slotExec(ctx, f.host, `
		SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots
		WHERE slot_name = $1 AND database = current_database()`, f.slot)
}
