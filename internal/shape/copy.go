// Package shape works out, once for each type of value, how a cache must treat it.
package shape

import (
	"reflect"
	"slices"
	"time"
)

// A detach replaces whatever a settable value refers to by copies.
type detach = func(reflect.Value)

// Copier returns what turns a shallow copy of a t into a deep one. That is nil
// if a t refers to nothing that can change. It reports false for a type that
// reflection cannot copy, or that could hold a cycle.
func Copier(t reflect.Type) (func(reflect.Value), bool) { return copier(t, nil) }

func copier(t reflect.Type, within []reflect.Type) (detach, bool) {
	if t == reflect.TypeFor[time.Time]() { // Its location never changes.
		return nil, true
	}
	if slices.Contains(within, t) {
		return nil, false
	}
	within = append(within, t)
	switch t.Kind() {
	case reflect.Struct:
		return structCopier(t, within)
	case reflect.Array, reflect.Slice, reflect.Pointer, reflect.Map:
		inner, ok := copier(t.Elem(), within)
		if !ok || inner == nil && t.Kind() == reflect.Array {
			return nil, ok
		}
		return containerCopier(t, inner), true
	case reflect.Interface, reflect.Chan, reflect.Func, reflect.UnsafePointer:
		return nil, false
	default:
		return nil, true
	}
}

func structCopier(t reflect.Type, within []reflect.Type) (detach, bool) {
	var steps []detach
	for field := range t.Fields() {
		inner, ok := copier(field.Type, within)
		if !ok || inner != nil && !field.IsExported() {
			return nil, false
		}
		if index := field.Index[0]; inner != nil {
			steps = append(steps, func(v reflect.Value) { inner(v.Field(index)) })
		}
	}
	if steps == nil {
		return nil, true
	}
	return func(v reflect.Value) {
		for _, step := range steps {
			step(v)
		}
	}, true
}

func containerCopier(t reflect.Type, inner detach) detach {
	each := func(v reflect.Value) {
		for i := 0; inner != nil && i < v.Len(); i++ {
			inner(v.Index(i))
		}
	}
	fresh := func(element reflect.Value) reflect.Value {
		p := reflect.New(t.Elem())
		if p.Elem().Set(element); inner != nil {
			inner(p.Elem())
		}
		return p
	}
	switch t.Kind() {
	case reflect.Array:
		return each
	case reflect.Slice:
		return func(v reflect.Value) {
			n := v.Len()
			if v.SetCap(n); n > 0 {
				v.Grow(1) // A full slice moves to a new array, in one allocation.
				each(v)
			}
		}
	case reflect.Pointer:
		return func(v reflect.Value) {
			if !v.IsNil() {
				v.Set(fresh(v.Elem()))
			}
		}
	default:
		return func(v reflect.Value) {
			if v.IsNil() {
				return
			}
			m := reflect.MakeMapWithSize(t, v.Len())
			for key, element := range v.Seq2() {
				m.SetMapIndex(key, fresh(element).Elem())
			}
			v.Set(m)
		}
	}
}
