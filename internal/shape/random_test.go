package shape

import (
	"database/sql"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"math"
	"math/big"
	"math/rand/v2"
	"net/netip"
	"reflect"
	"runtime"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgtype"
)

var berlin, _ = time.LoadLocation("Europe/Berlin")

type day time.Time

type record struct {
	Hidden  string `json:"-"`
	count   *int16
	Bytes   []byte
	Floats  [2]float32
	Wave    complex128
	At      time.Time
	day     day
	Where   *time.Location
	Addr    netip.Prefix
	Price   pgtype.Numeric
	ID      pgtype.UUID
	Note    sql.NullString
	Any     any
	set     map[uint8]struct{}
	Lists   map[string][]string
	Related []*record
}

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

func randomText(r *rand.Rand) string { return pick(r, "", "a", "\xff\x00", "naïve") }

func randomTime(r *rand.Rand) time.Time {
	at := pick(r, time.Time{}, time.Unix(r.Int64N(4e9), r.Int64N(1e9)), time.Date(-400, 1, 1, 0, 0, 0, 0, time.UTC))
	return at.In(pick(r, time.UTC, time.Local, berlin, time.FixedZone("", -3601), time.FixedZone("CET", 3600)))
}

func randomAny(r *rand.Rand, depth int) any {
	if depth == 0 {
		return pick[any](r, nil, int64(9007199254740993), uint64(math.MaxUint64), 1, 1.0, randomText(r), randomTime(r), []string(nil), new(bool))
	}
	return pick[any](r, randomAny(r, 0), []any{randomAny(r, depth-1)}, map[string]any{randomText(r): randomAny(r, depth-1)}, map[any]any{1: 2})
}

func randomRecord(r *rand.Rand, depth int) *record {
	v := &record{
		Hidden: randomText(r),
		count:  pick(r, nil, new(int16), new(int16(math.MinInt16))),
		Bytes:  pick(r, nil, []byte{}, []byte{0, 255}),
		Floats: [2]float32{r.Float32(), pick(r, float32(math.Inf(-1)), 0)},
		Wave:   complex(r.Float64(), r.NormFloat64()),
		At:     randomTime(r),
		day:    day(randomTime(r)),
		Where:  pick(r, nil, time.UTC, berlin),
		Addr:   pick(r, netip.Prefix{}, netip.MustParsePrefix("10.0.0.0/8"), netip.MustParsePrefix("::ffff:10.0.0.0/104")),
		Price:  pgtype.Numeric{Int: pick(r, nil, new(big.Int).Lsh(big.NewInt(-r.Int64()), 70)), Exp: -2, Valid: true},
		ID:     pgtype.UUID{Bytes: [16]byte{15: byte(r.Uint32())}},
		Note:   sql.NullString{String: randomText(r), Valid: pick(r, true, false)},
		Any:    randomAny(r, 2),
		set:    pick(r, nil, map[uint8]struct{}{}, map[uint8]struct{}{200: {}}),
		Lists:  map[string][]string{randomText(r): pick(r, nil, []string{}, []string{randomText(r)})},
	}
	for range r.IntN(depth + 1) {
		v.Related = append(v.Related, pick(r, nil, randomRecord(r, depth-1)))
	}
	return v
}

func seeded(seed uint64) *record { return randomRecord(rand.New(rand.NewPCG(seed, 0)), 2) }

// scribble changes all that can be reached from v. It does not use the plans that are under test.
func scribble(v reflect.Value) {
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		if !v.IsNil() && v.Type() != reflect.TypeFor[*time.Location]() {
			scribble(v.Elem())
		}
	case reflect.Struct:
		for i := 0; i < v.NumField() && v.CanAddr() && v.Type() != reflect.TypeFor[netip.Addr](); i++ {
			scribble(reflect.NewAt(v.Field(i).Type(), v.Field(i).Addr().UnsafePointer()).Elem())
		}
	case reflect.Slice:
		for i := range v.Len() {
			scribble(v.Index(i))
		}
	case reflect.Map:
		for _, elem := range v.Seq2() {
			scribble(elem)
		}
		v.Clear()
	default:
	}
	if v.CanSet() {
		v.SetZero()
	}
}

func TestRandomValuesComeBackWholeAndShareNothing(t *testing.T) {
	s := Of[*record]()
	for seed := range uint64(500) {
		original, want := seeded(seed), seeded(seed)
		data, err := s.Encode(original)
		if err != nil {
			t.Fatal(seed, err)
		}
		decoded, err := s.Decode(data)
		if err != nil {
			t.Fatal(seed, err)
		}
		copied := s.Copy(original)
		clear(data)
		scribble(reflect.ValueOf(original))
		for name, got := range map[string]*record{"copy": copied, "decoded value": decoded} {
			if path := s.Differ(got, want); path != "" || fmt.Sprint(got.At, got.At.Location()) != fmt.Sprint(want.At, want.At.Location()) {
				t.Fatalf("seed %d: the %s differs at %q:\n%+v\n%+v", seed, name, path, got, want)
			}
		}
		if !reflect.DeepEqual(copied, want) || !reflect.DeepEqual(decoded, want) {
			t.Fatalf("seed %d: Differ missed a difference:\n%+v\n%+v\n%+v", seed, copied, decoded, want)
		}
		if s.Differ(want, seeded(seed+1)) == "" {
			t.Fatalf("seed %d: Differ finds two random values the same", seed)
		}
	}
}

func sealed(body []byte) []byte {
	return binary.LittleEndian.AppendUint32(body, crc32.ChecksumIEEE(body))
}

func TestDamageIsRefusedAndNeverPanics(t *testing.T) {
	s, r := Of[*record](), rand.New(rand.NewPCG(3, 4))
	for seed := range uint64(5000) {
		data, _ := s.Encode(seeded(seed % 100))
		body := data[:len(data)-crc32.Size]
		if _, err := s.Decode(sealed(append([]byte{}, body[:r.IntN(len(body))]...))); err == nil {
			t.Fatalf("seed %d: a part was taken for the whole", seed)
		}
		body[r.IntN(len(body))] ^= byte(1 + r.IntN(255))
		if _, err := s.Decode(data); err == nil {
			t.Fatalf("seed %d: a changed byte went unnoticed", seed)
		}
		if v, err := s.Decode(sealed(body)); err == nil && s.Differ(v, s.Copy(v)) != "" {
			t.Fatalf("seed %d: damage with a good checksum gave a value that cannot be copied", seed)
		}
	}
}

func TestLengthsInDamagedInputAllocateLittle(t *testing.T) {
	type tree []tree
	var body []byte
	for range 5000 { // Each level claims to fill most of the input.
		body = binary.AppendUvarint(body, 5000)
	}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := Of[tree]().Decode(sealed(body))
	runtime.ReadMemStats(&after)
	if used := after.TotalAlloc - before.TotalAlloc; err == nil || used > 1<<20 {
		t.Errorf("%d bytes of input took %d of memory, and gave %v", len(body), used, err)
	}
}
