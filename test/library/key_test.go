package library_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/jackc/pgx/v5/pgtype"
	"github.com/redis/go-redis/v9"

	"example.com/shelflife"
)

// checkKey shows that the key reaches the loader whole, and that Postgres's text for it outdates its entry.
func checkKey[K comparable](s *shop, hub *shelflife.Hub, name string, key K, sql ...string) {
	s.Helper()
	c := shelflife.Define(hub, name, each(func(_ context.Context, asked K) (bool, error) { return asked == key, nil }))
	want(s, c, key, true)
	wantTier(s, c, key, shelflife.Near)
	parts := make([]string, len(sql))
	for i, expression := range sql {
		s.OK(s.pool.QueryRow(s.Context(), `SELECT format('%s', `+expression+`)`).Scan(&parts[i]))
	}
	parsed, err := hub.Keyspace(name).ParseKey(parts...)
	s.OK(err)
	s.OK(hub.Invalidate(s.Context(), parsed))
	wantTier(s, c, key, shelflife.Miss)
}

func TestEveryKindOfKeyMatchesItsColumn(t *testing.T) {
	s := newShop(t)
	hub := s.hub()
	type line struct {
		Tenant string
		Number uint16
		Day    time.Time
	}
	id := [16]byte{0: 0xa0, 15: 1}
	const uuid = `'A0000000-0000-0000-0000-000000000001'::uuid`
	noon := time.Date(2026, 3, 1, 12, 0, 0, 5000, time.FixedZone("", 7*3600))

	checkKey(s, hub, "int", int64(-42), `'-042'`)
	checkKey(s, hub, "text", "a:b {c}\n%é", `E'a:b {c}\n%é'`)
	checkKey(s, hub, "empty", "", `''`)
	checkKey(s, hub, "bool", true, `true`)
	checkKey(s, hub, "bytes", id, uuid)
	checkKey(s, hub, "pgtype", pgtype.UUID{Bytes: id, Valid: true}, uuid)
	checkKey(s, hub, "marshaler", netip.MustParseAddr("2001:db8::1"), `'2001:DB8:0::1'::inet`)
	checkKey(s, hub, "time", noon, `'2026-03-01 12:00:00.000005+07'::timestamptz`)
	checkKey(s, hub, "struct", line{"a:1", 2, time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)}, `'a:1'`, `2`, `'2026-03-01'::date`)
	checkKey(s, hub, "single", struct{}{})

	for _, parts := range [][]string{{"a", "70000", "2026-03-01"}, {"a", "1", "tomorrow"}, {"a"}} {
		if key, err := hub.Keyspace("struct").ParseKey(parts...); err == nil {
			t.Errorf("%q parses as %v", parts, key)
		}
	}
}

func TestMidnightInBerlinReadsThatDay(t *testing.T) {
	s := newShop(t)
	hub := s.hub()
	s.write(hub, `UPDATE books SET published = '2026-02-28'::date + id - 1`)
	berlin, err := time.LoadLocation("Europe/Berlin")
	s.OK(err)
	midnight := time.Date(2026, 3, 1, 0, 0, 0, 0, berlin)
	c := shelflife.Define(hub, "day", text[time.Time](s.db, `SELECT title FROM books WHERE published = $1`))

	warm(s, hub, c, midnight)
	want(s, c, midnight, "Villette")
	again, err := time.LoadLocation("Europe/Berlin") // as a handler would, for each request
	s.OK(err)
	wantTier(s, c, midnight.In(again), shelflife.Near)
	want(s, c, midnight.UTC(), "Emma") // the same instant, on another day
	s.write(hub, `UPDATE books SET title = 'Shirley' WHERE id = 2`)
	want(s, c, midnight, "Shirley")
}

func TestDifferentKeysNeverShareASpelling(t *testing.T) {
	s := newShop(t)
	type pair struct{ A, B string }
	tag, random := shelflife.DefineTag[pair](s.hub(), "pair"), rand.New(rand.NewPCG(1, 1))
	part := func() string {
		const letters = ":%3A +{}"
		text := make([]byte, random.IntN(4))
		for i := range text {
			text[i] = letters[random.IntN(len(letters))]
		}
		return string(text)
	}
	seen := map[string]pair{}
	for range 10_000 {
		p := pair{part(), part()}
		if earlier, ok := seen[tag.Key(p).String()]; ok && earlier != p {
			t.Fatalf("%q and %q are both %v", earlier, p, tag.Key(p))
		}
		seen[tag.Key(p).String()] = p
	}
}

func TestKeyThatTheDatabaseSpellsOtherwiseIsAnError(t *testing.T) {
	s := newShop(t)
	c := shelflife.Define(s.hub(), "n", func(ctx context.Context, keys []string) (map[string]int, error) {
		var key string
		err := s.pool.QueryRow(ctx, `SELECT $1::text::int::text`, keys[0]).Scan(&key)
		return map[string]int{key: 1}, err
	})
	for range 2 { // It is not cached as not found.
		_, err := c.Get(t.Context(), "042")
		s.wantError(err, "one spelling")
	}
	want(s, c, "42", 1)
}

func TestDefinitionsThatCannotWorkAreRefused(t *testing.T) {
	s := newShop(t)
	hub, load := s.hub(), constant[int](0)
	shelflife.DefineTag[int](hub, "taken")
	for cure, define := range map[string]func(){
		"the loader is nil":   func() { shelflife.Define[int, int](hub, "a", nil) },
		"that name already":   func() { shelflife.Define(hub, "taken", load) },
		"made of letters":     func() { shelflife.Define(hub, "a:b", load) },
		"float64 cannot be a": func() { shelflife.Define(hub, "b", constant[float64](0)) },
		"the field P":         func() { shelflife.DefineTag[struct{ P *int }](hub, "c") },
		"table.column":        func() { shelflife.Define(hub, "d", load, shelflife.Spec[int, int]{KeyColumn: "id"}) },
		"1ms or more":         func() { shelflife.Define(hub, "e", load, shelflife.Spec[int, int]{TTL: 60}) },
	} {
		func() {
			defer func() {
				if got := fmt.Sprint(recover()); !strings.Contains(got, cure) {
					t.Errorf("got %q, want %q", got, cure)
				}
			}()
			define()
		}()
	}
	_, err := shelflife.New(nil, shelflife.Options{Prefix: "p"})
	s.wantError(err, "pg.Watch")
}

func TestCallersClientIsLeftAsItWas(t *testing.T) {
	s := newShop(t)
	options, err := redis.ParseURL(s.Redis.URL())
	s.OK(err)
	client := redis.NewClient(options)
	defer client.Close()
	timeout := client.Options().ReadTimeout

	s.redis = client
	hub := s.hub(func(o *shelflife.Options) { o.Logger = nil })
	want(s, shelflife.Define(hub, "n", constant[int](5)), 1, 5)
	hub.Close()

	keys, err := client.Keys(t.Context(), s.ID+":*").Result()
	if s.OK(err); !slices.ContainsFunc(keys, func(key string) bool { return strings.Contains(key, "{n:1}") }) {
		t.Errorf("Redis has only %q", keys)
	}
	pipeliner, err := client.AsyncAutoPipelineWithOptions(&redis.AutoPipelineOptions{MaxBatchSize: 777})
	s.OK(err)
	if o := client.Options(); o.ReadTimeout != timeout || o.ContextTimeoutEnabled || pipeliner.Config().MaxBatchSize != 777 {
		t.Error("the hub has set the client's timeouts, or its one auto-pipeliner")
	}
}
