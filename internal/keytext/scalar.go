package keytext

import (
	"encoding"
	"encoding/hex"
	"fmt"
	"reflect"
	"strconv"
	"strings"
)

// A scalar is a type with one text.
type scalar struct {
	format func(reflect.Value) string
	parse  func(into reflect.Value, text string) error
}

type marshaler interface {
	encoding.TextMarshaler
	encoding.TextUnmarshaler
}

type printer interface {
	fmt.Stringer
	Scan(src any) error
}

func scalarOf(t reflect.Type) (s scalar, ok bool) {
	switch zero := reflect.Zero(t); {
	case zero.CanInt():
		s.format = func(v reflect.Value) string { return strconv.FormatInt(v.Int(), 10) }
		s.parse = func(v reflect.Value, text string) error {
			n, err := strconv.ParseInt(text, 10, t.Bits())
			v.SetInt(n)
			return err
		}
	case zero.CanUint():
		s.format = func(v reflect.Value) string { return strconv.FormatUint(v.Uint(), 10) }
		s.parse = func(v reflect.Value, text string) error {
			n, err := strconv.ParseUint(text, 10, t.Bits())
			v.SetUint(n)
			return err
		}
	case t.Kind() == reflect.String:
		s.format = reflect.Value.String
		s.parse = func(v reflect.Value, text string) error { v.SetString(text); return nil }
	case t.Kind() == reflect.Bool:
		s.format = func(v reflect.Value) string { return strconv.FormatBool(v.Bool()) }
		s.parse = func(v reflect.Value, text string) error {
			b, err := strconv.ParseBool(text)
			v.SetBool(b)
			return err
		}
	case implements[marshaler](t):
		s.format = marshal
		s.parse = func(v reflect.Value, text string) error {
			return v.Addr().Interface().(marshaler).UnmarshalText([]byte(text))
		}
	case implements[printer](t):
		s.format = func(v reflect.Value) string { return v.Addr().Interface().(printer).String() }
		s.parse = func(v reflect.Value, text string) error { return v.Addr().Interface().(printer).Scan(text) }
	case t.Kind() == reflect.Array && t.ConvertibleTo(reflect.TypeFor[[16]byte]()):
		s = scalar{formatUUID, parseUUID}
	}
	return s, s.format != nil
}

// implements does not count methods that may come from an embedded field, since
// those would leave out the struct's other fields.
func implements[I any](t reflect.Type) bool {
	has := func(t reflect.Type) bool {
		return t.Implements(reflect.TypeFor[I]()) || reflect.PointerTo(t).Implements(reflect.TypeFor[I]())
	}
	if t.Kind() == reflect.Struct {
		for f := range t.Fields() {
			if f.Anonymous && has(f.Type) {
				return false
			}
		}
	}
	return reflect.PointerTo(t).Implements(reflect.TypeFor[I]())
}

func marshal(v reflect.Value) string {
	text, err := v.Addr().Interface().(marshaler).MarshalText()
	if err != nil {
		return fmt.Sprintf("%#v", v) // Keys without a text must still not share an entry.
	}
	return string(text)
}

func formatUUID(v reflect.Value) string {
	h := hex.EncodeToString(v.Bytes())
	return h[:8] + "-" + h[8:12] + "-" + h[12:16] + "-" + h[16:20] + "-" + h[20:]
}

func parseUUID(v reflect.Value, text string) error {
	raw, err := hex.DecodeString(strings.ReplaceAll(text, "-", ""))
	if err == nil && len(raw) != v.Len() {
		err = hex.ErrLength
	}
	copy(v.Bytes(), raw)
	return err
}
