package cache_test

import (
	"errors"
	"testing"
	"time"

	"example.com/shelflife"
	"example.com/shelflife/internal/testkit"
	"example.com/shelflife/internal/testkit/rig"
)

// deaf is an instance that hears no Sync, and holds its lease for long enough to be caught with it.
func deaf() setup {
	return setup{noRedis: true, Options: shelflife.Options{NearTTL: shelflife.MaxLease}}
}

func (in *instance) awaitLease() {
	in.Helper()
	in.eventually("a lease", func() bool { return in.hub.Status().LeaseHeld })
}

func TestReadGoesFromMissToRedisToNear(t *testing.T) {
	w := newWorld(t)
	a, b := w.start(), w.start()
	a.wantTier(1, 1, shelflife.Miss)
	a.await(1, shelflife.StepStore, shelflife.OK)
	b.wantTier(1, 1, shelflife.Redis)
	b.wantTier(1, 1, shelflife.Near)

	a.write(2, 2)
	b.wantTier(1, 1, shelflife.Near)
	w.wantLoads(1)
}

func TestWriteShowsAtOnceOnEveryKindOfInstance(t *testing.T) {
	w := newWorld(t)
	all := []*instance{
		w.start(),
		w.start(setup{replica: true}),
		w.start(setup{noRedis: true}),
		w.start(setup{Options: shelflife.Options{NearTTL: shelflife.Off}}),
		w.start(setup{Options: shelflife.Options{NearTTL: 300 * time.Millisecond, Prefix: w.ID + "other"}}),
	}
	want := func(price int64) {
		for _, reader := range all {
			reader.want(10, price)
		}
	}
	want(0)
	for i, writer := range all {
		writer.write(10, int64(i+1))
		want(int64(i + 1))
	}
	w.Exec(`DELETE FROM prices`)
	w.OK(all[0].hub.Sync(t.Context()))
	want(0)
}

func TestSyncOutwaitsTheLeaseOfAMemberThatDoesNotAnswer(t *testing.T) {
	w := newWorld(t)
	writer, reader := w.start(), w.start(deaf())
	reader.want(1, 1)
	polls := reader.log.request.holdAll()
	<-polls.arrived

	writer.write(1, 2)
	reader.wantAfter(polls, 1, 2)
	if writer.count(shelflife.StepSync, shelflife.Outwaited) != 1 {
		t.Error("the Sync was not reported as outwaited")
	}
}

func TestMemberThatAnswersHasAppliedTheChanges(t *testing.T) {
	w := newWorld(t)
	writer, reader := w.start(), w.start(setup{Options: shelflife.Options{NearTTL: shelflife.MaxLease}})
	for price := int64(2); writer.count(shelflife.StepSync, shelflife.OK) == 0; price++ {
		if price == 20 {
			t.Fatal("no Sync was answered by a member that could not poll")
		}
		reader.want(1, price-1)
		polls := reader.log.request.holdAll()
		<-polls.arrived
		writer.write(1, price)
		reader.wantAfter(polls, 1, price)
	}
}

func TestMessageThatLeavesAGapIsNotApplied(t *testing.T) {
	w := newWorld(t)
	writer, reader := w.start(), w.start(setup{Options: shelflife.Options{NearTTL: shelflife.MaxLease}})
	reader.want(1, 1)
	w.OK(reader.hub.Sync(t.Context())) // Its first load has changed the schema's fingerprint, which would make it poll anyway.
	polls := reader.log.request.holdAll()
	<-polls.arrived

	w.Exec(`UPDATE prices SET price = 2; INSERT INTO prices SELECT i, 1 FROM generate_series(10, 2000) i`) // too many for a message
	w.OK(writer.hub.Sync(t.Context()))
	reader.wantAfter(polls, 1, 2)
}

func TestCommitOfAnotherProgramShowsOnceTheLeaseHasEnded(t *testing.T) {
	w := newWorld(t)
	reader := w.start()
	reader.warm(1, 1)
	polls := reader.log.request.holdAll()
	<-polls.arrived

	w.commit(1, 2)
	w.eventually("the lease to end", func() bool { return !reader.hub.Status().LeaseHeld })
	reader.wantAfter(polls, 1, 2)
}

// The answer to a poll is delayed across a whole write. Counted from its arrival, it would grant a lease.
func TestLeaseCountsFromThePollsRequest(t *testing.T) {
	w := newWorld(t)
	writer, reader := w.start(), w.start(deaf())
	reader.want(1, 1)
	answer := reader.log.answer.holdNext()
	<-answer.arrived

	writer.write(1, 2)
	polls := reader.log.request.holdAll()
	answer.open()
	<-polls.arrived
	reader.wantAfter(polls, 1, 2)
}

