package cache_test

import (
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"example.com/shelflife/internal/cache"
	"example.com/shelflife/internal/stack/stacktest"
)

// Each test here forces the one schedule that a guard exists for.
// test/slow/guards takes each guard out in turn, and sees its test fail.

func TestTicketStopsAPausedReaderAfterEviction(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	a, b := w.start(cache.Options{}), w.start(cache.Options{})

	loaded := a.holdAfterLoad()
	paused := a.beginRead(t.Context())
	loaded.awaitArrival()
	b.write(version(2))
	w.evict()
	loaded.open()

	w.want(paused.wait(), version(1)) // It began before the write, so this is allowed.
	w.want(b.read(), version(2))
}

func TestLateBeginCannotRestoreACancelledTicket(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	a, b := w.start(cache.Options{}), w.start(cache.Options{})

	var begin redis.Cmder
	a.intercept(func(cmds []redis.Cmder, send func() error) error {
		if strings.HasPrefix(cmds[0].Name(), "eval") {
			begin = cmds[0]
		}
		return send()
	})
	loaded := a.holdAfterLoad()
	paused := a.beginBatch()
	loaded.awaitArrival()
	a.intercept(nil)

	b.write(version(2))
	w.evict()
	w.OK(w.redis.Do(t.Context(), begin.Args()...).Err()) // A first try that timed out runs only now.
	loaded.open()
	paused.wait()

	w.want(b.read(), version(2))
}

func TestOverlappingRebuildsShareATicket(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	a, b := w.start(cache.Options{}), w.start(cache.Options{})

	firstLoaded, secondLoaded := a.holdAfterLoad(), b.holdAfterLoad()
	first := a.beginBatch()
	firstLoaded.awaitArrival()
	second := b.beginBatch()
	secondLoaded.awaitArrival()

	firstLoaded.open()
	if !first.wait().Stored {
		t.Error("a later rebuild cancelled an earlier one: a steady stream of them would never fill the key")
	}
	secondLoaded.open()
	w.want(second.wait(), version(1))
}

func TestFloorKeepsReadsFromGoingBack(t *testing.T) {
	t.Parallel()
	for _, oldFills := range []string{"after", "before"} {
		t.Run("the old row is offered "+oldFills+" the new", func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			a, b := w.start(cache.Options{}), w.start(cache.Options{})

			ticketed := a.holdBeforeLoad()
			newReader := a.beginBatch()
			ticketed.awaitArrival()
			w.evict() // Its ticket is gone, so its fill will be refused.

			loaded := b.holdAfterLoad()
			oldReader := b.beginBatch()
			loaded.awaitArrival()
			w.commit(version(2)) // The writer has yet to invalidate.

			if oldFills == "before" {
				loaded.open()
				oldReader.wait()
			}
			ticketed.open()
			w.want(newReader.wait(), version(2))
			loaded.open()
			oldReader.wait()

			w.want(b.read(), version(2))
		})
	}
}

func TestVersionThatWentBackStillInvalidates(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	a := w.start(cache.Options{})

	a.write(version(5))
	w.want(a.read(), version(5))
	a.write(version(2)) // as after a restore

	w.want(a.read(), version(2))
}

func TestMissDoesNotReadALaggingReplica(t *testing.T) {
	for name, row := range map[string]cache.Row{"update": version(2), "delete": version(cache.Absent)} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			a, b := w.start(cache.Options{}), w.start(cache.Options{})
			stacktest.Eventually(t, "the replica to serve a miss", func() bool {
				w.evict()
				return b.read().Source == "replica"
			})

			w.PauseReplay()
			a.write(row)
			w.eachMaster(func(master redis.Cmdable) error { return master.FlushAll(t.Context()).Err() })

			w.want(b.read(), row)
		})
	}
}

func TestReadAfterAWriteDoesNotJoinAnOlderLoad(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	a, b := w.start(cache.Options{}), w.start(cache.Options{})

	loaded := a.holdAfterLoad()
	early := a.beginRead(t.Context())
	loaded.awaitArrival()
	b.write(version(2))
	late := a.beginRead(t.Context())
	loaded.open()

	w.want(early.wait(), version(1))
	w.want(late.wait(), version(2))
	w.want(a.read(), version(2))
}

// nearTTL is long enough for a write and a read to fit inside it on a busy machine.
const nearTTL = 2 * time.Second

func TestWriterOutwaitsNearCopies(t *testing.T) {
	t.Parallel()
	for name, writer := range map[string]cache.Options{
		"with the same near TTL":       {NearTTL: nearTTL},
		"with none, but told how long": {WriteWait: nearTTL},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			a, b := w.start(writer), w.start(cache.Options{NearTTL: nearTTL})
			stacktest.Eventually(t, "a near hit", func() bool { return b.read().Tier == cache.Near })

			a.write(version(2))

			w.want(b.read(), version(2))
		})
	}
}

func TestReplyDelayedAcrossAWriteIsNotKeptNear(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	a, b := w.start(cache.Options{NearTTL: nearTTL}), w.start(cache.Options{NearTTL: nearTTL})
	a.read()

	replied := b.holdReply("hmget")
	delayed := b.begin(func() (cache.Result, error) { return b.Read(t.Context(), key) })
	replied.awaitArrival()
	a.write(version(2))
	replied.open()

	w.want(delayed.wait(), version(1))
	w.want(b.read(), version(2))
}

func TestFullRedisStillInvalidates(t *testing.T) {
	w := newWorld(t)
	a, b := w.start(cache.Options{}), w.start(cache.Options{})
	b.read()

	w.setRedis("maxmemory", "1", "0")
	a.write(version(2))

	got := b.read()
	w.want(got, version(2))
	if got.Tier != cache.Bypass {
		t.Errorf("tier = %s, so Redis was not full", got.Tier)
	}
}
