package shape

import "reflect"

// Size returns roughly how many bytes of memory v holds.
func (s *Shape[V]) Size(v V) int {
	var met scale
	if s.plan.tangled {
		met = scale{}
	}
	return int(s.plan.typ.Size()) + met.beyond(s.plan, reflect.ValueOf(&v).Elem())
}

// mapOverhead is about what a map takes before it has entries.
const mapOverhead = 48

// A scale holds the references that it has counted. It is nil for a type without cycles.
type scale map[reference]bool

// beyond returns the size of what v refers to.
func (met scale) beyond(p *plan, v reflect.Value) (size int) {
	switch p.kind {
	case kindString:
		return v.Len()
	case kindStruct:
		for _, f := range p.fields {
			size += met.beyond(f.plan, f.of(v))
		}
	case kindArray:
		return met.elements(p, v)
	case kindInterface:
		if !v.IsNil() {
			inner := planOf(v.Elem().Type())
			return int(inner.typ.Size()) + met.beyond(inner, addressable(v.Elem()))
		}
	case kindSlice, kindMap, kindPointer:
		if !v.IsNil() {
			return met.referent(p, v)
		}
	default:
	}
	return size
}

func (met scale) elements(p *plan, v reflect.Value) (size int) {
	if p.elem.kind < kindString { // numbers, which refer to nothing
		return 0
	}
	for i := range v.Len() {
		size += met.beyond(p.elem, v.Index(i))
	}
	return size
}

func (met scale) referent(p *plan, v reflect.Value) int {
	if ref, track := p.reference(v); track && met != nil {
		if met[ref] {
			return 0
		}
		met[ref] = true
	}
	each := int(p.elem.typ.Size())
	switch p.kind {
	case kindPointer:
		return each + met.beyond(p.elem, v.Elem())
	case kindSlice:
		return v.Len()*each + met.elements(p, v)
	default:
		size := mapOverhead + v.Len()*(int(p.key.typ.Size())+each)
		for key, elem := range entries(p, v) {
			size += met.beyond(p.key, key) + met.beyond(p.elem, elem)
		}
		return size
	}
}
