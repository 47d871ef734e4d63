package cache_test

import (
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"example.com/shelflife/internal/cache"
	"example.com/shelflife/internal/cache/journal"
	"example.com/shelflife/internal/stack/stacktest"
)

// Each test here forces the schedule of one rule of the journal.
// test/slow/guards takes each rule out in turn, and sees its test fail.

const (
	shortLease = 20 * time.Millisecond
	// longLease is for schedules in which a read must fall inside a lease, also on a busy machine.
	longLease = time.Second
)

// journaled gives a writer and a reader who has a copy of key that the journal vouches for.
func (w *world) journaled(lease time.Duration) (writer, reader *instance) {
	opts := cache.Options{NearTTL: lease, TrustJournal: true, RedisTimeout: 16 * time.Second}
	writer, reader = w.start(opts), w.start(opts)
	reader.awaitVouched(key, lease)
	return writer, reader
}

// awaitVouched reads until a copy answers that is older than the lease.
func (in *instance) awaitVouched(key string, lease time.Duration) {
	in.w.Helper()
	lookedUp := time.Now()
	stacktest.Eventually(in.w.T, "a copy that the journal vouches for", func() bool {
		began := time.Now()
		result, err := in.Read(in.w.Context(), key)
		if in.w.OK(err); result.Tier != cache.Near {
			lookedUp = time.Now()
		}
		return began.Sub(lookedUp) > lease
	})
}

// awaitPoll reads until a poll that was sent after the call has been applied.
func (in *instance) awaitPoll(key string) {
	in.w.Helper()
	polls := in.tripsOf("xrange")
	stacktest.Eventually(in.w.T, "a poll", func() bool {
		_, err := in.Read(in.w.Context(), key)
		in.w.OK(err)
		return in.tripsOf("xrange") > polls+2
	})
}

func (w *world) journal() string { return journal.Name(w.ID) }

func isAppend(cmds []redis.Cmder) bool {
	return strings.HasPrefix(cmds[0].Name(), "eval") && strings.HasSuffix(cmds[0].Args()[3].(string), "{journal}:log")
}

func TestCopyLivesUntilItsOwnKeyChanges(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	a, b := w.journaled(shortLease)

	a.write(rowAt("jug", 1))
	stacktest.Eventually(t, "a near hit that no lookup came before", func() bool {
		lookups := b.tripsOf("hmget")
		a.write(rowAt("jug", 2))
		return b.read().Tier == cache.Near && b.tripsOf("hmget") == lookups
	})

	for v := int64(2); v < 20; v++ {
		b.awaitVouched(key, shortLease)
		a.write(version(v))
		w.want(b.read(), version(v))
	}
}

func TestEveryInvalidationReachesTheJournal(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]func(*world, *instance){
		"a write": func(_ *world, a *instance) { a.write(version(2)) },
		"a relay's": func(w *world, a *instance) {
			w.commit(version(2))
			w.OK(a.Invalidate(w.Context(), version(2)))
		},
		"a retry": func(w *world, a *instance) {
			a.cutOff()
			a.write(version(2))
			a.intercept(nil)
			stacktest.Eventually(w.T, "the retry", func() bool { return a.count(cache.StepRetry, cache.OK) > 0 })
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			_, b := w.journaled(shortLease)
			a := w.start(cache.Options{WriteWait: shortLease}) // It has no near cache of its own.

			change(w, a)
			a.OutwaitCopies(t.Context())

			w.want(b.read(), version(2))
		})
	}
}

func TestAppendWaitsForTheInvalidation(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	a, b := w.journaled(shortLease)
	w.commit(version(2))

	slow := w.gate()
	a.intercept(func(cmds []redis.Cmder, send func() error) error {
		if cmds[0].Name() == "evalsha" && !isAppend(cmds) { // Holding a handshake would hold an early append too.
			slow.pass()
		}
		return send()
	})
	invalidation := a.begin(func() (cache.Result, error) { return cache.Result{}, a.Invalidate(t.Context(), version(2)) })
	slow.awaitArrival()
	b.awaitPoll(key)
	b.awaitVouched(key, shortLease) // Had it heard of the change, it would now have copied the old entry again.
	slow.open()
	invalidation.wait()
	a.OutwaitCopies(t.Context())

	w.want(b.read(), version(2))
}

func TestWriterOutwaitsTheLease(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	a, b := w.journaled(longLease)

	a.write(version(2))

	w.want(b.read(), version(2))
}

