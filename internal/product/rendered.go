package product

import (
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// Rendered is a product as clients get it. It cannot be changed, so readers of the near cache share one.
type Rendered struct {
	Version int64
	JSON    string
}

// ID returns the product's id.
func (r Rendered) ID() int64 {
	m := unread(r.JSON)
	return m.integer(`{"id":`, `,"sku":`)
}

func (r Rendered) sku() string {
	m := unread(r.JSON)
	return m.text(`,"sku":`, `,"name":`)
}

// state reads where the product belongs. A page does so for each of its products, which rules out parsing them.
func (r Rendered) state() State {
	m := unread(r.JSON)
	return State{
		Version:    r.Version,
		ID:         m.integer(`{"id":`, `,"sku":`),
		SKU:        m.text(`,"sku":`, `,"name":`),
		Name:       m.text(`,"name":`, `,"description":`),
		Category:   m.text(`,"category":`, `,"price_minor":`),
		PriceMinor: m.integer(`,"price_minor":`, `,"currency":`),
		Active:     m.cut(`,"active":`, `,"images":`) == "true",
	}
}

// unread is the rest of what Product.Encode wrote. Its members have a fixed order, and no
// text can pass for a member's name, since the quotes in a text are escaped.
type unread string

// cut returns the value between two names, and moves on to the second.
func (m *unread) cut(name, next string) string {
	_, rest, _ := strings.Cut(string(*m), name)
	value, _, _ := strings.Cut(rest, next)
	*m = unread(rest[len(value):])
	return value
}

func (m *unread) integer(name, next string) int64 {
	n, _ := strconv.ParseInt(m.cut(name, next), 10, 64)
	return n
}

func (m *unread) text(name, next string) string {
	quoted := m.cut(name, next)
	if !strings.Contains(quoted, `\`) {
		return strings.Trim(quoted, `"`)
	}
	text, _ := jsontext.AppendUnquote(nil, quoted)
	return string(text)
}
