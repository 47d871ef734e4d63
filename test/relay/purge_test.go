package relay_test

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"

	"example.com/shelflife/internal/stack"
	"example.com/shelflife/internal/testkit"
	"example.com/shelflife/relay"
)

func TestTruncatePurgesAndTheRelayGoesOn(t *testing.T) {
	t.Parallel()
	c, r := relayed(t)
	c.Exec(`TRUNCATE products`)
	r.wantPurges(relay.Truncate)
	c.wantPrice(1, missing)

	c.warm(4)
	c.Exec(`INSERT INTO products (sku, name, price_minor, currency) VALUES ('4', 'cup', 4, 'USD')`)
	c.AwaitRelayed()
	c.wantPrice(4, 4)
	r.wantPurges()
}

func TestOwedPurgeOutlivesItsRelay(t *testing.T) {
	t.Parallel()
	c, first := relayed(t)
	c.OK(c.admin.ACLSetUser(t.Context(), c.ID, "-@scripting", "-scan").Err())
	c.Exec(`UPDATE products SET price_minor = 1 WHERE id = 1`)
	c.AwaitRelayed() // It has given up on Redis, rather than hold WAL.
	first.awaitComplaint(relay.Blind, "the purge for redis_unreachable fails")
	first.Close()
	c.wantPrice(1, oldPrice)

	c.OK(c.admin.ACLSetUser(t.Context(), c.ID, "+@all").Err())
	c.startRelay(relay.Streaming).wantPurges(relay.RedisUnreachable)
	c.wantPrice(1, 1)
}

func TestNewRedisMasterPurges(t *testing.T) {
	c, r := relayed(t)
	becomeNewMaster := func() { c.OK(c.admin.Do(t.Context(), "DEBUG", "CHANGE-REPL-ID").Err()) }
	becomeNewMaster()
	r.wantPurges(relay.NewRedisMaster)
	if c.cached(1) {
		t.Error("the purge left an entry")
	}

	r.Close()
	becomeNewMaster() // while no relay watches
	c.startRelay(relay.Streaming).wantPurges(relay.NewRedisMaster)
}

// Without logical replication there is no slot, whose loss would purge as well.
func TestNewTimelinePurgesEvenWithoutASlot(t *testing.T) {
	t.Parallel()
	w := testkit.Private(t, stack.Options{PostgresSettings: map[string]string{"wal_level": "replica"}})
	w.PrimaryURL = strings.Replace(w.PrimaryURL, w.Primary.Addr(), w.Primary.Addr()+","+w.Replica.Addr(), 1)
	c := newCatalog(w)
	r := c.startRelay(relay.Refused)
	r.wantPurges(relay.NewRedisMaster)
	r.awaitComplaint(relay.Refused, "wal_level is not logical")

	c.OK(w.CatchUp(t.Context()))
	c.OK(w.Replica.CutStreaming(t.Context()))
	c.Exec(`UPDATE products SET price_minor = 1 WHERE id = 1`)
	c.warm(1)
	c.OK(w.Primary.Kill())
	c.OK(w.Replica.Promote(t.Context()))

	r.wantPurges(relay.NewTimeline)
	c.wantPrice(1, oldPrice)
}

// A gatedSink stops each purge at its end, once it is armed.
type gatedSink struct {
	relay.Sink
	armed            atomic.Bool
	reached, release chan struct{}
}

func (g *gatedSink) Purge(ctx context.Context) error {
	err := g.Sink.Purge(ctx)
	if !g.armed.Load() {
		return err
	}
	for _, gate := range []chan struct{}{g.reached, g.release} {
		select {
		case <-gate:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return err
}

func gated(t *testing.T) (*catalog, *relay, *gatedSink) {
	t.Helper()
	c := newCatalog(testkit.New(t))
	gate := &gatedSink{Sink: c.cache, reached: make(chan struct{}), release: make(chan struct{})}
	c.options.Sink = gate
	r := c.startRelay(relay.Streaming)
	r.wantPurges(relay.NewRedisMaster, relay.NewSlot)
	gate.armed.Store(true)
	return c, r, gate
}

const askForAPurge = `SELECT pg_logical_emit_message(true, 'shelflife', '{"all": true}')`

func TestRowsAreRelayedDuringAPurge(t *testing.T) {
	t.Parallel()
	for cause, sql := range map[relay.Cause]string{
		relay.Truncate:     askForAPurge,
		relay.SchemaChange: `ALTER TABLE products ADD COLUMN colour text`,
	} {
		t.Run(string(cause), func(t *testing.T) {
			t.Parallel()
			c, r, gate := gated(t)
			c.Exec(sql)
			gate.reached <- struct{}{}
			c.wantRelaying(r)
			r.wantPurges()
			gate.release <- struct{}{}
			r.wantPurges(cause)
		})
	}
}

func TestPurgeUnderWayDoesNotCoverALaterLoss(t *testing.T) {
	t.Parallel()
	c, first, gate := gated(t)
	c.Exec(askForAPurge)
	gate.reached <- struct{}{}
	c.warm(1) // behind the scan
	c.Exec(`TRUNCATE products`)
	c.AwaitRelayed()
	gate.release <- struct{}{}

	// The second purge stays on record until it is finished, too.
	gate.reached <- struct{}{}
	c.wantPrice(1, missing)
	first.Close()
	gate.armed.Store(false)
	c.startRelay(relay.Streaming).wantPurges(relay.Truncate)
}

func TestRelaySaysThatItCannotSeeRedisFailOver(t *testing.T) {
	t.Parallel()
	c, r := relayed(t)
	c.OK(c.admin.ACLSetUser(t.Context(), c.ID, "-info").Err())
	r.awaitComplaint(relay.Blind, "refuses INFO")
	c.OK(c.admin.ACLSetUser(t.Context(), c.ID, "+info").Err())
	r.awaitState(relay.Streaming)
}
