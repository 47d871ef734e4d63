package statement

import (
	"encoding/hex"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
)

// A column is one whose values the table's trigger logs.
type column struct {
	Name        string
	Type        uint32 // a domain's base type
	Enum        string // its type's name, if it is one
	EnumArray   uint32
	OwnEquality bool
	Unique      bool
	Distinct    float64
}

// A kind is a family of types among which a cast keeps a value, and equal values have one text.
type kind struct {
	scalars, arrays []uint32
	names           []string // as a plan prints them, less spaces
	// canonical turns what Postgres reads into what shelflife_text_sql gives.
	canonical func(string) (string, bool)
	// exact is set if Postgres refuses all that canonical does.
	exact  bool
	isText bool
}

var (
	integers = &kind{
		scalars: []uint32{pgtype.Int2OID, pgtype.Int4OID, pgtype.Int8OID}, arrays: []uint32{pgtype.Int2ArrayOID, pgtype.Int4ArrayOID, pgtype.Int8ArrayOID},
		names: []string{"smallint", "integer", "bigint"}, canonical: canonicalInteger, exact: true,
	}
	booleans = &kind{scalars: []uint32{pgtype.BoolOID}, arrays: []uint32{pgtype.BoolArrayOID}, names: []string{"boolean"}, canonical: canonicalBool}
	labels   = &kind{canonical: verbatim, isText: true}
	kinds    = []*kind{integers, booleans,
		{
			scalars: []uint32{pgtype.TextOID, pgtype.VarcharOID}, arrays: []uint32{pgtype.TextArrayOID, pgtype.VarcharArrayOID},
			names: []string{"text", "charactervarying"}, canonical: verbatim, isText: true,
		},
		{scalars: []uint32{pgtype.BPCharOID}, arrays: []uint32{pgtype.BPCharArrayOID}, names: []string{"bpchar"}, canonical: unpadded, isText: true},
		{scalars: []uint32{pgtype.UUIDOID}, arrays: []uint32{pgtype.UUIDArrayOID}, names: []string{"uuid"}, canonical: canonicalUUID, exact: true},
		{scalars: []uint32{pgtype.DateOID}, arrays: []uint32{pgtype.DateArrayOID}, names: []string{"date"}, canonical: canonicalDate},
		{scalars: []uint32{pgtype.ByteaOID}, arrays: []uint32{pgtype.ByteaArrayOID}, names: []string{"bytea"}, canonical: canonicalBytes},
	}
	unknownKind = &kind{canonical: func(string) (string, bool) { return "", false }}
)

func (c column) kind() *kind {
	if c.Enum != "" {
		return labels
	}
	if i := slices.IndexFunc(kinds, func(k *kind) bool { return slices.Contains(k.scalars, c.Type) }); i >= 0 {
		return kinds[i]
	}
	return unknownKind
}

// survives reports whether each cast keeps the column's values as they are. One to varchar(3) does not.
func (c column) survives(casts []string) bool {
	return !slices.ContainsFunc(casts, func(name string) bool {
		name = strings.TrimSuffix(name, "[]")
		return !slices.Contains(c.kind().names, name) && (c.Enum == "" || name != joined(lex(c.Enum)))
	})
}

func (c column) takes(paramType uint32) bool {
	if c.Enum != "" {
		return paramType == c.Type || paramType == c.EnumArray
	}
	return slices.Contains(c.kind().scalars, paramType) || slices.Contains(c.kind().arrays, paramType)
}

var typeMaps = sync.Pool{New: func() any { return pgtype.NewMap() }}

// texts returns the values that the term allows. It has pgx encode the argument, so as to read what the server does.
func (t term) texts(args []any) ([]string, bool) {
	if t.param == 0 {
		return t.constants, true
	}
	if t.param > len(args) {
		return nil, false
	}
	k, arg, oid := t.column.kind(), args[t.param-1], t.paramType
	isArray := slices.Contains(k.arrays, oid) || oid == t.column.EnumArray
	switch {
	case k == labels && isArray:
		oid = pgtype.TextArrayOID
	case k == labels:
		oid = pgtype.TextOID
	}

	m := typeMaps.Get().(*pgtype.Map)
	defer typeMaps.Put(m)
	typed, err := encode(m, oid, arg)
	if err != nil {
		return nil, false
	}
	var texts []string
	ok := true
	if typed != nil {
		texts, ok = k.spell(string(typed), isArray)
	}
	// In the query modes that suit PgBouncer, pgx does not know the parameter's type.
	// It may then send another value: midnight in Berlin becomes the day before.
	untyped, err := m.Encode(0, pgtype.TextFormatCode, arg, []byte{})
	if err != nil || untyped == nil || typed != nil && string(untyped) == string(typed) {
		return texts, ok
	}
	others, understood := k.spell(string(untyped), isArray)
	return append(texts, others...), ok && (understood || k.exact && !isArray)
}

