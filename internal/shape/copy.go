package shape

import (
	"iter"
	"reflect"
)

// Copy returns a value that shares with v only what cannot change or cannot be
// copied: strings, locations, errors, handles, functions, channels and connection pools.
func (s *Shape[V]) Copy(v V) V {
	if s.plan.flat {
		return v
	}
	pair := &[2]V{v, v}
	c := copier{tangled: s.plan.tangled}
	c.detach(s.plan, reflect.ValueOf(&pair[0]).Elem(), reflect.ValueOf(&pair[1]).Elem())
	return pair[0]
}

type copier struct {
	tangled bool
	copies  map[reference]reflect.Value
}

// detach turns dst, a shallow copy of src, into a deep one. Both are addressable.
func (c *copier) detach(p *plan, dst, src reflect.Value) {
	switch {
	case p.flat:
	case p.kind == kindStruct:
		for _, f := range p.fields {
			if !f.plan.flat {
				c.detach(f.plan, f.of(dst), f.of(src))
			}
		}
	case p.kind == kindArray:
		c.detachEach(p.elem, dst, src)
	case src.IsNil():
	case p.kind == kindInterface:
		if inner := planOf(src.Elem().Type()); !inner.flat {
			dst.Set(c.clone(inner, src.Elem()))
		}
	default:
		c.detachReference(p, dst, src)
	}
}

func (c *copier) detachEach(elem *plan, dst, src reflect.Value) {
	for i := 0; !elem.flat && i < src.Len(); i++ {
		c.detach(elem, dst.Index(i), src.Index(i))
	}
}

func (c *copier) clone(p *plan, v reflect.Value) reflect.Value {
	if p.flat {
		return v
	}
	dst := addressable(v)
	c.detach(p, dst, addressable(v))
	return dst
}

func (c *copier) detachReference(p *plan, dst, src reflect.Value) {
	ref, track := p.reference(src)
	if track = track && c.tangled; track {
		if earlier, ok := c.copies[ref]; ok {
			dst.Set(earlier)
			return
		}
		if c.copies == nil {
			c.copies = map[reference]reflect.Value{}
		}
		c.copies[ref] = dst // It is set below, before anything inside it can look.
	}
	switch p.kind {
	case kindPointer:
		dst.Set(reflect.New(p.elem.typ))
		dst.Elem().Set(src.Elem())
		c.detach(p.elem, dst.Elem(), src.Elem())
	case kindSlice:
		n := src.Len()
		if n == 0 {
			dst.Set(reflect.MakeSlice(p.typ, 0, 0)) // Two readers' appends must not meet in spare capacity.
			return
		}
		dst.SetZero()
		dst.Grow(n)
		dst.SetLen(n)
		reflect.Copy(dst, src)
		c.detachEach(p.elem, dst, src)
	default:
		dst.Set(reflect.MakeMapWithSize(p.typ, src.Len()))
		for key, elem := range entries(p, src) {
			dst.SetMapIndex(c.clone(p.key, key), c.clone(p.elem, elem))
		}
	}
}

// entries yields a map's keys and elements, each addressable and valid until the next.
func entries(p *plan, m reflect.Value) iter.Seq2[reflect.Value, reflect.Value] {
	return func(yield func(key, elem reflect.Value) bool) {
		key, elem := reflect.New(p.key.typ).Elem(), reflect.New(p.elem.typ).Elem()
		for it := m.MapRange(); it.Next(); {
			key.SetIterKey(it)
			elem.SetIterValue(it)
			if !yield(key, elem) {
				return
			}
		}
	}
}
