package shape

import (
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"
	"unsafe"
)

// A kind is a way to treat a type.
type kind uint8

const (
	kindNothing kind = iota // holds no data
	kindBool
	kindInt
	kindUint
	kindFloat
	kindComplex
	kindString
	kindTime
	kindLocation
	kindAddr
	kindShared // is known by its identity, so it is neither copied nor encoded
	kindStruct
	kindArray
	kindSlice
	kindMap
	kindPointer
	kindInterface
)

// A plan says how to treat one type.
type plan struct {
	typ       reflect.Type
	kind      kind
	key, elem *plan
	fields    []field
	length    int  // of an array
	flat      bool // Assignment is as good as a deep copy.
	tangled   bool // A value may hold a cycle, or pointers that are the keys of a map.
	least     int  // The shortest encoding, in bytes, without what the value refers to.
}

type field struct {
	name  string
	index int
	plan  *plan
}

// of returns the field of an addressable struct, settable even if it is unexported.
func (f field) of(v reflect.Value) reflect.Value {
	v = v.Field(f.index)
	if v.CanSet() {
		return v
	}
	return reflect.NewAt(f.plan.typ, unsafe.Pointer(v.UnsafeAddr())).Elem()
}

// as points to an addressable value whose type has the same underlying type as T.
func as[T any](v reflect.Value) *T { return (*T)(unsafe.Pointer(v.UnsafeAddr())) }

// addressable returns a shallow copy of v.
func addressable(v reflect.Value) reflect.Value {
	c := reflect.New(v.Type()).Elem()
	c.Set(v)
	return c
}

// A reference identifies what a pointer, a map or a slice refers to.
type reference struct {
	typ    reflect.Type
	to     unsafe.Pointer
	length int
}

// reference reports false for a value that could not lead back to itself.
func (p *plan) reference(v reflect.Value) (reference, bool) {
	ref := reference{typ: p.typ, to: v.UnsafePointer()}
	if p.kind == kindSlice {
		ref.length = v.Len()
	}
	return ref, p.canLoop()
}

func (p *plan) canLoop() bool {
	return p.kind == kindPointer || !p.elem.flat || p.key != nil && !p.key.flat
}

var plans sync.Map // reflect.Type to *plan

func planOf(t reflect.Type) *plan {
	if p, ok := plans.Load(t); ok {
		return p.(*plan)
	}
	b := planner{plans: map[reflect.Type]*plan{}, open: map[*plan]bool{}}
	p := b.plan(t)
	for _, each := range b.plans {
		each.measure()
	}
	p.tangled = b.tangled
	first, _ := plans.LoadOrStore(t, p)
	return first.(*plan)
}

type planner struct {
	plans   map[reflect.Type]*plan
	open    map[*plan]bool
	tangled bool
}

func (b *planner) plan(t reflect.Type) *plan {
	if p, ok := b.plans[t]; ok {
		b.tangled = b.tangled || b.open[p]
		return p
	}
	p := &plan{typ: t, kind: kindOf(t)}
	b.plans[t], b.open[p] = p, true
	defer delete(b.open, p)
	switch p.kind {
	case kindStruct:
		for f := range t.Fields() {
			if f.Name != "_" {
				p.fields = append(p.fields, field{f.Name, f.Index[0], b.plan(f.Type)})
			}
		}
	case kindArray:
		p.elem, p.length = b.plan(t.Elem()), t.Len()
	case kindSlice, kindPointer:
		p.elem = b.plan(t.Elem())
	case kindMap:
		p.key, p.elem = b.plan(t.Key()), b.plan(t.Elem())
		p.key.measure()
		b.tangled = b.tangled || !p.key.flat
	case kindInterface:
		b.tangled = true
	default:
	}
	return p
}

// measure sets flat and least. It follows no reference, so it ends for a recursive type too.
func (p *plan) measure() {
	p.flat, p.least = true, 1
	switch p.kind {
	case kindStruct:
		least := 0
		for _, f := range p.fields {
			f.plan.measure()
			p.flat, least = p.flat && f.plan.flat, least+f.plan.least
		}
		p.least = least
	case kindArray:
		if p.elem != nil { // nil while a map inside the element is being planned
			p.elem.measure()
			p.flat, p.least = p.elem.flat, p.length*p.elem.least
		}
	case kindSlice, kindMap, kindPointer, kindInterface:
		p.flat = false
	default:
	}
}

func kindOf(t reflect.Type) kind {
	switch t.Kind() {
	case reflect.Bool:
		return kindBool
	case reflect.Int, reflect.Int8, reflect.Int16, reflect.Int32, reflect.Int64:
		return kindInt
	case reflect.Uint, reflect.Uint8, reflect.Uint16, reflect.Uint32, reflect.Uint64, reflect.Uintptr:
		return kindUint
	case reflect.Float32, reflect.Float64:
		return kindFloat
	case reflect.Complex64, reflect.Complex128:
		return kindComplex
	case reflect.String:
		return kindString
	case reflect.Slice:
		return kindSlice
	case reflect.Map:
		return kindMap
	case reflect.Array:
		if t.Len() == 0 {
			return kindNothing
		}
		return kindArray
	case reflect.Struct:
		return kindOfStruct(t)
	case reflect.Pointer:
		switch {
		case t == reflect.TypeFor[*time.Location]():
			return kindLocation
		case slices.Contains(knownByAddress, fullName(t.Elem())) || isRunning(t.Elem()):
			return kindShared
		}
		return kindPointer
	case reflect.Interface:
		if t == reflect.TypeFor[error]() { // errors.Is compares by identity.
			return kindShared
		}
		return kindInterface
	default:
		return kindShared
	}
}

func kindOfStruct(t reflect.Type) kind {
	switch {
	case t.ConvertibleTo(reflect.TypeFor[time.Time]()):
		return kindTime
	case t.ConvertibleTo(reflect.TypeFor[netip.Addr]()):
		return kindAddr
	case t.PkgPath() == "unique":
		return kindShared
	case fullName(t) == "google.golang.org/protobuf/internal/impl.MessageState": // A memo, which the message fills again.
		return kindNothing
	}
	for f := range t.Fields() {
		if f.Name != "_" {
			return kindStruct
		}
	}
	return kindNothing
}

// knownByAddress lists types whose copy would not be the same thing.
var knownByAddress = []string{"errors.errorString", "reflect.rtype", "internal/abi.Type", "os.File", "net.netFD"}

func fullName(t reflect.Type) string { return t.PkgPath() + "." + t.Name() }

// isRunning recognises a thing such as the *sql.DB that an ORM's row points to,
// by a lock beside a channel. Goroutines change it, so to copy it would be a race.
func isRunning(t reflect.Type) bool {
	if t.Kind() != reflect.Struct {
		return false
	}
	var lock, channel bool
	for f := range t.Fields() {
		lock = lock || strings.HasPrefix(fullName(f.Type), "sync.")
		channel = channel || f.Type.Kind() == reflect.Chan
	}
	return lock && channel
}
