package shelflife_test

import (
	"context"
	"net/netip"
	"reflect"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgtype"
	"pgregory.net/rapid"

	"example.com/shelflife"
)

// checkKey shows that the key reaches the loader whole, and that Postgres's text for it names the same entry.
func checkKey[K comparable](s *shop, hub *shelflife.Hub, name string, key K, sql ...string) {
	s.Helper()
	var asked []K
	c := shelflife.Define(hub, name, func(_ context.Context, keys []K) (map[K]bool, error) {
		asked = keys
		return map[K]bool{key: true}, nil
	})
	if wantValue(s, c, key, true); len(asked) != 1 || c.Key(asked[0]) != c.Key(key) {
		s.Errorf("%s: the loader was asked for %v", name, asked)
	}
	parts := make([]string, len(sql))
	for i, expression := range sql {
		s.OK(s.db.QueryRow(s.Context(), `SELECT format('%s', `+expression+`)`).Scan(&parts[i]))
	}
	if parsed, err := hub.Keyspace(name).ParseKey(parts...); err != nil || parsed != c.Key(key) {
		s.Errorf("%q parses as %v (%v), want %v", parts, parsed, err, c.Key(key))
	}
}

func TestEveryKindOfKeyHasOneSpelling(t *testing.T) {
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

func TestDifferentKeysNeverShareAnEntry(t *testing.T) {
	s := newShop(t)
	type pair struct{ A, B string }
	tag := shelflife.DefineTag[pair](s.hub(), "pair")
	part := rapid.StringOfN(rapid.SampledFrom([]rune(":%3A +{}")), 0, 3, -1)
	seen := map[shelflife.Key]pair{}
	for seed := range 3000 {
		p := pair{part.Example(seed), part.Example(seed + 1e6)}
		if earlier, ok := seen[tag.Key(p)]; ok && !reflect.DeepEqual(earlier, p) {
			t.Fatalf("%q and %q are both %v", earlier, p, tag.Key(p))
		}
		seen[tag.Key(p)] = p
	}
}
