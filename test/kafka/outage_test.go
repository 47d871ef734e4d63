//go:build kafka

package kafka_test

import (
	"flag"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"example.com/shelflife/internal/stack"
	"example.com/shelflife/internal/stack/stacktest"
	"example.com/shelflife/relay"
)

var within = flag.Duration("within", 0, "on a quiet machine: fail if the cache takes longer than this to be right after an outage")

// rightAgain logs how long a recovery took.
func rightAgain(t *testing.T, after string, since time.Time) {
	t.Helper()
	took := time.Since(since).Round(100 * time.Millisecond)
	if t.Logf("right %s after %s", took, after); *within > 0 && took > *within {
		t.Errorf("that is more than %s", *within)
	}
}

const underFault = 200

// through breaks and mends something while raw SQL changes one cached product after another. Each
// changes once, so no later event hides a lost one. mend gives the instance to read.
func (c *catalog) through(name string, in instance, newPrice int, harm func(), mend func() instance) {
	c.Helper()
	for id := 1; id <= underFault; id++ {
		in.warm(product(id))
	}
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
			if _, err := conn.Exec(c.Context(), `UPDATE products SET price_minor = $1 WHERE id = $2`, newPrice, id); err != nil {
				c.Error(err)
			}
			time.Sleep(5 * time.Millisecond)
		}
	})
	<-flowing
	func() {
		defer load.Wait()
		defer close(harmed)
		harm()
	}()

	in = mend()
	mended := time.Now()
	for id := underFault; id >= 1; id-- {
		in.await(product(id), price(newPrice))
	}
	rightAgain(c.T, name, mended)
}

func TestNothingIsLostToAnOutage(t *testing.T) {
	c := followed(t, underFault)
	first := c.start(relay.Streaming)
	atStart := first.purges()

	var second instance
	c.through("a rebalance", first, 1, func() { second = c.start(relay.Standby) }, func() instance { return second })
	if first.metric("shelflife_relay_active") != 1 || first.purges() != atStart {
		t.Error("an instance that joined has taken the partitions, or brought a purge")
	}
	c.through("the consumer was killed", second, 2, first.Kill, func() instance { return second })
	third := c.start(relay.Standby)
	c.through("the consumer stopped", third, 3, second.Stop, func() instance { return third })

	fourth := c.start(relay.Standby)
	c.through("Connect came back", third, 4, func() { c.OK(connect.Kill()) }, func() instance {
		for _, in := range []instance{third, fourth} {
			in.AwaitReadiness("Debezium has stopped")
			if delay := in.metric("shelflife_relay_delay_seconds"); delay < 6 || in.get("/readyz").Status != 200 {
				t.Errorf("with Debezium stopped the instance should serve, and show a delay, which is %v", delay)
			}
		}
		c.OK(connect.Start(c.patiently()))
		return third
	})
	fourth.awaitState(relay.Standby)

	c.through("the broker came back", third, 5, func() { c.OK(broker.Kill()) }, func() instance {
		third.AwaitReadiness("a server does not answer")
		c.OK(broker.Start(c.patiently()))
		return third
	})
	for _, in := range []instance{third, fourth} {
		if stacktest.Eventually(t, "the relay to be healthy", func() bool { return in.metric("shelflife_relay_healthy") == 1 }); in.purges() != 0 {
			t.Error("a purge has done the work of the events")
		}
	}
}

// The instance that notes the purge dies, so the note must outlive it.
func TestRedisDownForAMinute(t *testing.T) {
	t.Parallel()
	c := followed(t, underFault)
	redis := stacktest.New(t, stack.Options{NoPostgres: true}).Redis
	c.env = append(c.env, "REDIS_URL="+redis.URL(), "REDIS_TIMEOUT=1s")
	first, second := c.start(relay.Streaming), c.start(relay.Standby)

	node := redis.Nodes()[0] // Frozen, it keeps what is out of date.
	c.through("Redis came back", second, 1, func() { c.OK(node.Freeze()) }, func() instance {
		minute := time.After(time.Minute)
		stacktest.Eventually(t, "the offsets to move on", func() bool { return c.committed(c.topic) >= underFault })
		first.Kill()
		<-minute
		c.OK(node.Thaw())
		thawed := time.Now()
		second.awaitPurge(relay.RedisUnreachable)
		rightAgain(t, "Redis came back, by a purge", thawed)
		return second
	})
}

func TestAConnectorThatLostItsSlotIsAPurge(t *testing.T) {
	t.Parallel()
	c := followed(t, 1)
	in := c.start(relay.Streaming)
	in.warm(product(1))

	c.OK(connect.Remove(c.patiently(), c.ID))
	c.Await(`NOT EXISTS (SELECT FROM pg_replication_slots WHERE active AND database = current_database())`)
	c.Exec(`UPDATE products SET price_minor = 250`)
	in.AwaitReadiness("Debezium has stopped")
	if body := in.get(product(1)).Body; !strings.Contains(body, price(100)) {
		t.Fatalf("with no connector, the product is %s", body)
	}
	c.follow(fmt.Sprint(c.ID, "_anew"), map[string]string{"topic.prefix": c.ID, "snapshot.mode": "no_data"})
	in.awaitPurge(relay.MissedEvents, "may have lost its slot")
	in.await(product(1), price(250))
}