func TestCopyIsStampedBeforeItsLookup(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	opts := cache.Options{NearTTL: shortLease, TrustJournal: true}
	a, b := w.start(opts), w.start(opts)
	a.write(rowAt("jug", 1))
	b.awaitVouched("jug", shortLease)
	a.read()

	replied := b.holdReply("hmget")
	delayed := b.begin(func() (cache.Result, error) { return b.Read(t.Context(), key) })
	replied.awaitArrival()
	a.write(version(2))
	b.awaitPoll("jug")
	replied.open()

	w.want(delayed.wait(), version(1))
	w.want(b.read(), version(2))
}

// heldPoll returns once a read has started a poll, and Redis has answered it.
func (in *instance) heldPoll() (replied *gate, read *pending) {
	in.OutwaitCopies(in.w.Context())
	replied = in.holdReply("xrange")
	read = in.begin(func() (cache.Result, error) { return in.Read(in.w.Context(), key) })
	stacktest.Eventually(in.w.T, "a poll", func() bool {
		select {
		case <-read.done: // It met the end of an earlier poll.
			read = in.begin(func() (cache.Result, error) { return in.Read(in.w.Context(), key) })
		default:
		}
		return replied.arrived.Load()
	})
	return replied, read
}

func TestLeaseCountsFromThePollsRequest(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	a, b := w.journaled(longLease / 2)

	replied, early := b.heldPoll()
	a.write(version(2))
	replied.open()
	early.wait()

	w.want(b.read(), version(2))
}

func TestReadDoesNotJoinAnOlderPoll(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	a, b := w.journaled(shortLease)

	b.heldPoll()
	a.write(version(2))

	w.want(b.read(), version(2))
}

func TestEntriesAreAppliedBeforeTheLeaseIsRenewed(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	a, b := w.journaled(longLease)
	a.write(version(2))

	b.heldPoll()

	w.want(b.read(), version(2))
}

func TestLostJournalDropsEveryCopy(t *testing.T) {
	t.Parallel()
	for name, lose := range map[string]func(w *world, seen redis.XMessage) error{
		"evicted": func(w *world, _ redis.XMessage) error { return w.redis.Del(w.Context(), w.journal()).Err() },
		"trimmed": func(w *world, _ redis.XMessage) error {
			w.OK(w.start(cache.Options{}).Invalidate(w.Context(), rowAt("jug", 1)))
			return w.redis.XTrimMaxLen(w.Context(), w.journal(), 1).Err()
		},
		"begun anew with the same id": func(w *world, seen redis.XMessage) error {
			w.OK(w.redis.Del(w.Context(), w.journal()).Err())
			return w.redis.XAdd(w.Context(), &redis.XAddArgs{Stream: w.journal(), ID: seen.ID, Values: []string{"nonce", "x", "marks", ""}}).Err()
		},
		"overwritten": func(w *world, _ redis.XMessage) error { return w.redis.Set(w.Context(), w.journal(), "junk", 0).Err() },
		"unreadable": func(w *world, _ redis.XMessage) error {
			last := w.redis.XRevRangeN(w.Context(), w.journal(), "+", "-", 1).Val()[0]
			w.OK(w.redis.XDel(w.Context(), w.journal(), last.ID).Err())
			return w.redis.XAdd(w.Context(), &redis.XAddArgs{Stream: w.journal(), Values: []string{"marks", "?"}}).Err()
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			a, b := w.journaled(shortLease)
			b.OutwaitCopies(t.Context())
			seen := w.redis.XRevRangeN(t.Context(), w.journal(), "+", "-", 1).Val()[0]

			a.write(version(2))
			w.OK(lose(w, seen))

			w.want(b.read(), version(2))
			b.awaitVouched(key, shortLease)
		})
	}
}

func TestFullRedisDeletesTheJournal(t *testing.T) {
	w := newWorld(t)
	a, b := w.journaled(shortLease)

	w.setRedis("maxmemory", "1", "0")
	if a.write(version(2)) {
		t.Error("the write was deferred")
	}

	w.want(b.read(), version(2))
}

func TestWriteThatMissesTheJournalIsDeferred(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	a, b := w.journaled(shortLease)

	a.intercept(func(cmds []redis.Cmder, send func() error) error {
		if isAppend(cmds) {
			return errors.New("cut off")
		}
		return send()
	})
	if !a.write(version(2)) {
		t.Fatal("the write does not admit that other instances have not heard of it")
	}
	a.intercept(nil)

	stacktest.Eventually(t, "the retry", func() bool { return b.read().Version == 2 })
}

