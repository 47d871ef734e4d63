// Package keytext gives a typed key its one text, and reads a key back from
// that or from the text that a database prints for its columns.
package keytext

import (
	"encoding"
	"encoding/hex"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"time"
)

// Parts describes a type of key: a scalar has one part, and a struct one for each field.
type Parts []part

type part struct {
	field  []int // nil for the whole key
	format func(reflect.Value) string
	parse  func(into reflect.Value, text string) error
}

// Of fails for a type whose equal values could have different texts, or none.
func Of(t reflect.Type) (Parts, error) {
	const kinds = "use an integer, a string, a bool, a UUID, a time, a type with MarshalText, or a struct of those with exported fields"
	if p, ok := scalar(t); ok {
		return Parts{p}, nil
	}
	if t.Kind() != reflect.Struct {
		return nil, fmt.Errorf("%v cannot be a key: %s", t, kinds)
	}
	parts := Parts{}
	for field := range t.Fields() {
		p, ok := scalar(field.Type)
		if !ok || !field.IsExported() {
			return nil, fmt.Errorf("the field %s of %v cannot be part of a key: %s", field.Name, t, kinds)
		}
		p.field = field.Index
		parts = append(parts, p)
	}
	return parts, nil
}

// Format returns the text of each part. The key must be addressable.
func (ps Parts) Format(key reflect.Value) []string {
	texts := make([]string, len(ps))
	for i, p := range ps {
		texts[i] = p.format(p.of(key))
	}
	return texts
}

// Parse sets key from the text of each part.
func (ps Parts) Parse(key reflect.Value, texts []string) error {
	if len(texts) != len(ps) {
		return fmt.Errorf("%v has %d parts, not %d", key.Type(), len(ps), len(texts))
	}
	for i, p := range ps {
		if err := p.parse(p.of(key), texts[i]); err != nil {
			return fmt.Errorf("%q is no %v: %w", texts[i], p.of(key).Type(), err)
		}
	}
	return nil
}

func (p part) of(key reflect.Value) reflect.Value {
	if p.field == nil {
		return key
	}
	return key.FieldByIndex(p.field)
}

type marshaler interface {
	encoding.TextMarshaler
	encoding.TextUnmarshaler
}

// scanner is what pgtype.UUID is, which sqlc generates.
type scanner interface {
	fmt.Stringer
	Scan(src any) error
}

func scalar(t reflect.Type) (p part, ok bool) {
	switch zero := reflect.New(t); {
	case zero.Elem().CanInt():
		p.format = func(v reflect.Value) string { return strconv.FormatInt(v.Int(), 10) }
		p.parse = func(v reflect.Value, text string) error {
			n, err := strconv.ParseInt(text, 10, t.Bits())
			v.SetInt(n)
			return err
		}
	case zero.Elem().CanUint():
		p.format = func(v reflect.Value) string { return strconv.FormatUint(v.Uint(), 10) }
		p.parse = func(v reflect.Value, text string) error {
			n, err := strconv.ParseUint(text, 10, t.Bits())
			v.SetUint(n)
			return err
		}
	case t.Kind() == reflect.String:
		p.format = reflect.Value.String
		p.parse = func(v reflect.Value, text string) error { v.SetString(text); return nil }
	case t.Kind() == reflect.Bool:
		p.format = func(v reflect.Value) string { return strconv.FormatBool(v.Bool()) }
		p.parse = func(v reflect.Value, text string) error {
			b, err := strconv.ParseBool(text)
			v.SetBool(b)
			return err
		}
	case t == reflect.TypeFor[time.Time]():
		p.format = func(v reflect.Value) string { return v.Interface().(time.Time).UTC().Format(time.RFC3339Nano) }
		p.parse = parseTime
	case zero.Type().Implements(reflect.TypeFor[marshaler]()):
		p.format = func(v reflect.Value) string {
			text, _ := v.Addr().Interface().(marshaler).MarshalText() // A key without a text fails to parse.
			return string(text)
		}
		p.parse = func(v reflect.Value, text string) error {
			return v.Addr().Interface().(marshaler).UnmarshalText([]byte(text))
		}
	case zero.Type().Implements(reflect.TypeFor[scanner]()):
		p.format = func(v reflect.Value) string { return v.Addr().Interface().(scanner).String() }
		p.parse = func(v reflect.Value, text string) error { return v.Addr().Interface().(scanner).Scan(text) }
	case t.ConvertibleTo(reflect.TypeFor[[16]byte]()) && t.Kind() == reflect.Array:
		p.format = func(v reflect.Value) string { return hex.EncodeToString(v.Bytes()) }
		p.parse = parseUUID
	}
	return p, p.format != nil
}

func parseUUID(v reflect.Value, text string) error {
	raw, err := hex.DecodeString(strings.ReplaceAll(text, "-", ""))
	if err == nil && len(raw) != v.Len() {
		err = hex.ErrLength
	}
	copy(v.Bytes(), raw)
	return err
}

// parseTime reads our own text, and SQL's for a date and a timestamp with or without a zone.
func parseTime(v reflect.Value, text string) (err error) {
	for _, layout := range []string{time.RFC3339, time.DateOnly, time.DateTime, time.DateTime + "Z07", time.DateTime + "Z07:00", "2006-01-02T15:04:05"} {
		var t time.Time
		if t, err = time.Parse(layout, text); err == nil {
			v.Set(reflect.ValueOf(t.UTC()))
			break
		}
	}
	return err
}
