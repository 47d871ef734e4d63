package keytext

import (
	"errors"
	"fmt"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"example.com/shelflife/internal/shape"
)

// A leaf is one of the scalars that a key is spelled from.
type leaf struct {
	field []int
	scalar
	isTime bool
}

// leavesOf prefers a struct's fields to its own text, which may leave some out.
func leavesOf(t reflect.Type, at []int) ([]leaf, bool) {
	if isTime(t) {
		return []leaf{{at, scalar{spellTime, unspellTime}, true}}, true
	}
	if t.Kind() == reflect.Struct {
		if leaves, ok := leavesOfFields(t, at); ok {
			return leaves, true
		}
	}
	s, ok := scalarOf(t)
	return []leaf{{at, s, false}}, ok
}

func leavesOfFields(t reflect.Type, at []int) (leaves []leaf, ok bool) {
	for f := range t.Fields() {
		inner, ok := leavesOf(f.Type, slices.Concat(at, f.Index))
		if !ok || !f.IsExported() {
			return nil, false
		}
		leaves = append(leaves, inner...)
	}
	return leaves, true
}

// Spell returns the key's one text. That has no braces, which Redis Cluster reads, and no spaces.
func (ps Parts) Spell(key reflect.Value) string {
	key = addressable(key)
	texts := make([]string, 0, 8)
	for _, p := range ps {
		for _, l := range p.leaves {
			texts = append(texts, escape(l.format(fieldOf(key, l.field))))
		}
	}
	return strings.Join(texts, ":")
}

// Unspell sets key from its spelling. It reports false for a text that Spell would not give.
func (ps Parts) Unspell(key reflect.Value, spelling string) bool {
	rest := spelling
	for _, p := range ps {
		for _, l := range p.leaves {
			var escaped string
			escaped, rest, _ = strings.Cut(rest, ":")
			text, err := url.PathUnescape(escaped)
			if err != nil || l.parse(fieldOf(key, l.field), text) != nil {
				return false
			}
		}
	}
	return ps.Spell(key) == spelling
}

func escape(text string) string {
	reserved := func(r rune) bool { return r <= ' ' || r == '%' || r == ':' || r == '{' || r == '}' || r == 0x7f }
	if !strings.ContainsFunc(text, reserved) {
		return text
	}
	var out []byte
	for _, b := range []byte(text) {
		if reserved(rune(b)) {
			out = fmt.Appendf(out, "%%%02X", b)
		} else {
			out = append(out, b)
		}
	}
	return string(out)
}

// spellTime gives seconds, nanoseconds and the zone. RFC 3339 has no room for a zone's name, or for every year.
func spellTime(v reflect.Value) string {
	t := timeOf(v)
	z := shape.ZoneOf(t)
	return fmt.Sprintf("%d,%d,%d,%s,%s", t.Unix(), t.Nanosecond(), z.Offset, url.QueryEscape(z.Abbreviation), z.Location)
}

func unspellTime(v reflect.Value, text string) error {
	fields := strings.SplitN(text, ",", 5)
	if len(fields) != 5 {
		return errors.New("a time has five fields")
	}
	seconds, badSeconds := strconv.ParseInt(fields[0], 10, 64)
	nanoseconds, badNanoseconds := strconv.ParseInt(fields[1], 10, 64)
	offset, badOffset := strconv.Atoi(fields[2])
	abbreviation, badAbbreviation := url.QueryUnescape(fields[3])
	zone := shape.Zone{Location: fields[4], Abbreviation: abbreviation, Offset: offset}
	setTime(v, zone.Apply(time.Unix(seconds, nanoseconds)))
	return errors.Join(badSeconds, badNanoseconds, badOffset, badAbbreviation)
}
