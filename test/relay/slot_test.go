package relay_test

import (
	"errors"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgconn"

	"example.com/shelflife/internal/product"
	"example.com/shelflife/internal/testkit"
	"example.com/shelflife/pg"
	"example.com/shelflife/relay"
)

func TestTakeoverOfAPermanentSlotNeedsNoPurge(t *testing.T) {
	t.Parallel()
	c, holder := relayed(t)
	standby := c.startRelay(relay.Standby)
	holder.Close()
	standby.awaitState(relay.Streaming)
	standby.Close()
	standby.wantPurges()

	c.Exec(`UPDATE products SET price_minor = 1 WHERE id = 1`) // while nobody holds the slot
	next := c.startRelay(relay.Streaming)
	c.AwaitRelayed()
	c.wantPrice(1, 1)
	next.wantPurges()
}

func TestSlotIsTemporaryWhereItsWALIsUnbounded(t *testing.T) {
	c, r := relayed(t)
	r.Close()
	c.SetServer("max_slot_wal_keep_size", "-1")

	r = c.startRelay(relay.Streaming)
	r.wantPurges(relay.NewSlot)
	c.Await(c.slotHas("temporary"))
	c.warm(1)
	r.Close()
	c.Await("NOT " + c.slotHas("true"))

	c.Exec(`UPDATE products SET price_minor = 1`)
	c.startRelay(relay.Streaming).wantPurges(relay.NewSlot)
	c.wantPrice(1, 1)
}

func TestRemovedSlotComesBackWithAPurge(t *testing.T) {
	t.Parallel()
	c, r := relayed(t)
	if err := pg.DropSlot(t.Context(), c.PrimaryURL, c.ID); !errors.Is(err, pg.ErrSlotInUse) {
		t.Fatalf("removing a slot in use gave %v", err)
	}
	r.Close()
	c.Exec(`UPDATE products SET price_minor = 1`)
	c.Await(c.slotHas("NOT active"))

	for range 2 {
		c.OK(pg.DropSlot(t.Context(), c.PrimaryURL, c.ID))
	}
	if testkit.Query[bool](c.World, `SELECT `+c.slotHas("true")+` OR EXISTS (SELECT FROM pg_publication)`) {
		t.Fatal("the slot or its publication is still there")
	}
	c.wantPrice(1, oldPrice)

	c.startRelay(relay.Streaming).wantPurges(relay.NewSlot)
	c.wantPrice(1, 1)
}

func TestRelayRefusesToBeASynchronousStandby(t *testing.T) {
	c, r := relayed(t)
	c.SetServer("synchronous_standby_names", "FIRST 1 (*)")
	r.awaitComplaint(relay.Refused, "list the standbys by name")
	c.Await(c.slotHas("NOT active"))
}

func TestRelayLeavesAnotherDatabaseItsSlot(t *testing.T) {
	t.Parallel()
	c, r := relayed(t)
	r.Close()
	clone := newCatalog(testkit.New(t))
	clone.options.Name = c.ID
	clone.startRelay(relay.Refused).awaitComplaint(relay.Refused, "a key prefix of its own")

	c.OK(pg.DropSlot(t.Context(), clone.PrimaryURL, c.ID))
	if !testkit.Query[bool](c.World, "SELECT "+c.slotHas("database = current_database()")) {
		t.Error("the clone took or dropped the original's slot")
	}
}

// asOwner makes the next relay connect as a role that owns the table, and is no superuser.
func (c *catalog) asOwner(attributes string) {
	c.Helper()
	u, err := url.Parse(c.PrimaryURL)
	c.OK(err)
	u.User = url.UserPassword(c.ID, c.ID)
	c.Exec(strings.ReplaceAll(`
		CREATE ROLE {} LOGIN `+attributes+` PASSWORD '{}';
		GRANT CREATE ON DATABASE {} TO {};
		GRANT ALL ON relay_state TO {};
		ALTER TABLE products OWNER TO {}`, "{}", c.ID))
	c.options.Source = product.ChangeSource(u.String())
}

