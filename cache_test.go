package shelflife_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/big"
	"reflect"
	"strings"
	"testing"
	"time"

	"example.com/shelflife"
)

func wantValue[K, V comparable](s *shop, c *shelflife.Cache[K, V], key K, want V) {
	s.Helper()
	if got, err := c.Get(s.Context(), key); err != nil || got != want {
		s.Fatalf("%v is %v (%v), want %v", c.Key(key), got, err, want)
	}
}

func TestOneWriteReachesSeveralCachesOnAnotherInstance(t *testing.T) {
	s := newShop(t)
	a, b := s.hub(), s.hub()
	names, counts := things[int, string](s, b, "name"), things[int, int](s, b, "count")
	theirNames, theirCounts := things[int, string](s, a, "name"), things[int, int](s, a, "count")
	s.Exec(`INSERT INTO things VALUES ('name:1', '"0"'), ('count:1', '0')`)

	for n := 1; n <= 20; n++ {
		readUntil(s, names, 1, shelflife.Near)
		readUntil(s, counts, 1, shelflife.Near)
		_, err := a.Write(t.Context(), func(ctx context.Context, touch shelflife.Touch) error {
			touch(theirNames.Key(1), theirCounts.Key(1))
			_, err := s.db.Exec(ctx, `UPDATE things SET value = CASE key WHEN 'name:1' THEN to_json($1::int::text) ELSE to_json($1::int) END`, n)
			return err
		})
		s.OK(err)
		wantValue(s, names, 1, fmt.Sprint(n))
		wantValue(s, counts, 1, n)
	}
}

func TestWriteInvalidatesAfterAnErrorAndAPanic(t *testing.T) {
	s := newShop(t)
	hub := s.hub()
	c := things[int, int](s, hub, "n")
	s.set(hub, "0", c.Key(1))

	for n, end := range []func() error{
		func() error { return errors.New("connection lost") },
		func() error { panic("a bug after the commit") },
	} {
		readUntil(s, c, 1, shelflife.Near)
		func() {
			defer func() { _ = recover() }()
			_, _ = hub.Write(t.Context(), func(_ context.Context, touch shelflife.Touch) error {
				touch(c.Key(1))
				s.Exec(`UPDATE things SET value = $1`, fmt.Sprint(n+1))
				return end()
			})
		}()
		wantValue(s, c, 1, n+1)
	}
}

func TestWithoutVersionsACreatedValueIsCachedAtOnce(t *testing.T) {
	s := newShop(t)
	hub := s.hub()
	c := things[string, string](s, hub, "handle")
	if item := readUntil(s, c, "lan", shelflife.Near); item.Found {
		t.Fatalf("found %+v", item)
	}
	if _, err := c.Get(t.Context(), "lan"); !errors.Is(err, shelflife.ErrNotFound) {
		t.Fatalf("Get gave %v", err)
	}

	s.set(hub, `""`, c.Key("lan").Deleted().At(7)) // Versions mean nothing here.

	if item, err := c.Read(t.Context(), "lan"); err != nil || !item.Found || !item.Stored || item.Source != "primary" {
		t.Errorf("the first read gave %+v, %v", item, err)
	}
}

func TestAnyVersionIsCached(t *testing.T) {
	s := newShop(t)
	hub := s.hub()
	c := things(s, hub, "v", shelflife.Spec[int, int64]{Version: func(v int64) int64 { return v }})
	for key, first := range []int64{-5, 0, 1, 1<<53 - 1, time.Now().UnixNano(), math.MaxInt64 - 1} {
		for _, version := range []int64{first, first + 1} {
			s.set(hub, fmt.Sprint(version), c.Key(key).At(version))
			if item, err := c.Read(t.Context(), key); err != nil || item.Value != version || !item.Stored {
				t.Errorf("version %d gave %+v, %v", version, item, err)
			}
		}
	}
}

func TestUnchangedKeepsOnlyAnEntryOfThatVersion(t *testing.T) {
	s := newShop(t)
	hub := s.hub()
	c := things(s, hub, "v", shelflife.Spec[int, int64]{Version: func(v int64) int64 { return v }})
	s.set(hub, "1", c.Key(1))
	readUntil(s, c, 1, shelflife.Near)

	s.OK(hub.Invalidate(t.Context(), c.Key(1).Unchanged(1)))
	if wantValue(s, c, 1, 1); s.loads.Load() != 1 {
		t.Errorf("it was loaded %d times", s.loads.Load())
	}

	s.Exec(`UPDATE things SET value = '2'`) // Its writer died here.
	s.OK(hub.Invalidate(t.Context(), c.Key(1).Unchanged(2)))
	wantValue(s, c, 1, 2)
}

func TestBatchLoadsItsMissesOnce(t *testing.T) {
	s := newShop(t)
	c := things[int, int](s, s.hub(), "n")
	s.Exec(`INSERT INTO things SELECT 'n:' || i, to_json(10 * i) FROM generate_series(1, 700) AS i`)
	readUntil(s, c, 2, shelflife.Near)

	keys, want := []int{3, 0, 2, 3}, map[int]int{}
	for i := 1; i <= 700; i++ {
		keys, want[i] = append(keys, i), 10*i
	}
	for range 3 {
		if got, err := c.GetMany(t.Context(), keys); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("got %d values, %v", len(got), err)
		}
	}
	if s.loads.Load() != 2 {
		t.Errorf("the loader ran %d times, want once more than before the batch", s.loads.Load())
	}
}

