package statement

import (
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"
)

// A reach is all that a statement names, also through views, policies and functions. It goes by
// names alone, so it may hold an overload that the statement does not call, but lacks none that it does.
type reach struct {
	volatile string
	objects  []uint32
	// looseText says why texts that differ may be equal in this statement.
	looseText string

	names     set // every name
	stored    set // those in views, policies and functions
	called    set // those before a parenthesis
	resolved  set // those of the relations, functions and types that were found
	typeNames set
	types     []reachedType
}

type set map[string]bool

func (s set) list() []string { return slices.AppendSeq([]string{}, maps.Keys(s)) }

// calls are the names whose functions have yet to be looked up.
type calls struct{ functions, fields, operators set }

func newCalls() calls { return calls{set{}, set{}, set{}} }

var (
	// sessionWords read the session, the clock or the catalogs, or are system columns that change with no write.
	sessionWords = regexp.MustCompile(`^(current_(date|time|timestamp|user|role|schema|catalog)|localtime(stamp)?|(session_|system_)?user|tablesample)$`)
	systemNames  = regexp.MustCompile(`^(ctid|xmax|cmin|cmax|reg(class|proc|procedure|oper|operator|type|role|namespace|collation))$`)
	clockWords   = regexp.MustCompile(`(?i)(^|[^a-z])(now|today|tomorrow|yesterday)([^a-z]|$)`)
	// formatters are not immutable only because they obey settings such as TimeZone, or print any type.
	formatters = regexp.MustCompile(`^(array_to_(json|string)|concat(_ws)?|convert(_from|_to)?|date(_part|_trunc|_add|_subtract)?|enum_(first|last|range)|extract|` +
		`format|generate_series|jsonb?_\w+|length|make_timestamptz|money|numeric|overlaps|pg_typeof|quote_(literal|nullable)|row_to_json|time(stamp)?(tz)?|timezone|` +
		`to_(char|date|jsonb?|number|timestamp|tsvector)|(phrase|plain|websearch_)?to_tsquery|ts_headline)$`)
	// impliedOperators need not be spelled out: IN, BETWEEN, LIKE, USING and their kin call them.
	impliedOperators = []string{"=", "<>", "<", "<=", ">", ">=", "~~", "!~~", "~~*", "!~~*", "~", "!~"}
)

func (s *session) reach(ctx context.Context, sql string, relations []relation, types []uint32) (*reach, error) {
	r := &reach{names: set{}, stored: set{}, called: set{}, resolved: set{}, typeNames: set{}}
	if s.conn.PgConn().ParameterStatus("client_encoding") != "UTF8" {
		r.looseText = "client_encoding is not UTF8"
	}
	direct := newCalls()
	for _, name := range impliedOperators {
		direct.operators[name] = true
	}
	r.note(r.read(sql, direct, false))
	for _, rel := range relations {
		types, r.resolved[rel.Name] = append(types, rel.RowType), true
		for _, definition := range rel.Definitions {
			if why := r.read(definition, direct, true); why != "" {
				r.note(why + ", in the view or a policy of " + rel.Name)
			}
		}
	}
	if err := r.findTypes(ctx, s, types); err != nil {
		return nil, err
	}
	known := len(r.typeNames)
	if err := r.findFunctions(ctx, s, direct); err != nil {
		return nil, err
	}
	if len(r.typeNames) > known {
		if err := r.findTypes(ctx, s, types); err != nil {
			return nil, err
		}
	}
	for _, t := range r.types {
		if t.Object >= firstUserOID {
			r.objects = append(r.objects, t.Object)
		}
		if t.OID >= firstUserOID && r.typeNames[t.Name] {
			r.resolved[t.Name] = true
		}
	}
	return r, r.findCollations(ctx, s)
}

func (r *reach) note(volatile string) {
	if r.volatile == "" {
		r.volatile = volatile
	}
}