func TestCopyDoesNotOutliveItsEntry(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	b := w.start(cache.Options{NearTTL: shortLease, TrustJournal: true, TTL: 2 * time.Second})
	b.awaitVouched(key, shortLease)

	w.commit(version(2)) // Nobody tells the cache.
	stacktest.Eventually(t, "the entry to expire", func() bool { return !w.exists(w.entry(key)) })
	b.OutwaitCopies(t.Context())

	w.want(b.read(), version(2))
}

func TestPurgeRemovesTheJournalLast(t *testing.T) {
	t.Parallel()
	for name, failure := range map[string]error{"it succeeds": nil, "it fails": errors.New("cut off")} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			a, b := w.journaled(shortLease)
			w.commit(version(2))
			b.OutwaitCopies(t.Context())
			w.OK(w.redis.Del(t.Context(), w.journal()).Err()) // as an early page of the scan may

			scanned := w.gate()
			a.intercept(func(cmds []redis.Cmder, send func() error) error {
				if cmds[0].Name() != "unlink" || cmds[0].Args()[1] == w.journal() {
					return send()
				}
				scanned.pass()
				return errors.Join(send(), failure)
			})
			purge := a.begin(func() (cache.Result, error) { return cache.Result{}, a.Purge(t.Context()) })
			scanned.awaitArrival()
			b.awaitPoll(key)
			b.awaitVouched(key, shortLease)
			scanned.open()
			if <-purge.done; !errors.Is(purge.err, failure) {
				t.Fatalf("the purge ended with %v", purge.err)
			}
			a.OutwaitCopies(t.Context())

			w.want(b.read(), version(2))
		})
	}
}

func TestJournalIsNotTrustedBesideOlderWriters(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	var upgrading atomic.Bool
	unaware := w.start(cache.Options{NearTTL: shortLease})
	told := w.start(cache.Options{NearTTL: shortLease, TrustJournal: true, Upgrading: upgrading.Load})
	told.awaitVouched(key, shortLease)
	stacktest.Eventually(t, "a near hit", func() bool { return unaware.read().Tier == cache.Near })

	upgrading.Store(true)
	told.OutwaitCopies(t.Context())
	w.commit(version(2)) // An older writer invalidates, appends nothing, and waits.
	w.evict()
	told.OutwaitCopies(t.Context())

	w.want(unaware.read(), version(2))
	w.want(told.read(), version(2))
}

func TestUpgradingWriterOutwaitsOlderReaders(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	a := w.start(cache.Options{Upgrading: func() bool { return true }})
	start := time.Now()
	a.OutwaitCopies(t.Context())
	if waited := time.Since(start); waited < 10*time.Millisecond {
		t.Errorf("it waited %v, and their copies live 10ms", waited)
	}
}

func TestIdleInstanceSendsNothingAndTheJournalStaysCapped(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	_, b := w.journaled(shortLease)
	a := w.start(cache.Options{})
	b.OutwaitCopies(t.Context())
	polls := b.tripsOf("xrange")

	var writers []*pending
	for range 100 {
		writers = append(writers, a.begin(func() (_ cache.Result, err error) {
			for n := 0; n < journal.MaxEntries/100+10 && err == nil; n++ {
				err = a.Invalidate(t.Context(), rowAt("jug", 1))
			}
			return cache.Result{}, err
		}))
	}
	for _, writer := range writers {
		writer.wait()
	}

	if b.tripsOf("xrange") > polls+1 { // One may have been under way.
		t.Error("an instance without reads has polled")
	}
	if n := w.redis.XLen(t.Context(), w.journal()).Val(); n < journal.MaxEntries || n > journal.MaxEntries+200 {
		t.Errorf("the journal has %d entries", n)
	}
}

func TestPollCatchesUpOverSeveralPages(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	a, b := w.journaled(shortLease)
	_, err := w.redis.Pipelined(t.Context(), func(pipe redis.Pipeliner) error {
		for range 2500 {
			pipe.XAdd(t.Context(), &redis.XAddArgs{Stream: w.journal(), Values: []string{"nonce", "x", "marks", ""}})
		}
		return nil
	})
	w.OK(err)

	a.write(version(2))

	w.want(b.read(), version(2))
}
