package cache_test

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"example.com/shelflife/internal/cache"
	"example.com/shelflife/internal/stack/stacktest"
)

// jam holds every round trip that starts with one of these commands, and counts them.
func (in *instance) jam(commands ...string) (g *gate, held *atomic.Int64) {
	g, held = in.w.gate(), new(atomic.Int64)
	in.intercept(func(cmds []redis.Cmder, send func() error) error {
		for _, command := range commands {
			if cmds[0].Name() == command {
				defer g.pass()
				defer held.Add(1)
			}
		}
		return send()
	})
	return g, held
}

func TestInvalidationDoesNotWaitBehindReads(t *testing.T) {
	t.Parallel()
	for _, jammed := range []string{"hmget", "set"} {
		t.Run(jammed, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			a := w.start(cache.Options{})
			g, held := a.jam(jammed)
			var reads []*pending
			for i := range 300 {
				reads = append(reads, a.begin(func() (cache.Result, error) { return a.Read(t.Context(), strconv.Itoa(i)) }))
			}
			g.awaitArrival()

			deferred, err := a.Write(t.Context(), "", func(ctx context.Context) ([]cache.Row, error) {
				return []cache.Row{version(2)}, w.store(ctx, version(2))
			})

			if deferred || err != nil || held.Load() > 9 { // three for each master
				t.Errorf("the write gave %v, %v, while reads held %d connections", deferred, err, held.Load())
			}
			g.open()
			for _, read := range reads {
				<-read.done
			}
		})
	}
}

func TestOurOwnQueueIsShedAndNeverBlamedOnRedis(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.start(cache.Options{}).read()
	a := w.start(cache.Options{RedisTimeout: 2 * time.Second})
	g, _ := a.jam("hmget")

	keys := make([]string, 100)
	for i := range keys {
		keys[i] = key
	}
	var batches []*pending
	stacktest.Eventually(t, "a batch to be shed", func() bool { // By then the others have waited past the timeout.
		batches = append(batches, a.begin(func() (cache.Result, error) {
			results, err := a.ReadMany(t.Context(), keys)
			return append(results, cache.Result{})[0], err
		}))
		<-time.After(50 * time.Millisecond) // A pace, to keep the line short.
		return a.count(cache.StepLookup, cache.Overloaded) > 0
	})
	g.open()

	for _, batch := range batches {
		if <-batch.done; !errors.Is(batch.err, cache.ErrOverloaded) && batch.result.Tier != cache.Redis {
			t.Fatalf("a batch ended with the tier %q and %v", batch.result.Tier, batch.err)
		}
	}
	w.wantLoads(1)
}

func TestInvalidationTriesAgainBeforeItGivesUp(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	a, b := w.start(cache.Options{}), w.start(cache.Options{})
	b.read()

	var tries atomic.Int64
	a.intercept(func(_ []redis.Cmder, send func() error) error {
		if tries.Add(1) <= 3 { // the write lock, and two invalidations
			return errors.New("connection closed while idle")
		}
		return send()
	})
	if a.write(version(2)) {
		t.Error("the write was deferred")
	}
	w.want(b.read(), version(2))
}

func TestWriterDoesNotReadWhatItCouldNotInvalidate(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	_, a := w.journaled(shortLease)

	a.intercept(func(cmds []redis.Cmder, send func() error) error {
		if cmds[0].Name() == "evalsha" {
			return errors.New("cut off")
		}
		return send()
	})
	if !a.write(version(2)) {
		t.Fatal("the write was not deferred")
	}

	w.want(a.read(), version(2))
	w.want(a.beginBatch().wait(), version(2))
	a.intercept(nil)
	stacktest.Eventually(t, "hits to return", func() bool { return a.read().Tier == cache.Redis })
}

func TestRedisThatRefusesWritesIsNotRead(t *testing.T) {
	w := newWorld(t)
	a, b := w.journaled(shortLease)

	w.setRedis("min-replicas-to-write", "9", "0")
	if !a.write(version(2)) {
		t.Error("the write was not deferred")
	}

	w.want(b.read(), version(2))
}

func TestMissTakesThreeRoundTripsToRedis(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.start(cache.Options{}).write(version(1)) // It teaches Redis the lock's script,
	b := w.start(cache.Options{})
	b.read() // and this the others.
	w.evict()
	var trips []string
	b.intercept(func(cmds []redis.Cmder, send func() error) error {
		trips = append(trips, cmds[0].Name())
		return send()
	})
	got := b.read()

	if !got.Stored || len(trips) != 3 || w.exists(w.entry(key)+":mutex") || w.exists(w.entry(key)+":rw") {
		t.Errorf("stored: %v, after %q; it must have left no lock", got.Stored, trips)
	}
}

func TestReaderWaitsForOneWriteButNotForASeriesOfThem(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	a, b := w.start(cache.Options{LockWait: forever}), w.start(cache.Options{LockWait: forever})
	heldWrite := func(row cache.Row) (*gate, *pending) {
		locked := w.gate()
		write := a.begin(func() (cache.Result, error) {
			_, err := a.Write(t.Context(), key, func(ctx context.Context) ([]cache.Row, error) {
				locked.pass()
				return []cache.Row{row}, w.store(ctx, row)
			})
			return cache.Result{}, err
		})
		locked.awaitArrival()
		return locked, write
	}

	locked, write := heldWrite(version(2))
	read := b.beginRead(t.Context())
	stacktest.Eventually(t, "the reader to queue", func() bool { return b.tripsOf("evalsha") > 1 })
	locked.open()
	write.wait()
	w.want(read.wait(), version(2))

	a.write(version(3))
	locked, write = heldWrite(version(4))
	w.want(b.read(), version(3))
	locked.open()
	write.wait()
	w.want(b.read(), version(4))
}

func TestMadeUpKeysDoNotFillRedis(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	a := w.start(cache.Options{})
	a.Cache = a.Sibling(cache.Kind{AbsentPerSecond: 1, Load: func(ctx context.Context, keys []string) (tagged []cache.Tagged, err error) {
		rows, err := w.load(ctx, keys)
		for _, row := range rows {
			tagged = append(tagged, cache.Tagged{Row: row})
		}
		return tagged, err
	}})
	_, err := a.Read(t.Context(), strings.Repeat("long", 3200)) // That uses up the share of a hundred seconds.
	w.OK(err)

	results, err := a.ReadMany(t.Context(), []string{"one more", key})
	w.OK(err)
	single, err := a.Read(t.Context(), "and another")
	w.OK(err)

	if results[0].Found() || single.Found() || w.exists(w.entry("one more")) || w.exists(w.entry("and another")) {
		t.Error("a made-up key was found, or left an entry")
	}
	if w.want(results[1], version(1)); !results[1].Stored {
		t.Error("a real row was not stored")
	}
}