// encode returns the text of what pgx sends for a parameter of this type, or nil for NULL.
func encode(m *pgtype.Map, oid uint32, arg any) ([]byte, error) {
	var b pgx.ExtendedQueryBuilder
	if err := b.Build(m, &pgconn.StatementDescription{ParamOIDs: []uint32{oid}}, []any{arg}); err != nil {
		return nil, err
	}
	if b.ParamValues[0] == nil || b.ParamFormats[0] == pgtype.TextFormatCode {
		return b.ParamValues[0], nil
	}
	known, _ := m.TypeForOID(oid) // Only a known type is sent in binary.
	value, err := known.Codec.DecodeValue(m, oid, pgtype.BinaryFormatCode, b.ParamValues[0])
	if err != nil {
		return nil, err
	}
	return m.Encode(oid, pgtype.TextFormatCode, value, []byte{})
}

// arrayElement matches the plain forms of an element, and what follows it.
var (
	arrayElement = regexp.MustCompile(`(?s)^\s*(?:"((?:[^"\\]|\\.)*)"|([^\s\v"\\{},](?:[^"\\{},]*[^\s\v"\\{},])?))\s*(?:,|\}$)`)
	arrayEscape  = regexp.MustCompile(`(?s)\\(.)`)
)

// spell returns the canonical text of a value, or of each element of an array that is not NULL.
func (k *kind) spell(input string, isArray bool) (texts []string, ok bool) {
	if !isArray {
		text, ok := k.canonical(input)
		if !ok {
			return nil, false
		}
		return []string{text}, true
	}
	rest, ok := strings.CutPrefix(input, "{")
	for ok && rest != "" && input != "{}" {
		match := arrayElement.FindStringSubmatch(rest)
		if match == nil {
			return nil, false
		}
		if rest = rest[len(match[0]):]; !strings.EqualFold(match[2], "NULL") {
			var text string
			text, ok = k.canonical(arrayEscape.ReplaceAllString(match[1], "$1") + match[2])
			texts = append(texts, text)
		}
	}
	return texts, ok
}

func verbatim(text string) (string, bool) { return text, true }
func unpadded(text string) (string, bool) { return strings.TrimRight(text, " "), true }

func canonicalInteger(text string) (string, bool) {
	text = strings.ReplaceAll(strings.TrimSpace(text), "_", "")
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		n, err = strconv.ParseInt(text, 0, 64) // 0x1F, since Postgres 16
	}
	return strconv.FormatInt(n, 10), err == nil
}

func canonicalBool(text string) (string, bool) {
	b, err := strconv.ParseBool(text)
	return strconv.FormatBool(b), err == nil
}

func canonicalUUID(text string) (string, bool) {
	digits := strings.ToLower(strings.ReplaceAll(strings.Trim(text, "{}"), "-", ""))
	if _, err := hex.DecodeString(digits); err != nil || len(digits) != 32 {
		return "", false
	}
	return digits[:8] + "-" + digits[8:12] + "-" + digits[12:16] + "-" + digits[16:20] + "-" + digits[20:], true
}

var isoDate = regexp.MustCompile(`^(\d{4}-\d\d-\d\d)(?:[ T]\d\d:\d\d:[0-9:.+Z-]+)?$`)

func canonicalDate(text string) (string, bool) {
	match := isoDate.FindStringSubmatch(text)
	if match == nil {
		return "", false
	}
	day, err := time.Parse(time.DateOnly, match[1])
	return day.Format(time.RFC3339), err == nil
}

func canonicalBytes(text string) (string, bool) {
	digits, isHex := strings.CutPrefix(text, `\x`)
	if !isHex {
		return hex.EncodeToString([]byte(text)), !strings.Contains(text, `\`)
	}
	_, err := hex.DecodeString(digits)
	return strings.ToLower(digits), err == nil
}
