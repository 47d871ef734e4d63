package relay_test

import (
	"testing"

	"example.com/shelflife/internal/stack/stacktest"
	"example.com/shelflife/internal/testkit"
	"example.com/shelflife/pg"
	"example.com/shelflife/relay"
)

// `make test-newest` runs it on a Postgres that can.
func TestAReplicasOwnWALIsFollowedFromPostgres16(t *testing.T) {
	l := newListener(testkit.New(t), products, byID)
	l.AwaitReplica()
	l.options.Source = pg.SlotSource{URL: l.PrimaryURL, ReplicaURL: l.ReplicaURL}
	if testkit.Query[int](l.World, `SELECT current_setting('server_version_num')::int`) < 160000 {
		l.start(relay.Refused).awaitComplaint(relay.Refused, "only from Postgres 16 on")
		return
	}
	await := func(key string) {
		t.Helper()
		stacktest.Eventually(t, key, func() bool { keys := l.sink.take(); return len(keys) == 1 && keys[0] == key })
	}

	holder, standby := l.start(relay.Streaming), l.start(relay.Standby)
	l.Await("NOT " + l.slotHas("true"))
	l.Exec(`UPDATE products SET price = 200 WHERE id = 1`)
	await("price:1")

	l.PauseReplay()
	l.Exec(`UPDATE products SET price = 300 WHERE id = 2`)
	holder.awaitComplaint(relay.Blind, "a lagging replica")
	if keys := l.sink.take(); keys != nil {
		t.Errorf("%q was invalidated before the replica had the change", keys)
	}
	l.OK(l.Replica.ResumeReplay(t.Context()))
	await("price:2")

	holder.relay.Close()
	standby.awaitState(relay.Streaming)
	l.Exec(`DELETE FROM products WHERE id = 3`)
	await("price:3")
}
