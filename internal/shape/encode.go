package shape

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"math/big"
	"net"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"time"
	"unsafe"
)

// The encoding is each field in order, with no names: the fingerprint stands for
// those. A checksum ends it. Raise the version with any change to the encoding.
const encodingVersion = 1

// maxDepth bounds the stack that damaged input can make Decode use.
const maxDepth = 10_000

// A pointer, a slice or a map begins with one of these, or with markLength plus its length.
const (
	markNil = iota
	markEarlier
	markLength
)

// dynamicTypes are what an interface may hold. Go cannot find any other type by its name.
var dynamicTypes = typesOf(
	false, "", 0, int8(0), int16(0), int32(0), int64(0), uint(0), uint8(0), uint16(0), uint32(0), uint64(0), float32(0), float64(0),
	[]any{}, []bool{}, []byte{}, []string{}, []int{}, []int16{}, []int32{}, []int64{}, []float32{}, []float64{}, []time.Time{}, []map[string]any{},
	map[string]any{}, map[any]any{}, map[string]string{}, map[string]bool{}, map[string]int{}, map[string]int64{}, map[string]float64{}, map[string][]string{},
	new(bool), new(string), new(int), new(int32), new(int64), new(float64), new(time.Time), new(big.Int),
	time.Time{}, time.Duration(0), json.Number(""), json.RawMessage{}, [16]byte{}, netip.Addr{}, netip.Prefix{}, net.IP{}, net.HardwareAddr{}, struct{}{},
)

func typesOf(values ...any) []reflect.Type {
	types := make([]reflect.Type, len(values))
	for i, v := range values {
		types[i] = reflect.TypeOf(v)
	}
	return types
}

// Encode returns the whole of v, or an error that names the field which it cannot carry.
func (s *Shape[V]) Encode(v V) ([]byte, error) {
	e := encoder{out: make([]byte, 0, 256), tangled: s.plan.tangled, zone: UTC}
	if r := e.value(s.plan, reflect.ValueOf(&v).Elem()); r != nil {
		slices.Reverse(r.steps)
		return nil, fmt.Errorf("%s%.200s cannot be encoded: %s", root, strings.Join(r.steps, ""), r.why)
	}
	return binary.LittleEndian.AppendUint32(e.out, crc32.ChecksumIEEE(e.out)), nil
}

// A refusal gathers its path, last step first, on the way out.
type refusal struct {
	why   string
	steps []string
}

func (r *refusal) at(step string) *refusal {
	r.steps = append(r.steps, step)
	return r
}

type encoder struct {
	out     []byte
	depth   int
	zone    Zone // of the previous time
	tangled bool
	earlier map[reference]int
}

func (e *encoder) uint(n uint64) { e.out = binary.AppendUvarint(e.out, n) }
func (e *encoder) int(n int64)   { e.out = binary.AppendVarint(e.out, n) }

func (e *encoder) bool(b bool) {
	if b {
		e.uint(1)
	} else {
		e.uint(0)
	}
}

func (e *encoder) string(s string) {
	e.uint(uint64(len(s)))
	e.out = append(e.out, s...)
}

func (e *encoder) value(p *plan, v reflect.Value) *refusal {
	switch p.kind {
	case kindNothing:
		e.uint(0) // Every value takes a byte, so that Decode can bound a length by its input.
	case kindBool:
		e.bool(v.Bool())
	case kindInt:
		e.int(v.Int())
	case kindUint:
		e.uint(v.Uint())
	case kindFloat, kindComplex:
		for _, word := range words(v) {
			e.out = binary.LittleEndian.AppendUint32(e.out, word)
		}
	case kindString:
		e.string(v.String())
	case kindTime:
		return e.time(*as[time.Time](v))
	case kindLocation:
		if e.bool(!v.IsNil()); !v.IsNil() {
			return e.time(time.Unix(0, 0).In(*as[*time.Location](v)))
		}
	case kindAddr:
		raw, _ := as[netip.Addr](v).MarshalBinary() // It never fails.
		e.string(string(raw))
	case kindShared:
		if !v.IsZero() {
			return &refusal{why: fmt.Sprintf("its type, %v, means nothing in another process", p.typ)}
		}
		e.uint(0)
	case kindStruct:
		for _, f := range p.fields {
			if r := e.value(f.plan, f.of(v)); r != nil {
				return r.at("." + f.name)
			}
		}
	case kindArray:
		return e.elements(p, v)
	case kindSlice, kindMap, kindPointer, kindInterface:
		return e.indirect(p, v)
	}
	return nil
}

// words is the memory of a float or a complex number, which keeps every bit of a NaN.
func words(v reflect.Value) []uint32 { return unsafe.Slice(as[uint32](v), v.Type().Size()/4) }

func (e *encoder) time(t time.Time) *refusal {
	e.int(t.Unix())
	e.uint(uint64(t.Nanosecond()))
	zone := ZoneOf(t)
	if e.bool(zone != e.zone); zone == e.zone {
		return nil
	}
	if ZoneOf(zone.Apply(t)) != zone {
		return &refusal{why: fmt.Sprintf("its location, %q, is not in the time zone database", zone.Location)}
	}
	e.zone = zone
	e.string(zone.Location)
	e.string(zone.Abbreviation)
	e.int(int64(zone.Offset))
	return nil
}

func (e *encoder) elements(p *plan, v reflect.Value) *refusal {
	if p.elem.typ.Kind() == reflect.Uint8 {
		e.out = append(e.out, v.Bytes()...)
		return nil
	}
	for i := range v.Len() {
		if r := e.value(p.elem, v.Index(i)); r != nil {
			return r.at(indexStep(i))
		}
	}
	return nil
}

func (e *encoder) indirect(p *plan, v reflect.Value) *refusal {
	if v.IsNil() {
		e.uint(markNil)
		return nil
	}
	if e.depth++; e.depth > maxDepth {
		return &refusal{why: fmt.Sprintf("it is nested more than %d deep", maxDepth)}
	}
	defer func() { e.depth-- }()
	if p.kind == kindInterface {
		t := v.Elem().Type()
		i := slices.Index(dynamicTypes, t)
		if i < 0 {
			return &refusal{why: fmt.Sprintf("it is an interface that holds a %v; give the field that type", t)}
		}
		e.uint(uint64(i + 1))
		return e.value(planOf(t), addressable(v.Elem()))
	}
	if e.repeated(p, v) {
		return nil
	}
	if p.kind == kindPointer {
		e.uint(markLength + 1)
		return e.value(p.elem, v.Elem())
	}
	e.uint(markLength + uint64(v.Len()))
	if p.kind == kindSlice {
		return e.elements(p, v)
	}
	for key, elem := range entries(p, v) {
		r := e.value(p.key, key)
		if r == nil {
			r = e.value(p.elem, elem)
		}
		if r != nil {
			return r.at(keyStep(key))
		}
	}
	return nil
}

// repeated writes the number of a reference that has been met before, which is how a cycle ends.
func (e *encoder) repeated(p *plan, v reflect.Value) bool {
	ref, track := p.reference(v)
	if !track || !e.tangled {
		return false
	}
	n, ok := e.earlier[ref]
	if ok {
		e.uint(markEarlier)
		e.uint(uint64(n))
		return true
	}
	if e.earlier == nil {
		e.earlier = map[reference]int{}
	}
	e.earlier[ref] = len(e.earlier)
	return false
}
