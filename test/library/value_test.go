package library_test

import (
	"context"
	"encoding/json"
	"math"
	"math/big"
	"reflect"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"example.com/shelflife"
)

type (
	account struct {
		Name string
		Hash string `json:"-"`
	}
	terse  struct{ Shown, Omitted string }
	user   struct{ ID int }
	team   struct{ ID int }
	member struct {
		user
		team
	}
	stamped struct {
		time.Time
		Note string
	}
	optional struct {
		Count *int
		Done  *bool
	}
	private struct{ Shown, hidden int }
)

func (t terse) MarshalJSON() ([]byte, error) {
	return json.Marshal(map[string]string{"Shown": t.Shown})
}

// exact defines a cache on one instance, and returns its check on another.
// A value reaches the second through Redis, unless its codec loses the named field.
func exact[V any](name string, build func() V, codec shelflife.Codec[V], loses string) func(*shop, *shelflife.Hub, ...shelflife.Tier) {
	return func(s *shop, hub *shelflife.Hub, tiers ...shelflife.Tier) {
		c := shelflife.Define(hub, name, constant[int](build()), shelflife.Spec[int, V]{Codec: codec})
		for _, tier := range tiers {
			if tier == shelflife.Redis && loses != "" {
				s.wantLogged(name, loses)
				tier = shelflife.Miss
			}
			if got := wantTier(s, c, 1, tier); !reflect.DeepEqual(got, build()) {
				s.Errorf("%s from the tier %s is %#v, want %#v", name, tier, got, build())
			}
		}
	}
}

func TestEveryTierHandsBackExactlyWhatWasLoaded(t *testing.T) {
	s := newShop(t)
	hidden := func() account { return account{"Lan", "secret"} }
	large := func() map[string]any { return map[string]any{"id": int64(9007199254740993)} }
	zeroes := func() optional { return optional{new(0), new(false)} }
	unexported := func() private { return private{1, 2} }
	type odd struct {
		Raw   string
		Ratio float64
	}
	checks := []func(*shop, *shelflife.Hub, ...shelflife.Tier){
		exact("dash", hidden, nil, ""),
		exact("marshaler", func() terse { return terse{"a", "b"} }, nil, ""),
		exact("twins", func() member { return member{user{1}, team{2}} }, nil, ""),
		exact("time", func() stamped { return stamped{time.Unix(1e9, 5).UTC(), "n"} }, nil, ""),
		exact("large", large, nil, ""),
		exact("zeroes", zeroes, nil, ""),
		exact("unexported", unexported, nil, ""),
		exact("empty", func() [2][]int { return [2][]int{nil, {}} }, nil, ""),
		exact("numeric", func() pgtype.Numeric { return pgtype.Numeric{Int: big.NewInt(1250), Exp: -2, Valid: true} }, nil, ""),
		exact("interface", func() struct{ Owner any } { return struct{ Owner any }{user{1}} }, nil, "value.Owner"),
		exact("json", func() user { return user{1} }, shelflife.JSON[user]{}, ""),
		exact("json-dash", hidden, shelflife.JSON[account]{}, "value.Hash"),
		exact("json-large", large, shelflife.JSON[map[string]any]{}, "id"),
		exact("gob", func() odd { return odd{"\xff\x00", math.Inf(1)} }, shelflife.Gob[odd]{}, ""),
		exact("gob-zeroes", zeroes, shelflife.Gob[optional]{}, "value.Count"),
		exact("gob-unexported", unexported, shelflife.Gob[private]{}, "value.hidden"),
	}
	for _, first := range []shelflife.Tier{shelflife.Miss, shelflife.Redis} {
		hub := s.hub()
		for _, check := range checks {
			check(s, hub, first, shelflife.Near)
		}
		hub.Close() // It waits for the stores.
	}
}

func TestValuesThatCannotBeSharedAreLoggedOnce(t *testing.T) {
	s := newShop(t)
	hub := s.hub()
	c := shelflife.Define(hub, "hooks", each(func(_ context.Context, n int) ([]func(), error) {
		return append(make([]func(), n), func() {}), nil
	}))
	for n := range 5 {
		wantTier(s, c, n, shelflife.Miss)
		wantTier(s, c, n, shelflife.Near)
	}
	hub.Close()
	s.wantLogged("hooks", "stay in memory")
}

