package relay_test

import (
	"testing"

	"example.com/shelflife/internal/product"
	"example.com/shelflife/internal/stack/stacktest"
	"example.com/shelflife/internal/testkit"
	"example.com/shelflife/relay"
)

// `make test-newest` runs it on a Postgres that can.
func TestAReplicasOwnLogIsFollowedFromPostgres16(t *testing.T) {
	c := newCatalog(testkit.New(t))
	c.AwaitReplica()
	source := product.ChangeSource(c.PrimaryURL)
	source.ReplicaURL = c.ReplicaURL
	c.options.Source = source
	if testkit.Query[int](c.World, `SELECT current_setting('server_version_num')::int`) < 160000 {
		c.startRelay(relay.Refused).awaitComplaint(relay.Refused, "only from Postgres 16 on")
		return
	}

	r := c.startRelay(relay.Streaming)
	standby := c.startRelay(relay.Standby)
	c.Await("NOT " + c.slotHas("true"))
	c.warm(1, 2)
	c.Exec(`UPDATE products SET price_minor = 200 WHERE id = 1`)
	c.awaitPrice(1, 200)

	c.PauseReplay()
	c.Exec(`UPDATE products SET price_minor = 300 WHERE id = 2`)
	r.awaitComplaint(relay.Blind, "a lagging replica")
	if !c.cached(2) {
		t.Error("the key was invalidated before the replica had the change")
	}
	c.OK(c.Replica.ResumeReplay(t.Context()))
	c.awaitPrice(2, 300)

	r.Close()
	stacktest.Eventually(t, "the other relay to take over", func() bool { return standby.Status().State == relay.Streaming })
	c.warm(3)
	c.Exec(`DELETE FROM products WHERE id = 3`)
	c.awaitPrice(3, missing)
}