// read collects the names in a text, and returns what is volatile in it other than a function.
func (r *reach) read(sql string, c calls, stored bool) (volatile string) {
	tokens := slices.Concat([]token{{}, {}}, lex(sql), []token{{}})
	inType := false
	for i := 2; i < len(tokens)-1; i++ {
		before, t, after := tokens[i-1], tokens[i], tokens[i+1]
		isField, isLabel := before.is(mark, "."), before.is(word, "as")
		inType = before.is(mark, "::") || isLabel || inType && (isField || t.is(mark, "."))
		switch {
		case t.kind == operator:
			c.operators[t.text] = true
		case t.kind == literal && clockWords.MatchString(t.text):
			volatile = "the text " + sqlLiteral(t.text) + " may name the present time"
		case t.kind == word && sessionWords.MatchString(t.text) && !isField && !isLabel, t.isName() && systemNames.MatchString(t.text):
			volatile = "it uses " + t.text
		}
		if !t.isName() {
			continue
		}
		r.names[t.text] = true
		r.stored[t.text] = r.stored[t.text] || stored
		switch {
		case after.is(mark, "("):
			r.called[t.text], c.functions[t.text], r.typeNames[t.text] = true, true, true
		case isField && tokens[i-2].is(mark, ")"): // (x).f calls f(x) if x has no such field.
			c.functions[t.text] = true
		case isField:
			c.fields[t.text] = true
		}
		if inType || after.kind == literal {
			r.typeNames[t.text] = true
		}
	}
	return volatile
}

type function struct {
	OID        uint32
	Name       string
	Volatility string
	Defaults   string
	Body       string
}

// functionsSQL finds functions by name, and those behind operators, casts and aggregates. Those of an
// extension's operators and casts are in C and read no table, and are left out: its % would taint every other.
const functionsSQL = `
WITH RECURSIVE schemas AS (SELECT oid FROM pg_namespace WHERE nspname = ANY (current_schemas(true) || $4::text[]::name[])),
found (oid) AS (
    SELECT oid FROM pg_proc WHERE proname = ANY ($1::text[]::name[]) AND pronamespace IN (TABLE schemas)
    UNION
    SELECT p.oid FROM pg_proc p JOIN pg_type t ON t.oid = p.proargtypes[0]
    WHERE proname = ANY ($2::text[]::name[]) AND p.oid >= 16384 AND typtype IN ('c', 'p') AND pronamespace IN (TABLE schemas)
    UNION
    SELECT p.oid FROM pg_proc p JOIN pg_language l ON l.oid = prolang WHERE p.oid >= 16384 AND lanname NOT IN ('c', 'internal') AND p.oid = ANY (ARRAY(
        SELECT oprcode::oid FROM pg_operator WHERE oprname = ANY ($3::text[]::name[]) AND oprnamespace IN (TABLE schemas)
        UNION ALL
        SELECT castfunc FROM pg_cast WHERE (castsource < 16384 OR castsource = ANY ($5)) AND (casttarget < 16384 OR casttarget = ANY ($5))))
    UNION
    SELECT step::oid FROM found JOIN pg_aggregate ON aggfnoid = found.oid, unnest(ARRAY[aggtransfn, aggfinalfn, aggmtransfn, aggminvtransfn, aggmfinalfn]) step
    WHERE found.oid >= 16384)
SELECT p.oid, proname::text, provolatile::text, coalesce(pg_get_expr(proargdefaults, 0), ''),
    CASE WHEN p.oid >= 16384 AND lanname IN ('sql', 'plpgsql')
        THEN concat_ws(E'\n', pronamespace::regnamespace, array_to_string(proconfig, ' '), prosrc, pg_get_function_sqlbody(p.oid)) ELSE '' END
FROM found JOIN pg_proc p USING (oid) JOIN pg_language l ON l.oid = prolang
ORDER BY 2, 1`

// findFunctions takes an immutable function at its word, whatever it calls. It still follows
// the calls, since replacing any of those functions changes the result.
func (r *reach) findFunctions(ctx context.Context, s *session, c calls) error {
	types := make([]uint32, len(r.types))
	for i, t := range r.types {
		types[i] = t.OID
	}
	seen := map[uint32]bool{}
	for direct, more := true, true; more; direct = false {
		functions, err := query[function](ctx, s, functionsSQL, c.functions.list(), c.fields.list(), c.operators.list(), r.names.list(), types)
		if err != nil {
			return err
		}
		c, more = newCalls(), false
		for _, f := range functions {
			r.resolved[f.Name] = true
			if direct {
				r.note(f.volatile())
			}
			if f.OID >= firstUserOID && !seen[f.OID] {
				seen[f.OID], more = true, more || f.Body != ""
				r.objects = append(r.objects, f.OID)
				r.read(f.Body, c, true)
			}
		}
	}
	return nil
}

