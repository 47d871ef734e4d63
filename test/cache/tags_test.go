package cache_test

import (
	"context"
	"strconv"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"example.com/shelflife/internal/cache"
	"example.com/shelflife/internal/stack/stacktest"
)

// In these tests the writer touches only the tag, as when a row that the value is joined with changes.
const shelf = "shelf"

// How a row comes by its tag.
const (
	fromKey  = "from its key"
	fromLoad = "from its load"
)

func (w *world) startTagged(how string, opts cache.Options) *instance {
	in := w.start(opts)
	kind := cache.Kind{Unversioned: true, LoadsTags: how == fromLoad}
	if how == fromKey {
		kind.KeyTags = func(string) []string { return []string{shelf} }
	}
	kind.Load = func(ctx context.Context, keys []string) (tagged []cache.Tagged, err error) {
		rows, err := in.load(ctx, keys)
		for _, row := range rows {
			row.Version = 1
			tagged = append(tagged, cache.Tagged{Row: row, Tags: []string{shelf}})
		}
		return tagged, err
	}
	in.Cache = in.Sibling(kind)
	return in
}

func (in *instance) writeShelf(row cache.Row) {
	in.w.Helper()
	_, err := in.Write(in.w.Context(), "", func(ctx context.Context) ([]cache.Row, error) {
		return []cache.Row{{Key: shelf}}, in.w.store(ctx, row)
	})
	in.w.OK(err)
}

// unversioned is key's row at v, as a tagged cache gives it.
func unversioned(v int64) cache.Row {
	row := version(v)
	row.Version = 1
	return row
}

func eachWayToTag(t *testing.T, test func(w *world, how string)) {
	t.Parallel()
	for _, how := range []string{fromKey, fromLoad} {
		t.Run(how, func(t *testing.T) {
			t.Parallel()
			test(newWorld(t), how)
		})
	}
}

func TestHitComparesItsTokens(t *testing.T) {
	eachWayToTag(t, func(w *world, how string) {
		a, b := w.startTagged(how, cache.Options{}), w.startTagged(how, cache.Options{})
		for v := int64(2); v < 5; v++ {
			if b.read(); b.read().Tier != cache.Redis {
				w.Fatal("the row was not cached")
			}
			a.writeShelf(version(v))
			w.want(b.read(), unversioned(v))
		}
		// Only the very first load can reveal a tag: later ones take the tags of the entry before.
		w.wantLoads(map[string]int64{fromKey: 4, fromLoad: 5}[how])
	})
}

func TestTokensAreTakenBeforeTheLoad(t *testing.T) {
	eachWayToTag(t, func(w *world, how string) {
		a, b := w.startTagged(how, cache.Options{}), w.startTagged(how, cache.Options{})

		loaded := a.holdAfterLoad()
		paused := a.beginRead(w.Context())
		loaded.awaitArrival()
		b.writeShelf(version(2))
		loaded.open()
		paused.wait()

		w.want(b.read(), unversioned(2))
	})
}

func TestTokenNeverRepeats(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	a := w.startTagged(fromKey, cache.Options{})
	var take redis.Cmder
	a.intercept(func(cmds []redis.Cmder, send func() error) error {
		if cmds[0].Name() == "evalsha" && cmds[0].Args()[3] == w.entry(shelf) {
			take = cmds[0]
		}
		return send()
	})
	a.read()
	a.intercept(nil)

	a.writeShelf(version(2))
	w.OK(w.redis.Del(t.Context(), w.entry(shelf)).Err())
	w.OK(w.redis.Do(t.Context(), take.Args()...).Err()) // A first try that timed out runs only now.

	w.want(a.read(), unversioned(2))
}

func TestNotFoundWithoutItsTagsIsNotStored(t *testing.T) {
	eachWayToTag(t, func(w *world, how string) {
		a := w.startTagged(how, cache.Options{})
		w.commit(version(cache.Absent))
		first := a.read()

		a.writeShelf(version(2))

		w.want(a.read(), unversioned(2))
		if first.Found() || first.Stored != (how == fromKey) {
			w.Errorf("the first read was %+v", first)
		}
	})
}

