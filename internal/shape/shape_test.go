package shape

import (
	"database/sql"
	"io"
	"math"
	"math/big"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"time"
	"unique"
)

func roundTrip[V any](t *testing.T, v V) V {
	t.Helper()
	data, err := Of[V]().Encode(v)
	if err != nil {
		t.Fatal(err)
	}
	back, err := Of[V]().Decode(data)
	if err != nil {
		t.Fatal(err)
	}
	return back
}

func TestCyclesSurvive(t *testing.T) {
	type node struct {
		parent   *node
		Children []*node
		Rank     map[*node]int
		Any      map[string]any
	}
	top := &node{Any: map[string]any{}}
	top.Children = []*node{{parent: top}}
	top.Rank = map[*node]int{top.Children[0]: 7}
	list := []any{nil}
	list[0], top.Any["self"], top.Any["list"] = list, top.Any, list
	s := Of[*node]()
	for _, got := range []*node{s.Copy(top), roundTrip(t, top)} {
		if got == top || got.Children[0].parent != got || got.Rank[got.Children[0]] != 7 || s.Differ(got, top) != "" || s.Size(got) != s.Size(top) {
			t.Errorf("the cycle was lost, or differs at %q", s.Differ(got, top))
		}
		got.Any["new"] = true
		if len(got.Any["self"].(map[string]any)) != 3 || len(top.Any) != 2 {
			t.Error("the map no longer holds itself")
		}
	}
}

func TestCopyKeepsWhatIsKnownByIdentity(t *testing.T) {
	type value struct {
		Addr   netip.Addr
		Handle unique.Handle[string]
		Err    error
		Any    [2]any
		Where  *time.Location
		db     *sql.DB
	}
	v := value{netip.MustParseAddr("fe80::1%eth0"), unique.Make("a"), io.EOF, [2]any{io.EOF, reflect.TypeFor[int]()}, berlin, new(sql.DB)}
	if got := Of[value]().Copy(v); got != v {
		t.Errorf("got %+v, want %+v", got, v)
	}
	if got := roundTrip(t, v.Addr); got != v.Addr {
		t.Errorf("got %v, want %v", got, v.Addr)
	}
}

func TestCopyIsCheap(t *testing.T) {
	type row struct {
		Name string
		At   time.Time
	}
	one, many, rows := Of[row](), Of[[]row](), make([]row, 100)
	if n := testing.AllocsPerRun(10, func() { rows[0] = one.Copy(rows[1]) }); n != 0 {
		t.Errorf("a flat value took %v allocations", n)
	}
	if n := testing.AllocsPerRun(10, func() { rows = many.Copy(rows) }); n > 3 {
		t.Errorf("a slice took %v allocations", n)
	}
	if got := many.Copy(rows[:0]); got == nil || cap(got) != 0 {
		t.Errorf("an empty slice was copied as %#v, with room for %d", got, cap(got))
	}
}

func TestEncodeNamesWhatItCannotCarry(t *testing.T) {
	type item struct {
		done  func()
		Extra map[string]any
		Err   error
		Next  *item
	}
	deep := &item{}
	for range maxDepth {
		deep = &item{Next: deep}
	}
	for want, v := range map[string]item{
		"value[1].done cannot":       {done: func() {}},
		`value[1].Extra["a"] cannot`: {Extra: map[string]any{"a": item{}}},
		"value[1].Err cannot":        {Err: io.EOF},
		"nested more than":           *deep,
	} {
		if _, err := Of[[]item]().Encode([]item{{}, v}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestDifferSeesWhatAReaderWould(t *testing.T) {
	now := time.Now()
	for _, c := range []struct {
		a, b any
		want string
	}{
		{now, now.Round(0), ""},
		{math.NaN(), roundTrip(t, math.NaN()), ""},
		{map[float64]int{math.NaN(): 1}, roundTrip(t, map[float64]int{math.NaN(): 1}), ""},
		{new(big.Int), new(big.Int).Sub(big.NewInt(1), big.NewInt(1)), ""},
		{now.UTC(), now.In(berlin), "value"},
		{0.0, math.Copysign(0, -1), "value"},
		{int64(1), 1.0, "value"},
		{[]int{}, []int(nil), "value"},
		{map[string]int{"a": 0}, map[string]int{"b": 0}, `value["a"]`},
		{[]record{{count: new(int16)}}, []record{{}}, "value[0].count"},
	} {
		if got := Of[any]().Differ(c.a, c.b); got != c.want {
			t.Errorf("%v and %v differ at %q, want %q", c.a, c.b, got, c.want)
		}
	}
}

//nolint:unused // The fields are there to be fingerprinted.
func TestFingerprintFollowsEveryField(t *testing.T) {
	// Each release declares types of the same names. The embedded time gives them a MarshalJSON.
	releases := []func() string{
		func() string {
			type in struct {
				time.Time
				A, b int
			}
			return Of[map[int][]*in]().Fingerprint()
		},
		func() string {
			type in struct {
				time.Time
				b, A int
			}
			return Of[map[int][]*in]().Fingerprint()
		},
		func() string {
			type in struct {
				time.Time
				A, c int
			}
			return Of[map[int][]*in]().Fingerprint()
		},
		func() string {
			type in struct {
				time.Time
				A, b uint
			}
			return Of[map[int][]*in]().Fingerprint()
		},
		func() string {
			type in struct {
				time.Time
				A, b, C int
			}
			return Of[map[int][]*in]().Fingerprint()
		},
	}
	seen := map[string]bool{}
	for _, release := range releases {
		seen[release()] = true
	}
	if len(seen) != len(releases) {
		t.Errorf("%d releases have %d fingerprints", len(releases), len(seen))
	}
	type in struct {
		time.Time
		A, b int
	}
	if got := Of[map[int][]*in]().Fingerprint(); got != releases[0]() {
		t.Error("the same declaration has two fingerprints")
	}
}

func TestSizeCountsWhatAValueRefersTo(t *testing.T) {
	text := strings.Repeat("x", 10_000)
	v := record{Hidden: text, Bytes: []byte(text), Any: map[string]any{"a": []string{text}}}
	if got := Of[record]().Size(v); got < 30_000 || got > 31_000 {
		t.Errorf("got %d, want a little over 30,000", got)
	}
}
