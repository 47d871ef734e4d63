package relay_test

import (
	"errors"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgconn"

	"example.com/shelflife/internal/stack"
	"example.com/shelflife/internal/testkit"
	"example.com/shelflife/pg"
	"example.com/shelflife/relay"
)

func TestATakeoverPurgesAndTheLastRelayLeavesNoSlot(t *testing.T) {
	t.Parallel()
	l := listenToProducts(t)
	holder := l.instance
	standby := l.start(relay.Standby)
	if n := standby.relay.Status().Purges[relay.Unhealthy]; n != 0 {
		t.Errorf("starting beside a healthy relay brought %d purges", n)
	}
	holder.relay.Close()
	standby.wantPurges(relay.NewSlot)
	l.wantRelaying()

	if err := pg.DropSlot(t.Context(), l.PrimaryURL, l.ID); !errors.Is(err, pg.ErrSlotInUse) {
		t.Errorf("dropping a slot in use gave %v", err)
	}
	standby.relay.Close()
	l.Await("NOT " + l.slotHas("true"))
	for range 2 {
		l.OK(pg.DropSlot(t.Context(), l.PrimaryURL, l.ID))
	}
	if testkit.Query[bool](l.World, `SELECT EXISTS (SELECT FROM pg_publication)`) {
		t.Error("the publication is still there")
	}
}

func TestTheRelayFollowsAFailover(t *testing.T) {
	t.Parallel()
	w := testkit.Private(t, stack.Options{})
	w.PrimaryURL = strings.Replace(w.PrimaryURL, w.Primary.Addr(), w.Primary.Addr()+","+w.Replica.Addr(), 1)
	l := newListener(w, products, byID)
	l.start(relay.Streaming).wantPurges(relay.NewSlot)
	l.AwaitReplica()
	l.OK(w.Primary.Kill())
	l.OK(w.Replica.Promote(t.Context()))
	l.wantPurges(relay.NewSlot)
	l.wantRelaying()
}

func TestRelayRefusesToBeASynchronousStandby(t *testing.T) {
	l := listenToProducts(t)
	l.SetServer("synchronous_standby_names", "FIRST 1 (*)")
	l.awaitComplaint(relay.Refused, "list the standbys by name")
	l.Await("NOT " + l.slotHas("true"))
}

func TestRelayLeavesAnotherDatabaseItsSlot(t *testing.T) {
	t.Parallel()
	l := listenToProducts(t)
	clone := newListener(testkit.New(t), products, byID)
	clone.options.Name = l.ID
	clone.start(relay.Refused).awaitComplaint(relay.Refused, "a key prefix of its own")
	l.OK(pg.DropSlot(t.Context(), clone.PrimaryURL, l.ID))
	l.wantRelaying()
	l.wantPurges()
}

func TestRelayWaitsForItsRights(t *testing.T) {
	t.Parallel()
	l := newListener(testkit.New(t), products, byID)
	owner, err := url.Parse(l.PrimaryURL)
	l.OK(err)
	owner.User = url.UserPassword(l.ID, l.ID)
	l.Exec(strings.ReplaceAll(`CREATE ROLE {} LOGIN PASSWORD '{}'; GRANT CREATE ON DATABASE {} TO {}; ALTER TABLE products OWNER TO {}`, "{}", l.ID))
	l.options.Source = pg.Slot(owner.String())
	if l.start(relay.Refused); l.startErr == nil || !strings.Contains(l.startErr.Error(), "needs REPLICATION") {
		t.Errorf("the start gave %v, want the right that is missing", l.startErr)
	}

	l.Exec(`REVOKE EXECUTE ON FUNCTION pg_lock_status FROM PUBLIC; ALTER ROLE ` + l.ID + ` REPLICATION`)
	l.awaitComplaint(relay.Refused, "pg_lock_status")
	l.Exec(`GRANT EXECUTE ON FUNCTION pg_lock_status TO PUBLIC`)
	l.wantRelaying()
	if n := l.logged("level=WARN"); n != 2 {
		t.Errorf("the relay warned %d times, want once for each cause", n)
	}
}

func TestInstancesThatStartTogetherShareOneSlot(t *testing.T) {
	t.Parallel()
	l := newListener(testkit.New(t), products, byID)
	var relays [4]*relay.Relay
	var errs [4]error
	var starts sync.WaitGroup
	for i := range relays {
		starts.Go(func() { relays[i], errs[i] = relay.Start(t.Context(), l.options) })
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

func TestARolloutThatFollowsAnotherTable(t *testing.T) {
	t.Parallel()
	l := listen(t, products+`CREATE TABLE reviews (product_id int PRIMARY KEY)`, relay.Streaming, byID)
	old := l.instance
	l.options.Tables = append(from("price", "reviews", "product_id"), byID...)
	l.start(relay.Blind).awaitComplaint(relay.Blind, "finish the rollout")
	l.OK(l.startErr)

	old.relay.Close()
	l.wantPurges(relay.NewSlot)
	l.want(`INSERT INTO reviews VALUES (1)`, "price:1")
}

func TestAStrangersSlotIsReportedAndReplacedOnceItIsIdle(t *testing.T) {
	t.Parallel()
	l := newListener(testkit.New(t), products, byID)
	l.Exec(`SELECT pg_create_logical_replication_slot($1, 'pgoutput')`, l.slot)
	conn, err := pgconn.Connect(t.Context(), l.PrimaryURL+"&replication=database&application_name=pg_recvlogical")
	l.OK(err)
	l.OK(pglogrepl.StartReplication(t.Context(), conn, l.slot, 0, pglogrepl.StartReplicationOptions{
		PluginArgs: []string{"proto_version '1'", "publication_names 'none'"},
	}))
	l.start(relay.Blind).awaitComplaint(relay.Blind, `("pg_recvlogical"), which does not follow the same tables`)

	l.OK(conn.Close(t.Context()))
	l.wantRelaying()
	l.Await(l.slotHas("temporary"))
}
