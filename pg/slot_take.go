package pg

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgconn"

	"example.com/shelflife/internal/wait"
	"example.com/shelflife/relay"
)

// A slotHold is one spell of holding the slot, and what it was begun on.
type slotHold struct {
	conn    *pgconn.PgConn
	pid     uint32
	edition string // of the publication
	tables  survey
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
	conn, err := f.connectForReplication(ctx)
	if err != nil {
		return nil, err
	}
	hold := &slotHold{conn: conn}
	if err := f.startStreaming(ctx, hold); err != nil {
		// A server that is making a slot does not notice a closed connection, and would keep the slot.
		closing, cancel := context.WithTimeout(context.WithoutCancel(ctx), slotQueryTimeout)
		defer cancel()
		_ = conn.Close(closing)
		<-conn.CleanupDone() // This waits for pgx's request to cancel.
		return nil, err
	}
	return hold, nil
}

func (f *slotFeed) connectForReplication(ctx context.Context) (*pgconn.PgConn, error) {
	config := f.host.Config().ConnConfig.Config
	config.RuntimeParams["replication"] = "database"
	config.RuntimeParams["application_name"] = f.holderName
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
// instance keeps the lock. The formats give a key's columns one spelling, whatever the server's defaults.
const slotSessionSQL = `
	SET wal_sender_timeout = '5s'; SET idle_session_timeout = '40s'; SET lock_timeout = %d; SET statement_timeout = 0;
	SET client_encoding = 'UTF8'; SET DateStyle = 'ISO'; SET TimeZone = 'UTC'; SET bytea_output = 'hex';
	SELECT pg_backend_pid() WHERE pg_try_advisory_lock(hashtextextended('%s', 0))`

// startStreaming makes the publication and then the slot anew, so it has nothing to inherit or to mend.
// Making a slot outwaits every open transaction, and so the purge that follows covers all that the slot will not report.
func (f *slotFeed) startStreaming(ctx context.Context, hold *slotHold) error {
	// The lock keeps instances that start together from replacing each other's publication.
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
	if _, err := stillHidden(ctx, f.primary, nil); err != nil {
		return err
	}
	if err := f.publish(ctx, hold); err != nil {
		return err
	}
	if err := f.createSlot(ctx, hold); err != nil {
		return err
	}
	return pglogrepl.StartReplication(ctx, hold.conn, f.slot, 0, pglogrepl.StartReplicationOptions{
		PluginArgs: []string{"proto_version '1'", "publication_names '" + f.slot + "'"},
	})
}

// publish returns once the slot's server shows the new publication.
func (f *slotFeed) publish(ctx context.Context, hold *slotHold) (err error) {
	if hold.tables, err = surveyTables(ctx, f.host, f.tables); err != nil {
		return err
	}
	sql := fmt.Sprintf("SET LOCAL lock_timeout = %d; SET LOCAL synchronous_commit = local; DROP PUBLICATION IF EXISTS %s;", transactionPatience.Milliseconds(), f.slot)
	if flaws := hold.tables.err(); flaws != nil {
		// Postgres refuses to update a published table that has lost its replica identity.
		if _, err := f.primary.Exec(ctx, sql); err != nil {
			return err
		}
		return flaws
	}

	conn, err := f.primary.Acquire(ctx)
	if err != nil {
		return err
	}
	defer conn.Release()
	// One transaction, so that nobody can alter the publication before its edition is read.
	results, err := conn.Conn().PgConn().Exec(ctx, sql+f.publicationSQL(hold.tables)+fmt.Sprintf(editionSQL, "'"+f.slot+"'")).ReadAll()
	if err != nil {
		return err
	}
	for hold.edition = string(results[len(results)-1].Rows[0][0]); ; {
		if state, err := f.inspectSlot(ctx); err != nil || state.Edition == hold.edition {
			return err
		} else if f.host == f.primary {
			return errSlotChanged
		}
		wait.For(ctx, gatherChanges)
	}
}

// publicationSQL names no columns: with a list, REPLICA IDENTITY FULL would make every UPDATE fail.
func (f *slotFeed) publicationSQL(tables survey) string {
	sql := "CREATE PUBLICATION " + f.slot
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
	return sql + ";"
}

// createSlot makes a temporary slot, since an abandoned permanent one would fill the disk.
func (f *slotFeed) createSlot(ctx context.Context, hold *slotHold) error {
	if err := f.dropSlot(ctx); err != nil { // Something else may have left one by this name.
		return err
	}
	// A replica cannot make a slot until the primary has recorded its running transactions.
	// If the role may not ask for that record, the primary's next one comes within about 15 s.
	var nudging sync.WaitGroup
	defer nudging.Wait()
	creating, stop := context.WithCancel(ctx)
	defer stop()
	nudging.Go(func() {
		for f.host != f.primary && wait.For(creating, slotTick) {
			_ = slotExec(creating, f.primary, `SELECT pg_log_standby_snapshot()`)
		}
	})
	_, err := pglogrepl.CreateReplicationSlot(ctx, hold.conn, f.slot, "pgoutput", pglogrepl.CreateReplicationSlotOptions{
		Temporary: true, SnapshotAction: "NOEXPORT_SNAPSHOT",
	})
	return err
}

func (f *slotFeed) dropSlot(ctx context.Context) error {
	return slotExec(ctx, f.host, `
		SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots
		WHERE slot_name = $1 AND database = current_database()`, f.slot)
}
