package statement

import (
	"slices"
	"strconv"
	"strings"
)

// A term says that a column equals an argument, one of an argument's elements, or one of some constants.
type term struct {
	column    column
	param     int // counted from 1, or 0 for constants
	paramType uint32
	constants []string
}

func (t term) equal(other term) bool {
	return t.column.Name == other.column.Name && t.param == other.param && slices.Equal(t.constants, other.constants)
}

// conditions reads the conditions of one scan as EXPLAIN prints them, with every operation in parentheses.
type conditions struct {
	alias   string
	columns []column
	params  []uint32
}

// required returns terms of which every row that meets the condition meets one, or nil if it finds none.
func (c conditions) required(condition []token) []term {
	condition = unwrap(condition)
	if parts := split(condition, word, "or"); len(parts) > 1 {
		return allOf(parts, c.required)
	}
	if parts := split(condition, word, "and"); len(parts) > 1 {
		var best []term
		for _, part := range parts {
			best = mostSelective(best, c.required(part))
		}
		return best
	}
	if sides := split(condition, operator, "="); len(sides) == 2 {
		return mostSelective(c.equality(sides[0], sides[1]), c.equality(sides[1], sides[0]))
	}
	return nil
}

func (c conditions) equality(left, right []token) []term {
	left, casts := uncast(left)
	if len(left) != 3 || !left[0].isName() || left[0].text != c.alias || !left[1].is(mark, ".") || !left[2].isName() {
		return nil
	}
	i := slices.IndexFunc(c.columns, func(col column) bool { return col.Name == left[2].text })
	if i < 0 || !c.columns[i].survives(casts) {
		return nil
	}
	if len(right) > 1 && right[0].is(word, "any") {
		right = right[1:]
	}
	return c.values(c.columns[i], right)
}

func (c conditions) values(col column, value []token) []term {
	value, casts := uncast(value)
	if len(value) == 0 || !col.survives(casts) {
		return nil
	}
	switch first := value[0]; {
	case first.is(word, "array") && len(value) > 3 && value[1].is(mark, "[") && encloses(value[1:]):
		return allOf(split(value[2:len(value)-1], mark, ","), func(element []token) []term { return c.values(col, element) })
	case len(value) > 1:
	case first.kind == param:
		n, _ := strconv.Atoi(first.text)
		if n -= paramOffset; n >= 1 && n <= len(c.params) && col.takes(c.params[n-1]) {
			return []term{{column: col, param: n, paramType: c.params[n-1]}}
		}
	case first.kind == literal && len(casts) > 0, first.kind == number && col.kind() == integers:
		isArray := len(casts) > 0 && strings.HasSuffix(casts[len(casts)-1], "[]")
		if texts, ok := col.kind().spell(first.text, isArray); ok {
			return []term{{column: col, constants: texts}}
		}
	}
	return nil
}

// allOf returns the terms of all parts, or nil if one has none.
func allOf(parts [][]token, termsOf func([]token) []term) (all []term) {
	for _, part := range parts {
		terms := termsOf(part)
		if terms == nil {
			return nil
		}
		all = append(all, terms...)
	}
	return all
}

func mostSelective(a, b []term) []term {
	if a == nil || b != nil && share(b) < share(a) {
		return b
	}
	return a
}

// share guesses how much of the table the terms cover.
func share(terms []term) (sum float64) {
	for _, t := range terms {
		distinct := t.column.Distinct
		switch {
		case t.column.Unique:
			distinct = 1e12
		case t.column.kind() == booleans || t.column.Enum != "":
			distinct = 1
		case distinct < 1: // not yet analyzed
			distinct = 200
		}
		if t.param == 0 {
			distinct /= 10 // A constant, such as a status, tends to be the common value.
		}
		sum += 1 / distinct
	}
	return sum
}

// uncast returns what is inside parentheses and casts, and the casts' types from the outermost in.
func uncast(expression []token) (inner []token, types []string) {
	for {
		expression = unwrap(expression)
		parts := split(expression, mark, "::")
		if len(parts) != 2 {
			return expression, types
		}
		expression, types = parts[0], append(types, joined(parts[1]))
	}
}

func joined(tokens []token) string {
	var b strings.Builder
	for _, t := range tokens {
		b.WriteString(t.text)
	}
	return b.String()
}

func unwrap(tokens []token) []token {
	for len(tokens) > 1 && tokens[0].is(mark, "(") && encloses(tokens) {
		tokens = tokens[1 : len(tokens)-1]
	}
	return tokens
}

// encloses reports whether the bracket at the start closes at the end.
func encloses(tokens []token) bool {
	depth := 0
	for i, t := range tokens {
		if depth += t.nesting(); depth == 0 {
			return i == len(tokens)-1
		}
	}
	return false
}

// split cuts at each separator that is outside all brackets.
func split(tokens []token, kind tokenKind, separator string) (parts [][]token) {
	depth, start := 0, 0
	for i, t := range tokens {
		if depth += t.nesting(); depth == 0 && t.is(kind, separator) {
			parts, start = append(parts, tokens[start:i]), i+1
		}
	}
	return append(parts, tokens[start:])
}

func (t token) nesting() int {
	switch {
	case t.is(mark, "("), t.is(mark, "["):
		return 1
	case t.is(mark, ")"), t.is(mark, "]"):
		return -1
	}
	return 0
}
