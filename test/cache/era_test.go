package cache_test

import (
	"testing"

	"example.com/shelflife"
	"example.com/shelflife/internal/stack"
	"example.com/shelflife/internal/testkit"
)

var leaseless = setup{Options: shelflife.Options{NearTTL: shelflife.Off}}

// hide changes a price, and leaves no trace of that in the log.
func (w *world) hide(id, price int64) {
	conn := w.Connect()
	_, err := conn.Exec(w.Context(), `BEGIN`)
	w.OK(err)
	_, err = conn.Exec(w.Context(), `UPDATE prices SET price = $2 WHERE id = $1`, id, price)
	w.OK(err)
	_, err = conn.Exec(w.Context(), `DELETE FROM shelflife_log; COMMIT`)
	w.OK(err)
}

func TestNewEraOutdatesEveryEntry(t *testing.T) {
	for name, end := range map[string]func(*instance){
		"Purge":                func(in *instance) { in.OK(in.hub.Purge(in.Context())) },
		"an emptied table":     func(in *instance) { in.Exec(`DELETE FROM shelflife_era`) },
		"a truncated log":      func(in *instance) { in.Exec(`TRUNCATE shelflife_log`) },
		"another server's row": func(in *instance) { in.Exec(`UPDATE shelflife_era SET server = server || '0'`) },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			a, b := w.start(leaseless), w.start(leaseless)
			a.warm(1, 1)
			w.hide(1, 2)
			b.wantTier(1, 1, shelflife.Redis)
			end(a)
			a.warm(1, 2)
			b.wantTier(1, 2, shelflife.Redis)
		})
	}
}

func TestSyncInAYoungEraOutwaitsMembersWhoseRowsAreLost(t *testing.T) {
	w := newWorld(t)
	writer, reader := w.start(), w.start(deaf())
	reader.want(1, 1)
	polls := reader.log.request.holdAll()
	<-polls.arrived

	w.Exec(`DELETE FROM shelflife_era; DELETE FROM shelflife_members`) // as a failover does
	writer.write(1, 2)
	reader.wantAfter(polls, 1, 2)
}

func TestMessageFromAnotherEraMakesAMemberRedialAndPoll(t *testing.T) {
	w := newWorld(t)
	writer, reader := w.start(), w.start(setup{Options: shelflife.Options{NearTTL: shelflife.MaxLease}})
	reader.want(1, 1)
	polls := reader.log.request.holdAll()
	<-polls.arrived

	w.hide(1, 2)
	w.OK(writer.hub.Purge(t.Context()))
	w.eventually("a redial", func() bool { return reader.log.redials.Load() > 0 })
	reader.wantAfter(polls, 1, 2)
}

func TestCopyOfTheDatabaseSharesNoEntry(t *testing.T) {
	original := newWorld(t)
	a := original.start()
	a.warm(1, 1)

	restore, err := original.Primary.Dump(t.Context(), original.ID)
	original.OK(err)
	copied := &world{World: testkit.On(t, original.Stack)}
	original.OK(restore(original.Primary, copied.ID))
	copied.commit(1, 7)
	b := copied.start(setup{Options: shelflife.Options{Prefix: original.ID}})

	b.warm(1, 7)
	original.start().want(1, 1)
	if members := b.hub.Status().Members; members != 1 {
		t.Errorf("the copy has %d members", members)
	}
}

func TestFailoverThatLosesCommitsLeavesNoneCached(t *testing.T) {
	w := newPrivateWorld(t, stack.Options{})
	link, url := testkit.Proxy(t, w.PrimaryURL)
	a, b := w.start(setup{primaryURL: url}), w.start(setup{primaryURL: url})
	w.OK(w.Replica.CutStreaming(t.Context()))
	a.write(1, 2)
	a.write(2, 2)
	b.warm(1, 2)
	b.warm(2, 2)

	w.OK(w.Replica.Promote(t.Context()))
	link.PointAt(w.Replica.Addr())
	link.Sever()
	w.PrimaryURL = w.ReplicaURL
	w.commit(2, 3)
	w.eventually("a Sync on the new primary", func() bool { return a.hub.Sync(t.Context()) == nil })
	for id, price := range map[int64]int64{1: 1, 2: 3} {
		var r result
		w.eventually("an answer", func() bool { r = <-b.beginRead(id); return r.err == nil })
		w.check(r, price)
	}
}
