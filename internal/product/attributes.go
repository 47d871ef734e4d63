package product

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

// cleanAttributes returns attributes without the space between tokens, and otherwise as sent.
// Null stands for no attributes.
func (f *FieldErrors) cleanAttributes(sent jsontext.Value) jsontext.Value {
	attributes := sent.Clone()
	if err := attributes.Format(jsontext.PreserveRawStrings(true)); err != nil {
		f.Add("attributes", "is not valid JSON")
		return nil
	}
	if kind := attributes.Kind(); kind != '{' && kind != 'n' {
		f.Add("attributes", "must be an object, not "+describe(attributes))
	}
	f.checkText("attributes", string(attributes), MaxAttributes)
	return attributes
}

// member is one name and value of a JSON object, both as they were written.
type member struct {
	name       string
	raw, value jsontext.Value
}

// members splits a JSON object. Any other value has no members.
func members(object jsontext.Value) ([]member, error) {
	if object.Kind() != '{' {
		return nil, nil
	}
	dec := jsontext.NewDecoder(bytes.NewReader(object), verbatim())
	if _, err := dec.ReadToken(); err != nil {
		return nil, fmt.Errorf("open object: %w", err)
	}
	var all []member
	for dec.PeekKind() != '}' {
		raw, err := dec.ReadValue()
		if err != nil {
			return nil, fmt.Errorf("read name: %w", err)
		}
		raw = raw.Clone()
		name, _ := jsontext.AppendUnquote(nil, raw) // fails only on invalid UTF-8, which it replaces
		value, err := dec.ReadValue()
		if err != nil {
			return nil, fmt.Errorf("read value: %w", err)
		}
		all = append(all, member{name: string(name), raw: raw, value: value.Clone()})
	}
	return all, nil
}

// mergePatch applies a JSON merge patch (RFC 7396). It keeps the order and spelling of what it
// does not change. evanphx/json-patch does not, and it also drops nulls from objects in arrays.
func mergePatch(target, patch jsontext.Value) (jsontext.Value, error) {
	if patch.Kind() != '{' {
		return patch, nil
	}
	merged, err := members(target)
	if err != nil {
		return nil, err
	}
	changes, err := members(patch)
	if err != nil {
		return nil, err
	}
	last := make(map[string]int, len(merged))
	for i, m := range merged {
		if earlier, duplicate := last[m.name]; duplicate { // only raw SQL can store one
			merged[earlier].value = nil
		}
		last[m.name] = i
	}
	for _, change := range changes {
		i, known := last[change.name]
		if !known {
			i, merged = len(merged), append(merged, member{raw: change.raw})
		}
		if change.value.Kind() == 'n' {
			merged[i].value = nil
		} else if merged[i].value, err = mergePatch(merged[i].value, change.value); err != nil {
			return nil, err
		}
	}

	var kept [][]byte
	for _, m := range merged {
		if m.value != nil {
			kept = append(kept, slices.Concat(m.raw, []byte(":"), m.value))
		}
	}
	return slices.Concat([]byte("{"), bytes.Join(kept, []byte(",")), []byte("}")), nil
}
