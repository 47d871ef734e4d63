// Package keytext turns a typed key into text, in two ways. Its spelling names
// the key's entry, and tells apart any two keys that a loader could. Its texts
// are what a database prints for the columns that hold it.
package keytext

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"reflect"
	"slices"

	"example.com/shelflife/internal/shape"
)

// Parts describes a type of key: a scalar has one part, and a struct one for each field.
type Parts []part

// A part is what one column holds.
type part struct {
	name   string
	typ    reflect.Type
	field  []int // empty for the whole key
	column column
	leaves []leaf
}

// Of fails for a type whose equal values could have different texts, or none.
func Of(t reflect.Type) (Parts, error) {
	parts, bad := partsOf(t, "", nil)
	if bad == nil {
		return parts, nil
	}
	const kinds = "use an integer, a string, a bool, a UUID, a time, a nullable one of those, a type with MarshalText, or a struct of those with exported fields"
	if bad.name == "" {
		return nil, fmt.Errorf("%v cannot be a key: %s", t, kinds)
	}
	return nil, fmt.Errorf("the field %s of %v cannot be part of a key: %s", bad.name[1:], t, kinds)
}

func partsOf(t reflect.Type, name string, at []int) (parts Parts, bad *part) {
	p := part{name: name, typ: t, field: at}
	var isColumn bool
	if p.column, isColumn = columnOf(t); isColumn {
		var ok bool
		if p.leaves, ok = leavesOf(t, at); ok {
			return Parts{p}, nil
		}
	}
	if isColumn || t.Kind() != reflect.Struct {
		return nil, &p
	}
	parts = Parts{}
	for f := range t.Fields() {
		if !f.IsExported() {
			return nil, &part{name: name + "." + f.Name}
		}
		inner, bad := partsOf(f.Type, name+"."+f.Name, slices.Concat(at, f.Index))
		if bad != nil {
			return nil, bad
		}
		parts = append(parts, inner...)
	}
	return parts, nil
}

// Fingerprint is a short name that changes when a key's fields are renamed, reordered or retyped.
func (ps Parts) Fingerprint() string {
	sum := sha256.New()
	for _, p := range ps {
		fmt.Fprintln(sum, p.name, shape.Fingerprint(p.typ))
	}
	return hex.EncodeToString(sum.Sum(nil)[:6])
}

// Texts returns each way in which columns may hold the key, with a text for each
// part. The first way is the canonical one. Only a time has others, and NULL is empty.
func (ps Parts) Texts(key reflect.Value) [][]string {
	key = addressable(key)
	ways := [][]string{make([]string, len(ps))}
	for i, p := range ps {
		texts, earlier := p.column.texts(fieldOf(key, p.field)), ways
		for _, way := range earlier {
			way[i] = texts[0]
		}
		for _, text := range texts[1:] {
			for _, way := range earlier {
				way = slices.Clone(way)
				way[i] = text
				ways = append(ways, way)
			}
		}
	}
	return ways
}

// Named gives one of the ways that Texts returns in a form that does not depend on the order of the key's fields.
func (ps Parts) Named(texts []string) []string {
	named := make([]string, len(ps))
	for i, p := range ps {
		named[i] = p.name + "=" + texts[i]
	}
	slices.Sort(named)
	return named
}

// HasTime reports whether a key holds a time.
func (ps Parts) HasTime() bool {
	return slices.ContainsFunc(ps, func(p part) bool {
		return slices.ContainsFunc(p.leaves, func(l leaf) bool { return l.isTime })
	})
}

// Parse sets key from the text that a database prints for each part.
func (ps Parts) Parse(key reflect.Value, texts []string) error {
	if len(texts) != len(ps) {
		return fmt.Errorf("%v has %d parts, not %d", key.Type(), len(ps), len(texts))
	}
	for i, p := range ps {
		if err := p.column.parse(fieldOf(key, p.field), texts[i]); err != nil {
			return fmt.Errorf("%q is no %v: %w", texts[i], p.typ, err)
		}
	}
	return nil
}

func fieldOf(key reflect.Value, index []int) reflect.Value {
	for _, i := range index {
		key = key.Field(i)
	}
	return key
}

// addressable lets methods with pointer receivers be called.
func addressable(v reflect.Value) reflect.Value {
	if v.CanAddr() {
		return v
	}
	c := reflect.New(v.Type()).Elem()
	c.Set(v)
	return c
}
