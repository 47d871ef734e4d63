//go:build kafka

package kafka_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"example.com/shelflife/internal/stack/stacktest"
	"example.com/shelflife/pg"
	"example.com/shelflife/relay"
)

const underFault = 200

// through breaks and mends something while raw SQL changes one product after another. It waits for
// each product's own event, since an unhealthy relay's purges would hide from a reader that one was lost.
func (c *catalog) through(name string, s *sink, harm, mend func()) {
	c.Helper()
	c.awaitCommitted(c.topic)
	s.mu.Lock()
	s.keys = nil
	s.mu.Unlock()

	conn, flowing, harmed := c.Connect(), make(chan struct{}), make(chan struct{})
	var load sync.WaitGroup
	load.Go(func() {
		for id := 1; id <= underFault; id++ {
			switch id {
			case underFault / 4:
				close(flowing)
			case underFault * 3 / 4:
				<-harmed
			}
			if _, err := conn.Exec(c.Context(), `UPDATE products SET price_minor = price_minor + 1 WHERE id = $1`, id); err != nil {
				c.Error(err)
			}
		}
	})
	<-flowing
	func() {
		defer load.Wait()
		defer close(harmed)
		harm()
	}()

	mend()
	for id := 1; id <= underFault; id++ {
		stacktest.Eventually(c, fmt.Sprint("the event of product ", id, " after ", name), func() bool {
			return slices.Contains(strings.Fields(s.got()), strconv.Itoa(id))
		})
	}
}

func TestNothingIsLostToAnOutage(t *testing.T) {
	c, s := followed(t, underFault), &sink{}
	source, _ := c.source()
	source.Origin, source.MaxDelay = pg.Origin{URL: c.PrimaryURL}, 0
	await := func(r *relay.Relay, state relay.State, cause string) {
		t.Helper()
		c.awaitStatus(r, "the relay to be "+string(state)+" "+cause, func(s relay.Status) bool {
			return s.State == state && strings.Contains(fmt.Sprint(s.Err), cause) && (cause != "" || s.Backlog != nil)
		})
	}
	start := func(state relay.State) *relay.Relay {
		t.Helper()
		r, _ := c.startRelay(source, "products", s)
		await(r, state, "")
		return r
	}
	first := start(relay.Streaming)

	var second *relay.Relay
	c.through("a rebalance", s, func() { second = start(relay.Standby) }, func() {})
	if !first.Status().Active {
		t.Error("an instance that joined has taken the partitions")
	}
	c.through("the consumer stopped with events in hand", s, func() { s.down.Store(true) }, func() {
		c.awaitStatus(first, "the relay to give up", func(s relay.Status) bool { return !s.Active })
		first.Close()
		s.down.Store(false)
	})

	await(second, relay.Streaming, "")
	third := start(relay.Standby)
	c.through("Connect came back", s, func() { c.OK(connect.Kill()) }, func() {
		await(second, relay.Blind, "Debezium has stopped")
		await(third, relay.Blind, "Debezium has stopped")
		c.OK(connect.Start(c.patiently()))
	})
	await(third, relay.Standby, "")

	c.through("the broker came back", s, func() { c.OK(broker.Kill()) }, func() {
		c.awaitStatus(second, "the broker to be missed", func(s relay.Status) bool { return !s.Healthy() })
		c.OK(broker.Start(c.patiently()))
	})
	for _, r := range []*relay.Relay{second, third} {
		c.awaitStatus(r, "the relay to be healthy", relay.Status.Healthy)
		for cause, n := range r.Status().Purges {
			if (n > 0) != (cause == relay.Unhealthy) {
				t.Errorf("%d purges for %s: want some while the relay was blind, and no others", n, cause)
			}
		}
	}
}

func TestAKilledInstanceIsReplaced(t *testing.T) {
	t.Parallel()
	c := followed(t, 1)
	first, second := c.start(relay.Streaming), c.start(relay.Standby)
	first.Kill()
	second.awaitState(relay.Streaming)
	atTakeover := second.purges()
	if c.heals(second, `UPDATE products SET price_minor = 250`, product(1), price(250)); second.purges() != atTakeover {
		t.Error("a purge has done the work of the events")
	}
}

func TestAStoppedConnectorLeavesNothingStaleAndALostSlotIsAPurge(t *testing.T) {
	t.Parallel()
	c := followed(t, 1)
	in := c.start(relay.Streaming)
	in.warm(product(1))

	c.OK(connect.Remove(c.patiently(), c.ID))
	c.Await(`NOT EXISTS (SELECT FROM pg_replication_slots WHERE active AND database = current_database())`)
	c.Exec(`UPDATE products SET price_minor = 250`)
	in.AwaitReadiness("Debezium has stopped")
	in.await(product(1), price(250))

	c.follow(fmt.Sprint(c.ID, "_anew"), map[string]string{"topic.prefix": c.ID, "snapshot.mode": "no_data"})
	in.awaitPurge(relay.MissedEvents, "may have lost its slot")
	in.awaitState(relay.Streaming)
}
