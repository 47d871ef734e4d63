package catalogfile

import (
	"cmp"
	"html"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"example.com/shelflife/internal/product"
)

// An option is a size, a colour or the like. It becomes an attribute.
type option struct{ name, value string }

func optionName(n int) string  { return "option" + strconv.Itoa(n) + "_name" }
func optionValue(n int) string { return "option" + strconv.Itoa(n) + "_value" }

// shopRow is row for a shop's export, which knows nothing of the attributes that were set here.
func (s *sheet) shopRow(r record, v values, options []option) product.Row {
	for _, field := range []string{"name", "category"} {
		if text, ok := v[field]; ok {
			v[field] = unescape(text)
		}
	}
	// A description is HTML, in which &lt; must not become a tag. One with no markup is the same as plain text.
	if text := unescape(v["description"]); text != "" && !strings.Contains(text, "<") {
		v["description"] = text
	}
	if options != nil && !s.has("attributes") {
		var members []string
		for i, o := range options {
			if !slices.ContainsFunc(options[:i], func(earlier option) bool { return earlier.name == o.name }) {
				members = append(members, quote(o.name)+":"+quote(o.value))
			}
		}
		v["attributes"] = "{" + strings.Join(members, ",") + "}"
	}
	row := s.row(r.line, v)
	row.FromShop = true
	return row
}

var entity = regexp.MustCompile(`&#?\w+;`)

// unescape undoes HTML entities. It leaves alone what only starts like one, as "&copy=2" in a URL does.
func unescape(text string) string {
	return entity.ReplaceAllStringFunc(text, func(escaped string) string {
		if plain := html.UnescapeString(escaped); utf8.RuneCountInString(plain) <= 2 {
			return plain
		}
		return escaped
	})
}

func quote(text string) string {
	quoted, _ := jsontext.AppendQuote(nil, text) // fails only on invalid UTF-8, which no record has
	return string(quoted)
}

// inherit fills the fields that are empty from another record. If that is not in the file, a
// product that exists keeps what it has.
func (s *sheet) inherit(v values, from record, fields ...string) {
	for _, field := range fields {
		if filled(v[field]) {
			continue
		}
		if text, ok := s.cell(from, field); ok {
			v[field] = text
		} else {
			delete(v, field)
		}
	}
}

func (s *sheet) skip(r record, role, reason string) product.Row {
	return product.Row{Line: r.line, Skip: product.LineError{Line: r.line, Column: s.file.Column(role), Message: reason}}
}

// remember notes where a record is, unless an earlier one has its key.
func (s *sheet) remember(key string, r record) error {
	_, err := s.file.related.Update(key, func(earlier uint64) uint64 { return cmp.Or(earlier, uint64(r.at)) })
	return err
}

// recall returns the record of a key, which has no cells if there is none. It is often the one at hand.
func (s *sheet) recall(key string, atHand record) (record, error) {
	at, err := s.file.related.Get(key)
	switch {
	case err != nil || at == 0:
		return record{}, err
	case place(at) == atHand.at:
		return atHand, nil
	default:
		return s.at(place(at))
	}
}