func checkIsolation[V any](s *shop, name, stored string, spoil func(*V)) {
	s.Helper()
	hub := s.hub()
	c := things[int, V](s, hub, name)
	s.set(hub, stored, c.Key(1))
	for near := 0; near < 3; {
		item, err := c.Read(s.Context(), 1)
		s.OK(err)
		if got, _ := (shelflife.JSON[V]{}).Encode(item.Value); string(got) != stored {
			s.Fatalf("%s from the tier %s is %s, want %s", name, item.Tier, got, stored)
		}
		if spoil(&item.Value); item.Tier == shelflife.Near {
			near++
		}
	}
}

func TestACallerCannotChangeWhatIsCached(t *testing.T) {
	s := newShop(t)
	type line struct{ Notes []string }
	type order struct {
		Lines []line
		Pair  [1]*int
		Extra map[string][]int
		Empty []int
	}
	checkIsolation(s, "nested", `{"Lines":[{"Notes":["a"]}],"Pair":[1],"Extra":{"k":[1]},"Empty":[]}`, func(o *order) {
		o.Lines[0].Notes[0], *o.Pair[0], o.Extra["k"][0], o.Extra["new"], o.Empty = "b", 2, 2, nil, append(o.Empty, 1)
	})
	checkIsolation(s, "pointer", `{"Notes":["a"]}`, func(l **line) { (*l).Notes[0] = "b" })
	checkIsolation(s, "interface", `{"k":[1]}`, func(m *map[string]any) { (*m)["k"].([]any)[0] = 2 })
	checkIsolation(s, "hidden", `12`, func(n *big.Int) { n.Bits()[0] = 1 })
	type tree struct{ Kids []*tree }
	checkIsolation(s, "recursive", `{"Kids":[{"Kids":null}]}`, func(t *tree) { t.Kids[0].Kids = []*tree{nil} })
}

func TestGobHoldsWhatJSONCannot(t *testing.T) {
	s := newShop(t)
	type odd struct {
		Raw   string
		Ratio float64
	}
	want := odd{"\xff\x00", math.Inf(1)}
	c := shelflife.Define(s.hub(), "odd", func(context.Context, []int) (map[int]odd, error) {
		return map[int]odd{1: want}, nil
	}, shelflife.Spec[int, odd]{Codec: shelflife.Gob[odd]{}})
	if got := readUntil(s, c, 1, shelflife.Redis).Value; got != want {
		t.Errorf("got %+v", got)
	}
}

func TestANewFieldMakesOldEntriesMisses(t *testing.T) {
	s := newShop(t)
	type before struct{ A int }
	type after struct{ A, B int }
	s.Exec(`INSERT INTO things VALUES ('t:1', '{"A":1,"B":2}')`)
	readUntil(s, things[int, before](s, s.hub(), "t"), 1, shelflife.Redis)

	wantValue(s, things[int, after](s, s.hub(), "t"), 1, after{1, 2})
}

func TestAnEntryThatCannotBeDecodedIsLoadedAgain(t *testing.T) {
	s := newShop(t)
	hub := s.hub()
	c := things[int, int](s, hub, "n")
	s.set(hub, "5", c.Key(1))
	wantValue(s, c, 1, 5)
	s.OK(s.DialRedis().HSet(t.Context(), s.ID+":{n:1}", "data", "+junk").Err())

	wantValue(s, c, 1, 5)
}

func TestAKeyThatTheDatabaseSpellsOtherwiseIsAnError(t *testing.T) {
	s := newShop(t)
	c := shelflife.Define(s.hub(), "n", func(ctx context.Context, keys []string) (map[string]int, error) {
		var key string
		err := s.db.QueryRow(ctx, `SELECT $1::text::int::text`, keys[0]).Scan(&key)
		return map[string]int{key: 1}, err
	})
	for range 2 { // It is not cached as not found.
		if _, err := c.Get(t.Context(), "042"); err == nil || !strings.Contains(err.Error(), "one spelling") {
			t.Fatalf("got %v", err)
		}
	}
	wantValue(s, c, "42", 1)
}

func TestTheKeyOfACacheIsRefusedAsATag(t *testing.T) {
	s := newShop(t)
	hub := s.hub()
	other := things[int, int](s, hub, "other")
	tags := func(n int) []shelflife.Key { return []shelflife.Key{other.Key(n)} }
	for name, spec := range map[string]shelflife.Spec[int, int]{"keyed": {KeyTags: tags}, "valued": {ValueTags: tags}} {
		c := things(s, hub, name, spec)
		s.set(hub, "1", c.Key(1))
		if _, err := c.Get(t.Context(), 1); err == nil || !strings.Contains(err.Error(), "DefineTag") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestAuditSeesAStaleEntry(t *testing.T) {
	s := newShop(t)
	hub := s.hub()
	c, other := things[int, int](s, hub, "n"), things[int, int](s, hub, "other")
	s.set(hub, "5", c.Key(1))
	wantValue(s, c, 1, 5)
	readUntil(s, other, 2, shelflife.Redis)
	s.Exec(`UPDATE things SET value = '6'`)

	scanned := make(chan int, 10)
	s.OK(c.Scan(t.Context(), func(keys []int) error {
		for _, key := range keys {
			scanned <- key
		}
		return nil
	}))
	if len(scanned) != 1 || <-scanned != 1 {
		t.Error("the scan did not give just this cache's key")
	}
	held, err := c.Peek(t.Context(), []int{1, 2})
	s.OK(err)
	due, err := c.Expect(t.Context(), []int{1, 2})
	s.OK(err)
	if string(held[0].Data) != "5" || string(due[0].Data) != "6" || held[1].Cached || due[1].Found {
		t.Errorf("Redis holds %+v, and should hold %+v", held, due)
	}
}
