package cache_test

import (
	"strconv"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"example.com/shelflife/internal/cache"
)

func TestReadGoesFromMissToRedisToNear(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	a := w.start(cache.Options{NearTTL: forever})

	for _, tier := range []cache.Tier{cache.Miss, cache.Redis, cache.Near} {
		got := a.read()
		w.want(got, version(1))
		if got.Tier != tier {
			t.Fatalf("tier = %s, want %s", got.Tier, tier)
		}
	}
	w.wantLoads(1)
}

func TestBatchKeepsOrderAndLoadsItsMissesTogether(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	a := w.start(cache.Options{})
	w.commit(rowAt("jug", 3))
	w.commit(rowAt("cup", 7))
	a.read()

	keys := []string{"jug", "nothing", key, "cup", "jug"}
	rows := []cache.Row{rowAt("jug", 3), rowAt("nothing", cache.Absent), version(1), rowAt("cup", 7), rowAt("jug", 3)}
	for range 2 {
		results, err := a.ReadMany(t.Context(), keys)
		w.OK(err)
		for i, row := range rows {
			w.want(results[i], row)
		}
		w.wantLoads(2) // one for the first read, one for the batch, none for its repeat
	}
}

func TestNotFoundIsCachedBriefly(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	a := w.start(cache.Options{TTL: time.Hour})
	w.commit(version(cache.Absent))

	for range 3 {
		w.want(a.read(), version(cache.Absent))
	}
	w.wantLoads(1)
	if ttl := w.ttl(key); ttl <= 0 || ttl > forever {
		t.Errorf("TTL = %v, want the short one", ttl)
	}
}

func TestTTLIsJitteredAndNeverExtended(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	const ttl = 1000 * time.Hour
	a := w.start(cache.Options{TTL: ttl})

	hours := map[time.Duration]bool{}
	for i := range 10 {
		name := strconv.Itoa(i)
		w.commit(rowAt(name, 1))
		_, err := a.Read(t.Context(), name)
		w.OK(err)
		got := w.ttl(name)
		if got > ttl || got < ttl*89/100 {
			t.Fatalf("TTL = %v, want within a tenth below %v", got, ttl)
		}
		hours[got.Truncate(time.Hour)] = true
	}
	if len(hours) == 1 {
		t.Error("ten entries expire in the same hour of a hundred")
	}

	a.read()
	w.OK(w.redis.Expire(t.Context(), w.entry(key), time.Hour).Err())
	if a.read(); w.ttl(key) > time.Hour {
		t.Error("a hit extended the TTL")
	}
}

func TestRepeatedInvalidationNeverProlongsAFloor(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	a := w.start(cache.Options{ShortTTL: time.Hour})
	w.OK(a.Invalidate(t.Context(), version(9)))
	w.OK(w.redis.Expire(t.Context(), w.entry(key), forever).Err())

	a.write(version(2))
	w.want(a.read(), version(2))

	if ttl := w.ttl(key); ttl <= 0 || ttl > forever {
		t.Errorf("TTL = %v: a floor that is too high would keep the row uncached", ttl)
	}
}

func TestDamagedEntryIsReloadedAndRepaired(t *testing.T) {
	t.Parallel()
	hash := func(fields ...string) func(*world) error {
		return func(w *world) error { return w.redis.HSet(w.Context(), w.entry(key), fields).Err() }
	}
	for name, damage := range map[string]func(*world) error{
		"a string":          func(w *world) error { return w.redis.Set(w.Context(), w.entry(key), "junk", 0).Err() },
		"a list":            func(w *world) error { return w.redis.LPush(w.Context(), w.entry(key), "junk").Err() },
		"no version":        hash("format", "f", "data", "junk"),
		"version 0":         hash("version", "0", "format", "f", "data", "junk"),
		"version in words":  hash("version", "one", "format", "f", "data", "junk"),
		"version as float":  hash("version", "1e3", "format", "f", "data", "junk"),
		"version too large": hash("version", "9007199254740992", "format", "f", "data", "junk"),
		"no format":         hash("version", "1", "data", "junk"),
		"another format":    hash("version", "1", "format", "g", "data", "junk"),
		"an empty ticket":   hash("ticket", ""),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			a := w.start(cache.Options{Format: "f"})
			w.OK(damage(w))

			w.want(a.read(), version(1))
			if got := a.read(); got.Tier != cache.Redis || w.ttl(key) <= 0 {
				t.Errorf("not repaired: tier %s, TTL %v", got.Tier, w.ttl(key))
			}

			w.evict()
			w.OK(damage(w))
			if a.write(version(2)) {
				t.Error("the invalidation failed")
			}
			w.want(a.read(), version(2))
		})
	}
}

func TestFormatsInvalidateEachOtherDuringADeploy(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	older, newer := w.start(cache.Options{Format: "1"}), w.start(cache.Options{Format: "2"})

	older.read()
	if got := newer.read(); !got.Stored {
		t.Fatalf("another format's entry was served: %+v", got)
	}
	older.write(version(2))
	w.want(newer.read(), version(2))
}

func TestScriptsSurviveScriptFlush(t *testing.T) {
	w := newWorld(t)
	a := w.start(cache.Options{})
	a.read()
	w.eachMaster(func(master redis.Cmdable) error { return master.ScriptFlush(t.Context()).Err() })

	if a.write(version(2)) {
		t.Error("the invalidation failed")
	}
	got := a.read()
	w.want(got, version(2))
	if !got.Stored {
		t.Error("the fill failed")
	}
}

func TestPurgeRemovesOurKeysAndNoOthers(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	prefix := w.ID + "*[a]?" // glob characters are plain text
	a := w.start(cache.Options{Prefix: prefix})

	var ours []string
	var rows []cache.Row
	for i := range 2500 {
		rows = append(rows, rowAt(strconv.Itoa(i), 1))
		ours = append(ours, prefix+":{"+strconv.Itoa(i)+"}")
	}
	w.OK(a.Invalidate(t.Context(), rows...))
	if !w.exists(ours[0]) {
		t.Fatal("the test has the keys' names wrong")
	}
	theirs := []string{prefix, prefix + ":sessions", prefix + ":2:{1}", w.ID + "xax:{1}"}
	for _, name := range theirs {
		w.OK(w.redis.Set(t.Context(), name, "theirs", forever).Err())
	}

	w.OK(a.Purge(t.Context()))

	for _, name := range ours {
		if w.exists(name) {
			t.Fatalf("%s survived", name)
		}
	}
	for _, name := range theirs {
		if !w.exists(name) {
			t.Errorf("%s was removed", name)
		}
	}
}