func TestNearCopyEndsWithItsTag(t *testing.T) {
	eachWayToTag(t, func(w *world, how string) {
		opts := cache.Options{NearTTL: shortLease, TrustJournal: true}
		a, b := w.startTagged(how, opts), w.startTagged(how, opts)
		b.awaitVouched(key, shortLease)

		a.writeShelf(version(2))

		w.want(b.read(), unversioned(2))
	})
}

func TestTaggedReadDoesNotJoinAnOlderLoad(t *testing.T) {
	eachWayToTag(t, func(w *world, how string) {
		a, b := w.startTagged(how, cache.Options{}), w.startTagged(how, cache.Options{})
		loaded := a.holdAfterLoad()
		a.beginRead(w.Context())
		loaded.awaitArrival()
		b.writeShelf(version(2))
		late, elsewhere := a.beginRead(w.Context()), b.beginRead(w.Context())
		loaded.open()

		w.want(late.wait(), unversioned(2))
		w.want(elsewhere.wait(), unversioned(2))
	})
}

func TestTaggedStampedeLoadsOnce(t *testing.T) {
	eachWayToTag(t, func(w *world, how string) {
		instances := []*instance{w.startTagged(how, cache.Options{}), w.startTagged(how, cache.Options{})}
		instances[0].read()
		stacktest.Eventually(w.T, "the mutex to be free", func() bool { return !w.exists(w.entry(key) + ":mutex") })
		instances[0].writeShelf(version(2))
		w.loads.Store(0)

		slow := instances[0].holdBeforeLoad()
		reads := []*pending{instances[0].beginRead(w.Context())}
		slow.awaitArrival()
		for i := range 100 {
			reads = append(reads, instances[i%2].beginRead(w.Context()))
		}
		slow.open()

		for _, read := range reads {
			w.want(read.wait(), unversioned(2))
		}
		w.wantLoads(1)
	})
}

func TestTagOutlivesItsRowsAndKeepsItsToken(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	a := w.startTagged(fromKey, cache.Options{TTL: time.Hour})
	a.read()
	w.OK(w.redis.Expire(t.Context(), w.entry(shelf), 2*forever).Err())

	w.commit(rowAt("jug", 1))
	_, err := a.Read(t.Context(), "jug")
	w.OK(err)

	if w.ttl(shelf) < 53*time.Minute || a.read().Tier != cache.Redis {
		t.Errorf("the tag has %v left, and its first row is a %s", w.ttl(shelf), a.read().Tier)
	}
}

func TestInvalidatingATagCostsTheSameForAnyNumberOfRows(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	a := w.startTagged(fromLoad, cache.Options{})
	w.Exec(`INSERT INTO ` + w.ID + ` SELECT i, 1, 'old' FROM generate_series(1, 600) AS i`)
	var keys []string
	for i := range 600 {
		keys = append(keys, strconv.Itoa(i+1))
	}
	wantAll := func(data string, tier cache.Tier) {
		t.Helper()
		results, err := a.ReadMany(t.Context(), keys)
		w.OK(err)
		for _, result := range results {
			if string(result.Data) != data || result.Tier != tier {
				t.Fatalf("wrong read: got %q from the tier %s, want %q from %s", result.Data, result.Tier, data, tier)
			}
		}
	}
	wantAll("old", cache.Miss)
	wantAll("old", cache.Redis)

	w.Exec(`UPDATE ` + w.ID + ` SET data = 'new'`)
	commands := 0
	a.intercept(func(cmds []redis.Cmder, send func() error) error {
		if cmds[0].Name() == "evalsha" {
			commands += len(cmds)
		}
		return send()
	})
	w.OK(a.Invalidate(t.Context(), cache.Row{Key: shelf}))
	a.intercept(nil)

	wantAll("new", cache.Miss)
	if commands != 2 {
		t.Errorf("it took %d commands, want the invalidation and the append", commands)
	}
}

func TestTaggedRowsAreLoadedEachTimeBesideOlderWriters(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	a := w.startTagged(fromKey, cache.Options{Upgrading: func() bool { return true }})
	a.read()

	w.commit(version(2)) // An older writer knows of no tags.

	w.want(a.read(), unversioned(2))
}
