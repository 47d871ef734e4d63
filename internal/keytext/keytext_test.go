package keytext_test

import (
	"database/sql"
	"math/rand/v2"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"example.com/shelflife/internal/keytext"
)

var berlin, _ = time.LoadLocation("Europe/Berlin")

func partsOf(t *testing.T, key any) keytext.Parts {
	t.Helper()
	parts, err := keytext.Of(reflect.TypeOf(key))
	if err != nil {
		t.Fatal(err)
	}
	return parts
}

func TestKeysThatDifferAreSpelledDifferentlyAndComeBackWhole(t *testing.T) {
	type key struct {
		time.Time // Its MarshalText must not stand for the whole key.
		A, B      string
		Name      pgtype.Text
		Count     sql.NullInt64
		Day       pgtype.Date
		ID        pgtype.UUID
		Addr      netip.Addr
	}
	r := rand.New(rand.NewPCG(1, 2))
	texts := []string{"", ":", "%3A", "a:", "{a}", " ", "\xff:", "é", "true"}
	instant := time.Date(2024, 3, 1, 0, 0, 0, 0, berlin)
	times := []time.Time{{}, instant, instant.UTC(), instant.Local(), instant.Add(1), instant.In(time.FixedZone("a,b", 3600)), instant.AddDate(20000, 0, 0)}
	parts, spelled := partsOf(t, key{}), map[string]key{}
	var k key
	for range 5000 {
		switch text, yes := texts[r.IntN(len(texts))], r.IntN(2) == 0; r.IntN(8) { // Neighbours differ in one field.
		case 0:
			k.Time = times[r.IntN(len(times))]
		case 1:
			k.A = text
		case 2:
			k.B = text
		case 3:
			k.Name = pgtype.Text{String: text, Valid: yes}
		case 4:
			k.Count = sql.NullInt64{Int64: r.Int64N(2), Valid: yes}
		case 5:
			k.Day = pgtype.Date{Time: times[r.IntN(3)], InfinityModifier: pgtype.InfinityModifier(r.IntN(2)), Valid: yes}
		case 6:
			k.ID = pgtype.UUID{Bytes: [16]byte{byte(r.IntN(2))}, Valid: yes}
		default:
			k.Addr = netip.MustParseAddr([]string{"::1", "127.0.0.1"}[r.IntN(2)])
		}
		spelling := parts.Spell(reflect.ValueOf(k))
		if other, ok := spelled[spelling]; ok && other != k || strings.ContainsAny(spelling, "{} ") {
			t.Fatalf("%#v is spelled %q, and so is %#v", k, spelling, other)
		}
		spelled[spelling] = k
		var back key
		if !parts.Unspell(reflect.ValueOf(&back).Elem(), spelling) || !back.Equal(k.Time) || back.Location().String() != k.Location().String() || back.A != k.A || back.ID != k.ID {
			t.Fatalf("%q came back as %#v, want %#v", spelling, back, k)
		}
	}
}

func TestUnspellRefusesWhatSpellWouldNotGive(t *testing.T) {
	var key struct {
		N int8
		S string
	}
	for _, spelling := range []string{"", "1", "01:a", "300:a", "1:a:b", "1:%", "1:{"} {
		if partsOf(t, key).Unspell(reflect.ValueOf(&key).Elem(), spelling) {
			t.Errorf("%q was taken for %+v", spelling, key)
		}
	}
}

func TestTextsAreWhatColumnsHoldAndParseReadsThem(t *testing.T) {
	const uuid = "ab000000-0000-0000-0000-000000000000"
	morning := time.Date(2024, 3, 1, 0, 30, 0, 1999, berlin)
	ways := [][]string{{"2024-02-29T23:30:00.000001Z"}, {"2024-03-01T00:30:00.000001Z"}, {"2024-03-01T00:00:00Z"}}
	for _, c := range []struct {
		key  any
		want [][]string
	}{
		{-7, [][]string{{"-7"}}},
		{struct{}{}, [][]string{{}}},
		{[16]byte{0xab}, [][]string{{uuid}}},
		{pgtype.UUID{Bytes: [16]byte{0xab}, Valid: true}, [][]string{{uuid}}},
		{morning, ways},
		{sql.NullTime{Time: morning, Valid: true}, ways},
		{pgtype.Date{Time: time.Date(2024, 3, 1, 0, 0, 0, 0, time.UTC), Valid: true}, ways[2:]},
		{pgtype.Date{InfinityModifier: pgtype.Infinity, Valid: true}, [][]string{{"infinity"}}},
		{struct {
			Name pgtype.Text
			N    pgtype.Int8
			Null sql.NullInt32
			B    pgtype.Bool
		}{Name: pgtype.Text{String: "a:b", Valid: true}, N: pgtype.Int8{Int64: 5, Valid: true}, B: pgtype.Bool{Valid: true}}, [][]string{{"a:b", "5", "", "false"}}},
	} {
		parts := partsOf(t, c.key)
		if got := parts.Texts(reflect.ValueOf(c.key)); !reflect.DeepEqual(got, c.want) {
			t.Errorf("%#v has the texts %q, want %q", c.key, got, c.want)
		}
		for _, way := range c.want {
			back := reflect.New(reflect.TypeOf(c.key)).Elem()
			if err := parts.Parse(back, way); err != nil || !reflect.DeepEqual(parts.Texts(back)[0], way) {
				t.Errorf("%q was parsed as %#v, %v", way, back, err)
			}
		}
	}
}

func TestTwoTimesMayBeInColumnsOfDifferentTypes(t *testing.T) {
	at := time.Date(2024, 3, 1, 9, 0, 0, 0, time.UTC)
	key := struct{ Day, At time.Time }{at, at}
	const instant, day = "2024-03-01T09:00:00Z", "2024-03-01T00:00:00Z"
	want := [][]string{{instant, instant}, {day, instant}, {instant, day}, {day, day}}
	if got := partsOf(t, key).Texts(reflect.ValueOf(key)); !reflect.DeepEqual(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestFingerprintFollowsTheFields(t *testing.T) {
	seen := map[string]any{}
	for _, key := range []any{"", 0, struct{ Tenant, ID string }{}, struct{ ID, Tenant string }{}, struct{ Org, ID string }{}, struct{ Tenant, ID int }{}} {
		fingerprint := partsOf(t, key).Fingerprint()
		if other, ok := seen[fingerprint]; ok {
			t.Errorf("%T and %T have one fingerprint", key, other)
		}
		seen[fingerprint] = key
	}
}

func TestOfNamesWhatCannotBeAKey(t *testing.T) {
	for want, key := range map[string]any{
		"float64 cannot": 1.5,
		"field Name of":  struct{ Name *string }{},
		"field id of":    struct{ id int }{1},
		"field Price of": struct{ Price pgtype.Numeric }{},
	} {
		if _, err := keytext.Of(reflect.TypeOf(key)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%T: got %v, want %q", key, err, want)
		}
	}
}
