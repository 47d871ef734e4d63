package cache_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"example.com/shelflife"
)

func TestStampedeOnThreeInstancesLoadsOnce(t *testing.T) {
	w := newWorld(t)
	first := w.start()
	others := []*instance{w.start(), w.start()}
	loading := first.afterLoad.holdNext()
	reads := []<-chan result{first.beginRead(1)}
	<-loading.arrived
	for _, in := range append(others, first) {
		looked := in.count(shelflife.StepLookup, shelflife.OK)
		for range 20 {
			reads = append(reads, in.beginRead(1))
		}
		w.eventually("all to miss", func() bool { return in.count(shelflife.StepLookup, shelflife.OK) >= looked+20 || w.loads.Load() > 1 })
	}
	for _, in := range others {
		w.eventually("a wait for the mutex", func() bool { return in.count(shelflife.StepLookup, shelflife.OK) > 21 || w.loads.Load() > 1 })
	}
	loading.open()
	for _, read := range reads {
		w.check(<-read, 1)
	}
	w.wantLoads(1)
}

func TestDoubleCheckSkipsTheLoad(t *testing.T) {
	w := newWorld(t)
	slow, quick := w.start(), w.start()
	locking := slow.before(shelflife.StepMutex).holdNext()
	read := slow.beginRead(1)
	<-locking.arrived
	quick.warm(1, 1)
	quick.hub.Close() // That waits for it to unlock.
	locking.open()
	w.check(<-read, 1)
	w.wantLoads(1)
}

func TestCommitDuringALoadOutdatesItsEntry(t *testing.T) {
	w := newWorld(t)
	in := w.start()
	loading := in.afterLoad.holdNext()
	read := in.beginRead(1)
	<-loading.arrived
	in.write(1, 2)
	loading.open()
	w.check(<-read, 1)
	in.await(1, shelflife.StepStore, shelflife.OK)
	in.want(1, 2)
	w.start().want(1, 2)
}

func TestReadAfterAWriteDoesNotShareAnOlderLoad(t *testing.T) {
	w := newWorld(t)
	in := w.start()
	loading := in.afterLoad.holdNext()
	early := in.beginRead(1)
	<-loading.arrived
	in.write(1, 2)

	looked := in.count(shelflife.StepLookup, shelflife.OK)
	var late []<-chan result
	for range 20 {
		late = append(late, in.beginRead(1))
	}
	in.await(looked+20, shelflife.StepLookup, shelflife.OK)
	loading.open()
	w.check(<-early, 1)
	for _, read := range late {
		w.check(<-read, 2)
	}
}

func TestStoreRefusesAnOlderVersion(t *testing.T) {
	w := newWorld(t)
	slow, quick := w.start(), w.start(setup{Options: shelflife.Options{RebuildWait: time.Millisecond}})
	storing := slow.before(shelflife.StepStore).holdNext()
	slow.want(1, 1)
	<-storing.arrived
	quick.write(1, 2)
	quick.warm(1, 2) // It does not wait long for the mutex.
	storing.open()
	slow.hub.Close()
	if slow.count(shelflife.StepStore, shelflife.Refused) != 1 {
		t.Error("the older entry replaced the newer")
	}
	w.start().wantTier(1, 2, shelflife.Redis)
}

func TestFirstClientHangingUpFailsNobodyElse(t *testing.T) {
	w := newWorld(t)
	in := w.start()
	loading := in.afterLoad.holdNext()
	ctx, hangUp := context.WithCancel(t.Context())
	go func() { <-loading.arrived; hangUp() }()
	if _, err := in.prices.Get(ctx, 1); !errors.Is(err, context.Canceled) {
		t.Errorf("the first read gave %v", err)
	}
	second := in.beginRead(1)
	loading.open()
	w.check(<-second, 1)
	w.wantLoads(1)
}

func TestMissesPastTheCapAreShedAndHitsGoOn(t *testing.T) {
	w := newWorld(t)
	in := w.start(setup{Options: shelflife.Options{MaxMisses: 1}})
	in.warm(1, 1)
	loading := in.afterLoad.holdNext()
	ctx, hangUp := context.WithCancel(t.Context())
	defer hangUp()
	gone := make(chan struct{})
	go func() { _, _ = in.prices.Get(ctx, 2); close(gone) }()
	<-loading.arrived
	for _, state := range []string{"waits", "has hung up"} {
		if _, err := in.prices.Get(t.Context(), 3); !errors.Is(err, shelflife.ErrOverloaded) {
			t.Errorf("while the first miss %s, another gave %v", state, err)
		}
		if in.wantTier(1, 1, shelflife.Near); state == "waits" {
			hangUp()
			<-gone
		}
	}
	loading.open()
}

func TestBusyEntryIsRefreshedBeforeItExpires(t *testing.T) {
	w := newWorld(t)
	in := w.start(setup{spec: shelflife.Spec[int64, int64]{TTL: 2 * time.Second}})
	w.eventually("a refresh", func() bool { return in.want(1, 1).Found && in.count(shelflife.StepRefresh, shelflife.OK) > 0 })
	if w.loads.Load() < 2 {
		t.Error("the refresh loaded nothing")
	}
}

func TestEntriesExpireInMemoryAndInRedis(t *testing.T) {
	w := newWorld(t)
	in := w.start(setup{Options: shelflife.Options{ShortTTL: 50 * time.Millisecond}})
	in.warm(1, 1)
	in.want(404, 0)
	w.eventually(`"not found" to expire`, func() bool { return in.want(404, 0).Tier == shelflife.Miss })
	if ttl := w.DialRedis().PTTL(t.Context(), in.entryName(1)).Val(); ttl < 7*time.Minute || ttl > 10*time.Minute {
		t.Errorf("a value lives for %v", ttl)
	}
}
