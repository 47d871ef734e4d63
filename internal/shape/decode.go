package shape

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"net/netip"
	"reflect"
	"time"
)

var errDamaged = errors.New("the encoded value is damaged")

// Decode reverses Encode. The value shares no memory with data.
func (s *Shape[V]) Decode(data []byte) (V, error) {
	var v, zero V
	end := len(data) - crc32.Size
	if end < 0 || crc32.ChecksumIEEE(data[:end]) != binary.LittleEndian.Uint32(data[end:]) {
		return zero, errDamaged
	}
	d := decoder{in: data[:end], unclaimed: end, tangled: s.plan.tangled, zone: UTC}
	if d.value(s.plan, reflect.ValueOf(&v).Elem()); d.damaged || len(d.in) > 0 {
		return zero, errDamaged
	}
	return v, nil
}

// A decoder reads only zeroes once it has met damage, so its steps need not each check.
type decoder struct {
	in        []byte
	unclaimed int // Bytes of input that no length has yet promised to use. This bounds what is allocated.
	depth     int
	damaged   bool
	zone      Zone
	tangled   bool
	earlier   []reflect.Value
}

func (d *decoder) require(ok bool) bool {
	if !ok {
		d.damaged, d.in = true, nil
	}
	return !d.damaged
}

func (d *decoder) bytes(n uint64) []byte {
	if !d.require(n <= uint64(len(d.in))) {
		return nil
	}
	taken := d.in[:n]
	d.in = d.in[n:]
	return taken
}

func (d *decoder) uint() uint64 {
	n, size := binary.Uvarint(d.in)
	if d.require(size > 0) {
		d.in = d.in[size:]
	}
	return n
}

func (d *decoder) int() int64 {
	n, size := binary.Varint(d.in)
	if d.require(size > 0) {
		d.in = d.in[size:]
	}
	return n
}

func (d *decoder) bool() bool     { return d.uint() != 0 }
func (d *decoder) string() string { return string(d.bytes(d.uint())) }

// value fills v, which is addressable and zero.
func (d *decoder) value(p *plan, v reflect.Value) {
	switch p.kind {
	case kindNothing, kindShared:
		d.require(d.uint() == 0)
	case kindBool:
		v.SetBool(d.bool())
	case kindInt:
		n := d.int()
		d.require(!v.OverflowInt(n))
		v.SetInt(n)
	case kindUint:
		n := d.uint()
		d.require(!v.OverflowUint(n))
		v.SetUint(n)
	case kindFloat, kindComplex:
		into := words(v)
		for i := range into {
			if raw := d.bytes(4); raw != nil {
				into[i] = binary.LittleEndian.Uint32(raw)
			}
		}
	case kindString:
		v.SetString(d.string())
	case kindTime:
		*as[time.Time](v) = d.time()
	case kindLocation:
		if d.bool() {
			*as[*time.Location](v) = d.time().Location()
		}
	case kindAddr:
		d.require(as[netip.Addr](v).UnmarshalBinary(d.bytes(d.uint())) == nil)
	case kindStruct:
		for _, f := range p.fields {
			d.value(f.plan, f.of(v))
		}
	case kindArray:
		d.elements(p, v)
	case kindSlice, kindMap, kindPointer, kindInterface:
		d.depth++
		if mark := d.uint(); mark != markNil && d.require(d.depth <= maxDepth) {
			d.indirect(p, v, mark)
		}
		d.depth--
	}
}

func (d *decoder) time() time.Time {
	t := time.Unix(d.int(), int64(d.uint()))
	if d.bool() {
		d.zone = Zone{Location: d.string(), Abbreviation: d.string(), Offset: int(d.int())}
	}
	return d.zone.Apply(t)
}

func (d *decoder) elements(p *plan, v reflect.Value) {
	if p.elem.typ.Kind() == reflect.Uint8 {
		copy(v.Bytes(), d.bytes(uint64(v.Len())))
		return
	}
	for i := 0; i < v.Len() && !d.damaged; i++ {
		d.value(p.elem, v.Index(i))
	}
}

func (d *decoder) indirect(p *plan, v reflect.Value, mark uint64) {
	switch {
	case p.kind == kindInterface:
		if d.require(mark <= uint64(len(dynamicTypes)) && dynamicTypes[mark-1].Implements(p.typ)) {
			inner := reflect.New(dynamicTypes[mark-1]).Elem()
			d.value(planOf(inner.Type()), inner)
			v.Set(inner)
		}
	case mark == markEarlier:
		if n := d.uint(); d.require(n < uint64(len(d.earlier)) && d.earlier[n].Type() == p.typ) {
			v.Set(d.earlier[n])
		}
	default:
		least := p.elem.least
		if p.kind == kindMap {
			least += p.key.least
		}
		if n := mark - markLength; d.require(n <= uint64(d.unclaimed/least) && (p.kind != kindPointer || n == 1)) {
			d.unclaimed -= int(n) * least
			d.allocate(p, v, int(n))
		}
	}
}

func (d *decoder) allocate(p *plan, v reflect.Value, n int) {
	if d.tangled && p.canLoop() {
		d.earlier = append(d.earlier, v) // It is set below, before anything inside it can look.
	}
	switch p.kind {
	case kindPointer:
		v.Set(reflect.New(p.elem.typ))
		d.value(p.elem, v.Elem())
	case kindSlice:
		v.Set(reflect.MakeSlice(p.typ, n, n))
		d.elements(p, v)
	default:
		v.Set(reflect.MakeMapWithSize(p.typ, n))
		for range n {
			key, elem := reflect.New(p.key.typ).Elem(), reflect.New(p.elem.typ).Elem()
			d.value(p.key, key)
			d.value(p.elem, elem)
			if !d.require(p.key.flat || key.Comparable()) {
				return
			}
			v.SetMapIndex(key, elem)
		}
	}
}