func (f function) volatile() string {
	builtIn := f.OID < firstUserOID
	switch {
	case builtIn && (f.Volatility == "i" || f.Volatility == "s" && formatters.MatchString(f.Name)):
		return ""
	case builtIn:
		return "it calls " + f.Name + "()"
	case f.Volatility != "i":
		return "it calls " + f.Name + "(), which is not IMMUTABLE"
	case slices.ContainsFunc(lex(f.Defaults), func(t token) bool { return t.is(mark, "(") || t.kind == word && sessionWords.MatchString(t.text) }):
		return "it calls " + f.Name + "(), which computes the default of an argument"
	}
	return ""
}

type reachedType struct {
	OID  uint32
	Name string
	// Object is what defines an enum's labels or a row's fields, and is 0 for other types.
	Object uint32
	// Loose is set if it, or a field of it, has a collation under which different texts are equal.
	Loose bool
	// Timely is set for a date or a time, and for an array, a range or a domain of those.
	Timely bool
}

const typesSQL = `
WITH RECURSIVE found (oid) AS (
    SELECT unnest($1::oid[])
    UNION
    SELECT t.oid FROM pg_type t JOIN pg_namespace n ON n.oid = typnamespace
    WHERE typname = ANY ($2::text[]::name[]) AND t.oid >= 16384 AND nspname = ANY (current_schemas(true) || $3::text[]::name[])
    UNION
    SELECT part FROM found JOIN pg_type t USING (oid), LATERAL (
        VALUES (typelem), (typbasetype)
        UNION ALL SELECT atttypid FROM pg_attribute WHERE attrelid = typrelid AND attnum > 0
        UNION ALL SELECT rngsubtype FROM pg_range WHERE t.oid IN (rngtypid, rngmultitypid)) AS parts (part))
SELECT t.oid, typname::text, CASE typtype WHEN 'e' THEN t.oid ELSE typrelid END,
    EXISTS (SELECT FROM pg_collation WHERE NOT collisdeterministic AND oid = ANY (typcollation || ARRAY(SELECT attcollation FROM pg_attribute WHERE attrelid = typrelid))),
    typcategory IN ('D', 'R') OR EXISTS (SELECT FROM pg_type e WHERE e.oid = t.typelem AND e.typcategory IN ('D', 'R'))
FROM found JOIN pg_type t USING (oid)
ORDER BY 1`

func (r *reach) findTypes(ctx context.Context, s *session, types []uint32) (err error) {
	r.types, err = query[reachedType](ctx, s, typesSQL, types, r.typeNames.list(), r.names.list())
	return err
}

// findCollations is needed because a plan does not show under which collation it compares.
func (r *reach) findCollations(ctx context.Context, s *session) error {
	loose := slices.ContainsFunc(r.types, func(t reachedType) bool { return t.Loose })
	if !loose && r.names["collate"] {
		named, err := query[struct{ OID uint32 }](ctx, s, `SELECT oid FROM pg_collation WHERE NOT collisdeterministic AND collname = ANY ($1::text[]::name[])`, r.names.list())
		if err != nil {
			return err
		}
		loose = len(named) > 0
	}
	if loose {
		r.looseText = "a nondeterministic collation is involved"
	}
	return nil
}

func (r *reach) timeParams(params []uint32) (indexes []int) {
	for i, oid := range params {
		if slices.ContainsFunc(r.types, func(t reachedType) bool { return t.OID == oid && t.Timely }) {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

func namesClock(arg any) bool {
	m := typeMaps.Get().(*pgtype.Map)
	defer typeMaps.Put(m)
	text, _ := m.Encode(0, pgtype.TextFormatCode, arg, nil) // What is not text names nothing.
	return clockWords.Match(text)
}

// renamesColumns reports whether the statement may have "FROM books AS b (x, y)", after which the plan's b.x is not
// the column x. A plan makes an alias unique by a suffix such as _1, for which it may shorten a long one.
func (r *reach) renamesColumns(alias string) bool {
	stem := func(name string) string { return strings.TrimRight(name[:min(len(name), 50)], "_0123456789") }
	for name := range r.called {
		if stem(name) == stem(alias) {
			return true
		}
	}
	return false
}
