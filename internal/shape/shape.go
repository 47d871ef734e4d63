// Package shape copies, encodes, compares and measures values of any type,
// unexported fields included, so that a cache hands back exactly what was loaded.
package shape

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"reflect"
)

// Shape is what has been worked out about the type V. It is safe for concurrent use.
type Shape[V any] struct {
	plan        *plan
	fingerprint string
}

// Of works out the shape of V.
func Of[V any]() *Shape[V] {
	t := reflect.TypeFor[V]()
	return &Shape[V]{plan: planOf(t), fingerprint: Fingerprint(t)}
}

// Fingerprint is a short name that changes with the name, type, tag or order of any field, at any depth.
func (s *Shape[V]) Fingerprint() string { return s.fingerprint }

// Fingerprint is [Shape.Fingerprint] for a type that is known only at run time.
func Fingerprint(t reflect.Type) string {
	sum := sha256.New()
	fmt.Fprintln(sum, encodingVersion, dynamicTypes)
	describe(sum, planOf(t), map[*plan]int{})
	return hex.EncodeToString(sum.Sum(nil)[:6])
}

func describe(w io.Writer, p *plan, seen map[*plan]int) {
	if n, ok := seen[p]; ok {
		fmt.Fprintln(w, "again", n)
		return
	}
	seen[p] = len(seen)
	fmt.Fprintln(w, p.typ, p.typ.Kind(), p.kind, p.length, len(p.fields))
	for _, f := range p.fields {
		fmt.Fprintf(w, "%s %q\n", f.name, p.typ.Field(f.index).Tag)
		describe(w, f.plan, seen)
	}
	for _, inner := range []*plan{p.key, p.elem} {
		if inner != nil {
			describe(w, inner, seen)
		}
	}
}

// root begins every path, so that the path of the whole value is not empty.
const root = "value"

// keyStep is the part of a path that names a map's entry.
func keyStep(key reflect.Value) string {
	switch {
	case key.Kind() == reflect.String:
		return fmt.Sprintf("[%.40q]", key.String())
	case key.CanInt() || key.CanUint():
		return fmt.Sprintf("[%v]", key)
	default:
		return "[...]"
	}
}

func indexStep(i int) string { return fmt.Sprintf("[%d]", i) }
