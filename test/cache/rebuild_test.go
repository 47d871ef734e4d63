package cache_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"example.com/shelflife/internal/cache"
	"example.com/shelflife/internal/stack/stacktest"
)

func TestStampedeOnTwoInstancesLoadsOnce(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	instances := []*instance{w.start(cache.Options{}), w.start(cache.Options{})}

	slow := instances[0].holdBeforeLoad()
	reads := []*pending{instances[0].beginRead(t.Context())}
	slow.awaitArrival()
	for i := 1; i < 500; i++ {
		reads = append(reads, instances[i%2].beginRead(t.Context()))
	}
	slow.open()

	for _, read := range reads {
		read.wait()
	}
	w.wantLoads(1)
	for i, read := range reads {
		got := read.result
		w.want(got, version(1))
		if leader := i == 0; got.Tier != cache.Miss || got.Stored != leader || got.Collapsed == leader {
			t.Fatalf("read %d is reported as %+v", i, got)
		}
	}
}

func TestDoubleCheckSkipsTheLoad(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	a, b := w.start(cache.Options{}), w.start(cache.Options{})

	missed := a.holdReply("hmget")
	late := a.begin(func() (cache.Result, error) { return a.Read(t.Context(), key) })
	missed.awaitArrival()
	b.read()
	stacktest.Eventually(t, "the mutex to be free", func() bool { return !w.exists(w.entry(key) + ":mutex") })
	missed.open()

	w.want(late.wait(), version(1))
	w.wantLoads(1)
}

func TestFirstClientHangingUpFailsNobodyElse(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	a := w.start(cache.Options{})

	slow := a.holdBeforeLoad()
	impatient, hangUp := context.WithCancel(t.Context())
	first := a.beginRead(impatient)
	slow.awaitArrival()
	var others []*pending
	for range 199 {
		others = append(others, a.beginRead(t.Context()))
	}
	hangUp()
	if <-first.done; !errors.Is(first.err, context.Canceled) {
		t.Fatalf("the first read ended with %v", first.err)
	}
	slow.open()

	for _, read := range others {
		w.want(read.wait(), version(1))
	}
	w.wantLoads(1)
}

func TestBrokenLoadReleasesItsWaiters(t *testing.T) {
	t.Parallel()
	for name, breakLoad := range map[string]func() error{
		"error": func() error { return errors.New("broken load") },
		"panic": func() error { panic("broken load") },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			a, b := w.start(cache.Options{}), w.start(cache.Options{})

			loading := w.gate()
			a.replaceLoad(func(context.Context, []string) ([]cache.Row, error) {
				loading.pass()
				return nil, breakLoad()
			})
			broken := a.beginRead(t.Context())
			loading.awaitArrival()
			here, elsewhere := a.beginRead(t.Context()), b.beginRead(t.Context())
			loading.open()

			if <-broken.done; broken.err == nil || !strings.Contains(broken.err.Error(), "broken load") {
				t.Errorf("the broken read ended with %v", broken.err)
			}
			w.want(here.wait(), version(1))
			w.want(elsewhere.wait(), version(1))
			if a.count(cache.StepMutex, cache.Busy)+b.count(cache.StepMutex, cache.Busy) > 0 {
				t.Error("a waiter sat out its whole wait: the mutex was not freed")
			}
		})
	}
}

func TestDeadHolderLosesTheMutex(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	doomed, b := w.start(cache.Options{LockLease: time.Second}), w.start(cache.Options{})

	loading := doomed.holdBeforeLoad()
	doomed.beginRead(t.Context())
	loading.awaitArrival()
	var reads []*pending
	for range 50 {
		reads = append(reads, b.beginRead(t.Context()))
	}
	w.OK(doomed.client.Close()) // It renews and releases nothing from now on.

	for _, read := range reads {
		w.want(read.wait(), version(1))
	}
	w.wantLoads(1)
	if b.count(cache.StepMutex, cache.Busy) > 0 {
		t.Error("the waiters sat out their whole wait: the lease did not end")
	}
}

func TestStuckHolderDelaysOthersOnlyUpToTheBound(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	stuck, b := w.start(cache.Options{}), w.start(cache.Options{RebuildWait: 10 * time.Millisecond})

	loading := stuck.holdBeforeLoad()
	stuck.beginRead(t.Context())
	loading.awaitArrival()

	w.want(b.read(), version(1))
	if b.count(cache.StepMutex, cache.Busy) != 1 {
		t.Error("the read did not wait for the mutex")
	}
}

func TestWriterGoesBetweenOverlappingRebuilds(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	patient := cache.Options{LockWait: forever}
	a, b, writer := w.start(patient), w.start(patient), w.start(patient)

	loading := w.gate()
	a.replaceLoad(func(context.Context, []string) ([]cache.Row, error) {
		loading.pass()
		return nil, errors.New("too slow") // The key stays cold, so the next rebuild follows.
	})
	a.beginRead(t.Context())
	loading.awaitArrival()
	next := b.beginRead(t.Context())

	write := writer.begin(func() (cache.Result, error) {
		_, err := writer.Write(t.Context(), key, func(ctx context.Context) ([]cache.Row, error) {
			return []cache.Row{version(2)}, w.store(ctx, version(2))
		})
		return cache.Result{}, err
	})
	stacktest.Eventually(t, "the writer to queue behind the rebuild", func() bool {
		return w.redis.HLen(t.Context(), w.entry(key)+":rw").Val() == 2
	})
	loading.open()

	write.wait()
	w.want(next.wait(), version(2))
	if writer.count(cache.StepWriteLock, cache.OK) != 1 {
		t.Error("the writer went on without its lock")
	}
}

func TestMissesPastTheCapAreShedAndHitsGoOn(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	a := w.start(cache.Options{MaxMisses: 2})
	a.write(rowAt("hot", 1))
	_, err := a.Read(t.Context(), "hot")
	w.OK(err)

	slow := a.holdBeforeLoad()
	first, second := a.beginRead(t.Context()), a.beginRead(t.Context())
	if _, err := a.Read(t.Context(), key); !errors.Is(err, cache.ErrOverloaded) {
		t.Errorf("a third miss ended with %v", err)
	}
	if _, err := a.ReadMany(t.Context(), []string{key}); !errors.Is(err, cache.ErrOverloaded) {
		t.Errorf("a batch ended with %v", err)
	}
	hit, err := a.Read(t.Context(), "hot")
	w.OK(err)
	w.want(hit, rowAt("hot", 1))

	slow.open()
	w.want(first.wait(), version(1))
	w.want(second.wait(), version(1))
}

func TestLoadsThatOutliveTheirClientsCountAgainstTheCap(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	a := w.start(cache.Options{MaxMisses: 1})

	slow := a.holdBeforeLoad()
	impatient, hangUp := context.WithCancel(t.Context())
	first := a.beginRead(impatient)
	slow.awaitArrival()
	hangUp()
	<-first.done

	if _, err := a.Read(t.Context(), "another"); !errors.Is(err, cache.ErrOverloaded) {
		t.Errorf("a second load ended with %v", err)
	}
}