func TestReadDoesNotShareAnOlderPoll(t *testing.T) {
	w := newWorld(t)
	reader := w.start(setup{Options: shelflife.Options{NearTTL: shelflife.Off}})
	reader.warm(1, 1)
	answer := reader.log.answer.holdNext()
	early := reader.beginRead(1)
	<-answer.arrived

	w.commit(1, 2)
	reader.wantAfter(answer, 1, 2)
	w.OK((<-early).err)
}

func TestPollGrantsNoLeaseWithoutAnUnmarkedRow(t *testing.T) {
	for name, sql := range map[string]string{"marked": `UPDATE shelflife_members SET mark = 'x'`, "deleted": `DELETE FROM shelflife_members`} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			reader := w.start(deaf())
			reader.want(1, 1)
			joining := reader.log.join.holdAll()
			w.Exec(sql)
			<-joining.arrived

			polled := reader.count(shelflife.StepPoll, shelflife.OK)
			reader.await(polled+6, shelflife.StepPoll, shelflife.OK) // That takes two leases.
			if reader.hub.Status().LeaseHeld {
				t.Error("it holds a lease that no Sync would wait for")
			}
			joining.open()
			reader.awaitLease()
			w.Await(`(SELECT count(*) FROM shelflife_members WHERE mark = '') = 1`)
		})
	}
}

func TestDeadMemberIsEvictedAndThenSlowsNoWrite(t *testing.T) {
	w := newWorld(t)
	writer := w.start()
	w.Exec(`INSERT INTO shelflife_members VALUES ('dead', 100000000)`)
	writer.write(1, 2)
	if status := writer.hub.Status(); writer.count(shelflife.StepSync, shelflife.Outwaited) != 1 || status.Silent != 1 {
		t.Fatalf("the write did not wait for the dead member: %+v", status)
	}

	w.Await(`NOT EXISTS (SELECT FROM shelflife_members WHERE name = 'dead')`)
	writer.write(1, 3)
	if writer.count(shelflife.StepSync, shelflife.OK) != 1 {
		t.Error("a write still waited")
	}
}

func TestClosedInstanceLeavesAndAnswersNothing(t *testing.T) {
	w := newWorld(t)
	leaver := w.start(deaf())
	leaver.want(1, 1)
	leaver.hub.Close()
	if members := testkit.Query[int](w.World, `SELECT count(*) FROM shelflife_members`); members != 0 {
		t.Errorf("%d members are left", members)
	}
	if item, err := leaver.prices.Read(t.Context(), 1); !errors.Is(err, shelflife.ErrClosed) {
		t.Errorf("a read after Close gave %+v, %v", item, err)
	}
}

func TestInstanceCutOffFromThePrimaryIsStaleOnlyIfAsked(t *testing.T) {
	w := newWorld(t)
	link, url := testkit.Proxy(t, w.PrimaryURL)
	writer, strict := w.start(), w.start(setup{primaryURL: url, replica: true})
	lenient := w.start(setup{primaryURL: url, replica: true, Options: shelflife.Options{StaleIfError: time.Hour}})
	for _, in := range []*instance{strict, lenient} {
		if in.want(1, 1).Unverified && in == strict {
			t.Error("an answer was unverified, which nobody had asked for")
		}
	}
	link.Cut(rig.Requests)
	link.Sever()
	writer.write(2, 2)
	w.AwaitReplica()
	w.eventually("the polls to fail", func() bool { return strict.hub.Status().Err != nil && lenient.hub.Status().Err != nil })

	if _, err := strict.prices.Get(t.Context(), 1); !errors.Is(err, shelflife.ErrNoLease) {
		t.Errorf("a read without the primary gave %v", err)
	}
	if _, err := strict.prices.Get(shelflife.WithStaleIfError(t.Context(), time.Nanosecond), 1); !errors.Is(err, shelflife.ErrNoLease) {
		t.Errorf("a read that was staler than it allowed gave %v", err)
	}
	if err := strict.hub.Sync(t.Context()); !errors.Is(err, shelflife.ErrNotSynced) {
		t.Errorf("a Sync without the primary gave %v", err)
	}
	if item, err := strict.prices.Read(shelflife.WithStaleIfError(t.Context(), time.Hour), 1); err != nil || !item.Unverified || item.Tier != shelflife.Near {
		t.Errorf("a read that accepts a stale answer gave %+v, %v", item, err)
	}
	if item := lenient.want(2, 2); !item.Unverified || item.Stored || item.Source != "unverified" {
		t.Errorf("a miss without the primary gave %+v", item)
	}

	link.Mend(rig.Requests)
	strict.awaitLease()
	w.eventually("the pool to drop its severed connections", func() bool {
		price, err := strict.prices.Get(t.Context(), 2)
		if err == nil && price != 2 {
			t.Errorf("once the link was mended, the price was %d", price)
		}
		return err == nil
	})
}
