package shape

import (
	"crypto/sha256"
	"encoding"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
)

// Fingerprint is a short name that changes when the codec does, or a field of the value.
func Fingerprint(codec, value reflect.Type) string {
	codecName, _, _ := strings.Cut(codec.String(), "[")
	sum := sha256.New()
	fmt.Fprint(sum, codecName, value.Kind())
	walk(value, map[reflect.Type]bool{}, func(_ reflect.Type, field reflect.StructField) {
		fmt.Fprintln(sum, field.Name, field.Type, field.Tag)
	})
	return fmt.Sprintf("%x", sum.Sum(nil)[:4])
}

// LostInJSON names a field that encoding/json would drop without having been told to, or is empty.
func LostInJSON(value reflect.Type) (lost string) {
	walk(value, map[reflect.Type]bool{}, func(owner reflect.Type, field reflect.StructField) {
		if !field.IsExported() && !field.Anonymous && field.Name != "_" {
			lost = fmt.Sprintf("the field %s of %v", field.Name, owner)
		}
	})
	return lost
}

// walk visits the fields that make up a t. A type that encodes itself answers for its own.
func walk(t reflect.Type, seen map[reflect.Type]bool, visit func(owner reflect.Type, field reflect.StructField)) {
	pointer := reflect.PointerTo(t)
	if seen[t] || pointer.Implements(reflect.TypeFor[json.Marshaler]()) || pointer.Implements(reflect.TypeFor[encoding.TextMarshaler]()) {
		return
	}
	seen[t] = true
	switch t.Kind() {
	case reflect.Array, reflect.Slice, reflect.Pointer, reflect.Map:
		walk(t.Elem(), seen, visit)
	case reflect.Struct:
		for field := range t.Fields() {
			if field.Tag.Get("json") != "-" {
				visit(t, field)
				walk(field.Type, seen, visit)
			}
		}
	default:
	}
}