func isolated[V any](s *shop, hub *shelflife.Hub, name, stored string, spoil func(*V)) {
	s.Helper()
	loaded, err := shelflife.JSON[V]{}.Decode([]byte(stored))
	s.OK(err)
	c := shelflife.Define(hub, name, constant[int](loaded))
	for range 3 {
		item := read(s, c, 1)
		if got, _ := (shelflife.JSON[V]{}).Encode(item.Value); string(got) != stored {
			s.Fatalf("%s from the tier %s is %s, want %s", name, item.Tier, got, stored)
		}
		spoil(&item.Value)
		spoil(&loaded)
	}
}

func TestNeitherCallerNorLoaderCanChangeWhatIsCached(t *testing.T) {
	s := newShop(t)
	hub := s.hub()
	type line struct{ Notes []string }
	type order struct {
		Lines []line
		Pair  [1]*int
		Extra map[string][]int
		Empty []int
	}
	isolated(s, hub, "nested", `{"Lines":[{"Notes":["a"]}],"Pair":[1],"Extra":{"k":[1]},"Empty":[]}`, func(o *order) {
		o.Lines[0].Notes[0], *o.Pair[0], o.Extra["k"][0], o.Extra["new"], o.Empty = "b", 2, 2, nil, append(o.Empty, 1)
	})
	isolated(s, hub, "pointer", `{"Notes":["a"]}`, func(l **line) { (*l).Notes[0] = "b" })
	isolated(s, hub, "interface", `{"k":[1]}`, func(m *map[string]any) { (*m)["k"].([]any)[0] = 2 })
	isolated(s, hub, "hidden", `12`, func(n *big.Int) { n.Bits()[0] = 1 })
	type tree struct{ Kids []*tree }
	isolated(s, hub, "recursive", `{"Kids":[{"Kids":null}]}`, func(t *tree) { t.Kids[0].Kids = []*tree{nil} })
}

// release starts an instance, reads a value there, and stops it.
func release[K, V comparable](s *shop, name string, key K, value V, spec shelflife.Spec[K, V], tier shelflife.Tier) {
	s.Helper()
	hub := s.hub()
	defer hub.Close()
	if got := wantTier(s, shelflife.Define(hub, name, constant[K](value), spec), key, tier); got != value {
		s.Errorf("%s is %v, want %v", name, got, value)
	}
}

func TestEachReleaseKeepsEntriesOfItsOwn(t *testing.T) {
	s := newShop(t)
	// The releases give their types the same names. The embedded time gives each a MarshalJSON.
	for _, tier := range []shelflife.Tier{shelflife.Miss, shelflife.Redis} {
		{
			type row struct {
				time.Time
				A int
			}
			type key struct{ Tenant, ID string }
			release(s, "row", key{"7", "42"}, row{A: 1}, shelflife.Spec[key, row]{Format: "1"}, tier)
			release(s, "row", key{"7", "42"}, row{A: 2}, shelflife.Spec[key, row]{Format: "2"}, tier)
		}
		{
			type row struct {
				time.Time
				A, Added int
			}
			type key struct{ Tenant, ID string }
			release(s, "row", key{"7", "42"}, row{A: 1, Added: 3}, shelflife.Spec[key, row]{Format: "1"}, tier)
		}
		{
			type row struct {
				time.Time
				A int
			}
			type key struct{ ID, Tenant string }
			release(s, "row", key{Tenant: "42", ID: "7"}, row{A: 4}, shelflife.Spec[key, row]{Format: "1"}, tier)
		}
	}
}

func TestOneWriteReachesBothReleases(t *testing.T) {
	s := newShop(t)
	type oldKey struct{ Tenant, ID int }
	type newKey struct{ ID, Tenant int }
	older, newer, body := s.hub(), s.hub(), "first"
	before := shelflife.Define(older, "note", each(func(context.Context, oldKey) (string, error) { return body, nil }))
	after := shelflife.Define(newer, "note", each(func(context.Context, newKey) ([1]string, error) { return [1]string{body}, nil }))
	want(s, before, oldKey{Tenant: 7, ID: 42}, "first")
	want(s, after, newKey{Tenant: 7, ID: 42}, [1]string{"first"})

	body = "second"
	s.OK(older.Invalidate(t.Context(), before.Key(oldKey{Tenant: 7, ID: 42})))
	want(s, before, oldKey{Tenant: 7, ID: 42}, "second")
	want(s, after, newKey{Tenant: 7, ID: 42}, [1]string{"second"})
}
