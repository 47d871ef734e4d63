package shape

import (
	"maps"
	"math"
	"math/big"
	"reflect"
	"slices"
	"strings"
	"time"
)

// Differ returns the path of the first difference between a and b, such as
// "value.Books[2].Title". It is empty if a reader could not tell them apart.
func (s *Shape[V]) Differ(a, b V) string {
	var c comparer
	if s.plan.tangled {
		c.met = map[[2]reference]bool{}
	}
	if c.same(s.plan, reflect.ValueOf(&a).Elem(), reflect.ValueOf(&b).Elem()) {
		return ""
	}
	slices.Reverse(c.steps)
	return root + strings.Join(c.steps, "")
}

type comparer struct {
	met   map[[2]reference]bool
	steps []string // The path of the difference, last step first.
}

func (c *comparer) differAt(step string) bool {
	c.steps = append(c.steps, step)
	return false
}

func (c *comparer) same(p *plan, a, b reflect.Value) bool {
	switch p.kind {
	case kindNothing:
		return true
	case kindFloat:
		return sameFloat(a.Float(), b.Float())
	case kindComplex:
		return sameFloat(real(a.Complex()), real(b.Complex())) && sameFloat(imag(a.Complex()), imag(b.Complex()))
	case kindTime:
		return sameTime(*as[time.Time](a), *as[time.Time](b))
	case kindLocation:
		if a.IsNil() || b.IsNil() {
			return a.IsNil() == b.IsNil()
		}
		return sameTime(time.Unix(0, 0).In(*as[*time.Location](a)), time.Unix(0, 0).In(*as[*time.Location](b)))
	case kindShared:
		if a.Kind() == reflect.Func {
			return a.Pointer() == b.Pointer()
		}
		return a.Comparable() && a.Equal(b) || a.Kind() == reflect.Interface && reflect.DeepEqual(a.Interface(), b.Interface())
	case kindStruct:
		if p.typ == reflect.TypeFor[big.Int]() { // Zero has two forms.
			return as[big.Int](a).Cmp(as[big.Int](b)) == 0
		}
		for _, f := range p.fields {
			if !c.same(f.plan, f.of(a), f.of(b)) {
				return c.differAt("." + f.name)
			}
		}
		return true
	case kindArray:
		return c.sameElements(p, a, b)
	case kindSlice, kindMap, kindPointer, kindInterface:
		return c.sameIndirect(p, a, b)
	default:
		return a.Equal(b)
	}
}

func sameFloat(a, b float64) bool {
	return math.Float64bits(a) == math.Float64bits(b) || math.IsNaN(a) && math.IsNaN(b)
}

// sameTime takes the local zone to be any that reads the same, since each machine has its own.
func sameTime(a, b time.Time) bool {
	za, zb := ZoneOf(a), ZoneOf(b)
	if za.Location == "Local" || zb.Location == "Local" {
		za.Location = zb.Location
	}
	return za == zb && a.Round(0).Equal(b.Round(0))
}

func (c *comparer) sameElements(p *plan, a, b reflect.Value) bool {
	for i := range a.Len() {
		if !c.same(p.elem, a.Index(i), b.Index(i)) {
			return c.differAt(indexStep(i))
		}
	}
	return true
}

func (c *comparer) sameIndirect(p *plan, a, b reflect.Value) bool {
	if a.IsNil() || b.IsNil() {
		return a.IsNil() == b.IsNil()
	}
	if p.kind == kindInterface {
		t := a.Elem().Type()
		return t == b.Elem().Type() && c.same(planOf(t), addressable(a.Elem()), addressable(b.Elem()))
	}
	if refA, track := p.reference(a); track && c.met != nil {
		refB, _ := p.reference(b)
		pair := [2]reference{refA, refB}
		if c.met[pair] {
			return true // Any difference will be found where they first met.
		}
		c.met[pair] = true
	}
	switch {
	case p.kind == kindPointer:
		return c.same(p.elem, a.Elem(), b.Elem())
	case a.Len() != b.Len():
		return false
	case p.kind == kindSlice:
		return c.sameElements(p, a, b)
	}
	return c.sameEntries(p, a, b)
}

func (c *comparer) sameEntries(p *plan, a, b reflect.Value) bool {
	// A key that is a pointer, a time or NaN may have a twin that a lookup does not find.
	var strays [][2]reflect.Value
	for key, elem := range entries(p, b) {
		if !a.MapIndex(key).IsValid() {
			strays = append(strays, [2]reflect.Value{addressable(key), addressable(elem)})
		}
	}
	for key, elem := range entries(p, a) {
		if other := b.MapIndex(key); other.IsValid() {
			if !c.same(p.elem, elem, addressable(other)) {
				return c.differAt(keyStep(key))
			}
			continue
		}
		twin := slices.IndexFunc(strays, func(stray [2]reflect.Value) bool {
			trial := comparer{met: maps.Clone(c.met)}
			return trial.same(p.key, key, stray[0]) && trial.same(p.elem, elem, stray[1])
		})
		if twin < 0 {
			return c.differAt(keyStep(key))
		}
		strays = slices.Delete(strays, twin, twin+1)
	}
	return true
}
