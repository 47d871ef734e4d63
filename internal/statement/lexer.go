package statement

import (
	"regexp"
	"strings"
)

type tokenKind int

const (
	word    tokenKind = iota + 1 // a keyword or a name, in lower case
	quoted                       // a name in double quotes, without them
	literal                      // a string, without its quotes
	number
	param // $1, without the dollar
	operator
	mark // punctuation, and ::
)

type token struct {
	kind       tokenKind
	text       string
	start, end int
}

func (t token) is(kind tokenKind, text string) bool { return t.kind == kind && t.text == text }
func (t token) isName() bool                        { return t.kind == word || t.kind == quoted }

const letter = `A-Za-z_\x{80}-\x{10FFFF}`

var (
	spacePattern    = regexp.MustCompile(`^(?:[\s\v]+|--[^\n\r]*)`)
	wordPattern     = regexp.MustCompile(`^[` + letter + `][` + letter + `0-9$]*`)
	numberPattern   = regexp.MustCompile(`^[0-9]+(?:\.[0-9]*)?(?:[eE][-+]?[0-9]+)?`)
	paramPattern    = regexp.MustCompile(`^\$[0-9]+`)
	dollarPattern   = regexp.MustCompile(`^\$(?:[` + letter + `][` + letter + `0-9]*)?\$`)
	operatorPattern = regexp.MustCompile("^[-+*/<>=~!@#%^&|`?]+")
	// A string goes on in the next quotes if a line break lies between.
	continuationPattern = regexp.MustCompile(`^(?:[ \t\f]|--[^\n\r]*)*[\n\r](?:[\s\v]|--[^\n\r]*[\n\r])*'`)
)

// lex splits SQL as Postgres does under standard_conforming_strings. It takes any text.
func lex(sql string) []token {
	var tokens []token
	for at := 0; at < len(sql); {
		kind, text, length := next(sql[at:])
		if kind != 0 {
			tokens = append(tokens, token{kind, text, at, at + length})
		}
		at += length
	}
	return tokens
}

// next gives the kind 0 to spaces and comments.
func next(sql string) (kind tokenKind, text string, length int) {
	switch {
	case strings.HasPrefix(sql, "/*"):
		return 0, "", commentLength(sql)
	case strings.HasPrefix(sql, "::"):
		return mark, "::", 2
	case sql[0] == '"':
		text, length = unquote(sql, false)
		return quoted, text, length
	case sql[0] == '\'':
		text, length = unquote(sql, false)
		return literal, text, length
	case strings.HasPrefix(sql, "E'") || strings.HasPrefix(sql, "e'"):
		text, length = unquote(sql[1:], true)
		return literal, text, length + 1
	}
	if text = spacePattern.FindString(sql); text != "" {
		return 0, "", len(text)
	}
	if text = wordPattern.FindString(sql); text != "" {
		return word, lowerASCII(text), len(text)
	}
	if text = numberPattern.FindString(sql); text != "" {
		return number, text, len(text)
	}
	if text = paramPattern.FindString(sql); text != "" {
		return param, text[1:], len(text)
	}
	if tag := dollarPattern.FindString(sql); tag != "" {
		text, rest, _ := strings.Cut(sql[len(tag):], tag)
		return literal, text, len(sql) - len(rest)
	}
	if text = operatorPattern.FindString(sql); text != "" {
		text, _, _ = strings.Cut(text, "--")
		text, _, _ = strings.Cut(text, "/*")
		if len(text) > 1 && !strings.ContainsAny(text, "~!@#%^&|`?") {
			text = text[:1] + strings.TrimRight(text[1:], "+-") // a=-1
		}
		return operator, text, len(text)
	}
	return mark, sql[:1], 1
}

func commentLength(sql string) int {
	depth := 0
	for i := 0; i+1 < len(sql); i++ {
		switch sql[i : i+2] {
		case "/*":
			depth, i = depth+1, i+1
		case "*/":
			if depth, i = depth-1, i+1; depth == 0 {
				return i + 1
			}
		}
	}
	return len(sql)
}

// unquote reads up to the quote that closes the one at the start. It leaves a backslash's escape as it is.
func unquote(sql string, escapes bool) (text string, length int) {
	var b strings.Builder
	quote := sql[0]
	for i := 1; i < len(sql); i++ {
		switch {
		case escapes && sql[i] == '\\' && i+1 < len(sql):
			b.WriteString(sql[i : i+2])
			i++
		case sql[i] != quote:
			b.WriteByte(sql[i])
		case i+1 < len(sql) && sql[i+1] == quote:
			b.WriteByte(quote)
			i++
		case quote == '\'' && continuationPattern.MatchString(sql[i+1:]):
			i += len(continuationPattern.FindString(sql[i+1:]))
		default:
			return b.String(), i + 1
		}
	}
	return b.String(), len(sql)
}

func lowerASCII(text string) string {
	lower := []byte(text)
	for i, c := range lower {
		if 'A' <= c && c <= 'Z' {
			lower[i] += 'a' - 'A'
		}
	}
	return string(lower)
}