func TestRelayWaitsForItsRights(t *testing.T) {
	t.Parallel()
	c := newCatalog(testkit.New(t))
	c.asOwner("")
	r := c.startRelay(relay.Refused)
	if r.startErr == nil || !strings.Contains(r.startErr.Error(), "needs REPLICATION") {
		t.Errorf("the start gave %v, want the right that is missing", r.startErr)
	}

	c.Exec(`REVOKE EXECUTE ON FUNCTION pg_lock_status FROM PUBLIC; ALTER ROLE ` + c.ID + ` REPLICATION`)
	r.awaitComplaint(relay.Refused, "pg_lock_status")
	c.Exec(`GRANT EXECUTE ON FUNCTION pg_lock_status TO PUBLIC`)
	c.wantRelaying(r)
	if n := r.logged("level=WARN"); n != 2 {
		t.Errorf("the relay warned %d times, want once for each cause", n)
	}
}

func TestRelayNeedsNoFunctionThatHostsWithhold(t *testing.T) {
	t.Parallel()
	c := newCatalog(testkit.New(t))
	c.asOwner("REPLICATION")
	c.Exec(`REVOKE EXECUTE ON FUNCTION pg_control_system, pg_walfile_name, pg_current_wal_flush_lsn FROM PUBLIC`)
	r := c.startRelay(relay.Streaming)
	c.wantRelaying(r)
	r.Close()

	// It knew the timeline all the same, and by the name that others give it.
	c.Await(`(SELECT timeline FROM relay_state WHERE slot = '` + c.slot + `') = (pg_control_system()).system_identifier || '/1'`)
}

func TestInstancesThatStartTogetherShareOneSlot(t *testing.T) {
	t.Parallel()
	c := newCatalog(testkit.New(t))
	source := product.ChangeSource(c.PrimaryURL)
	source.NotesTable = "" // one that they have to create
	c.options.Source = source
	var relays [4]*relay.Relay
	var errs [4]error
	var starts sync.WaitGroup
	for i := range relays {
		starts.Go(func() { relays[i], errs[i] = relay.Start(t.Context(), c.options) })
	}
	starts.Wait()

	active := 0
	for i, r := range relays {
		t.Cleanup(r.Close)
		if errs[i] != nil {
			t.Error(errs[i])
		}
		if r.Status().Active {
			active++
		}
	}
	if active != 1 {
		t.Errorf("%d relays are active, want 1", active)
	}
}

func TestStandbySaysThatTheHolderFollowsOtherTables(t *testing.T) {
	t.Parallel()
	c, old := relayed(t)
	c.Exec(`CREATE TABLE reviews (product_id bigint PRIMARY KEY)`)
	c.options.Tables = append(c.options.Tables, relay.Table{Name: "reviews", Columns: []string{"product_id"}})
	next := c.startRelay(relay.Blind)
	next.awaitComplaint(relay.Blind, "finish the rollout")
	c.OK(next.startErr)
	old.wantPurges()

	old.Close()
	next.wantPurges(relay.NewSlot, relay.SchemaChange)
	c.warm(1)
	c.Exec(`INSERT INTO reviews VALUES (1)`)
	c.AwaitRelayed()
	if c.cached(1) {
		t.Error("a change to the new table left the entry")
	}
}

// holdSlot takes the slot as a client that leaves no notes and mends nothing.
func (c *catalog) holdSlot(name string) {
	c.Helper()
	c.Await(c.slotHas("NOT active"))
	conn, err := pgconn.Connect(c.Context(), c.PrimaryURL+"&replication=database&application_name="+name)
	c.OK(err)
	c.Cleanup(func() { _ = conn.Close(c.Context()) })
	c.OK(pglogrepl.StartReplication(c.Context(), conn, c.slot, 0, pglogrepl.StartReplicationOptions{
		PluginArgs: []string{"proto_version '1'", "publication_names '" + c.slot + "'"},
	}))
}

func TestStandbyWatchesWhatTheFirstReleaseDoesNot(t *testing.T) {
	t.Parallel()
	c, r := relayed(t)
	r.Close()
	c.holdSlot("shelflife_relay")
	r = c.startRelay(relay.Standby)
	c.Exec(`ALTER TABLE products ALTER price_minor TYPE bigint USING price_minor * 2`)
	r.wantPurges(relay.SchemaChange)
	c.wantPrice(1, 2*oldPrice)

	c.Exec(`ALTER PUBLICATION ` + c.slot + ` SET (publish = 'insert')`)
	r.awaitComplaint(relay.Blind, "DROP PUBLICATION "+c.slot)
}

func TestStandbySaysThatAStrangerReadsTheSlot(t *testing.T) {
	t.Parallel()
	c, r := relayed(t)
	r.Close()
	c.holdSlot("pg_recvlogical")
	c.startRelay(relay.Blind).awaitComplaint(relay.Blind, `"pg_recvlogical", which is not a relay`)
}
