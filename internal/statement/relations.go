package statement

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"example.com/shelflife/changes"
)

// firstUserOID is above the OIDs of all that Postgres itself defines.
const firstUserOID = 16384

// A relation is one that the statement reads, directly or through a view or a policy.
type relation struct {
	OID          uint32
	Schema, Name string
	Kind         string
	Temporary    bool
	Secured      bool
	RowType      uint32
	Lineage      []uint32 // from its farthest ancestor down to itself
	Top          []string // the schema and name of that ancestor
	Definitions  []string // of a view, or of the policies that may apply

	root uint32 // the watched table under which its rows are logged
}

// A view is read with its owner's rights, so a policy may apply there that the role itself bypasses.
const relationsSQL = `
SELECT c.oid, n.nspname::text, c.relname::text, c.relkind::text, c.relpersistence = 't', c.relrowsecurity, c.reltype, up.lineage,
    (SELECT ARRAY[nspname::text, relname::text] FROM pg_class t JOIN pg_namespace tn ON tn.oid = t.relnamespace WHERE t.oid = up.lineage[1]),
    CASE WHEN c.relkind = 'v' THEN ARRAY[pg_get_viewdef(c.oid)]
    WHEN c.relrowsecurity AND (row_security_active(c.oid) OR bool_or(c.relkind = 'v') OVER ()) THEN ARRAY(
        SELECT pg_get_expr(polqual, polrelid) FROM pg_policy WHERE polrelid = c.oid AND polcmd IN ('r', '*') AND polqual IS NOT NULL ORDER BY oid) END
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace, LATERAL (
    WITH RECURSIVE up (oid, depth) AS (SELECT c.oid, 0 UNION SELECT inhparent, depth + 1 FROM pg_inherits JOIN up ON inhrelid = up.oid)
    SELECT array_agg(oid ORDER BY depth DESC, oid) AS lineage FROM up) AS up
WHERE c.oid = ANY ($1) AND c.relkind NOT IN ('i', 'I', 't')
ORDER BY 2, 3`

func (s *session) relations(ctx context.Context, locked []uint32) ([]relation, error) {
	return query[relation](ctx, s, relationsSQL, locked)
}

// A watchedTable is a row of shelflife_watched, and the present state of what that names.
type watchedTable struct {
	OID    uint32
	Name   string
	Wholes []int64
	// Altered is a column that the trigger can no longer read, so that it logs the whole table.
	Altered string
	Columns []column
	Family  []member
}

type member struct {
	OID     uint32
	Name    string
	SQLName string
	Logs    bool
}

const watchedSQL = `
SELECT c.oid, n.nspname || '.' || c.relname, w.wholes,
    (SELECT coalesce(min(key), '') FROM jsonb_each_text(w.types) WHERE NOT EXISTS (
        SELECT FROM pg_attribute JOIN pg_type t ON t.oid = atttypid
        WHERE attrelid = c.oid AND attname = key AND format('%s.%I', typnamespace::regnamespace, typname) = value)),
    (SELECT json_agg(json_build_object('Name', a.attname, 'Type', coalesce(nullif(t.typbasetype, 0), t.oid)::bigint,
        'Enum', CASE t.typtype WHEN 'e' THEN format_type(t.oid, NULL) END, 'EnumArray', CASE t.typtype WHEN 'e' THEN t.typarray::bigint END,
        'OwnEquality', EXISTS (SELECT FROM pg_operator o WHERE oprname = '=' AND o.oid >= 16384 AND t.oid IN (oprleft, oprright)),
        'Unique', EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisunique AND indnkeyatts = 1 AND indkey[0] = a.attnum AND indpred IS NULL),
        'Distinct', (SELECT max(greatest(n_distinct, -n_distinct * c.reltuples)) FROM pg_stats s
            WHERE (s.schemaname, s.tablename, s.attname) = (n.nspname, c.relname, a.attname))) ORDER BY a.attnum)
        FROM pg_attribute a JOIN pg_type t ON t.oid = a.atttypid WHERE a.attrelid = c.oid AND a.attname = ANY (w.columns)),
    (WITH RECURSIVE family (oid) AS (SELECT c.oid UNION SELECT inhrelid FROM pg_inherits JOIN family ON inhparent = family.oid)
        SELECT json_agg(json_build_object('OID', m.oid::bigint, 'Name', m.relname, 'SQLName', format('%s.%I', m.relnamespace::regnamespace, m.relname),
            'Logs', m.relkind = 'f' OR EXISTS (
                SELECT FROM pg_trigger JOIN pg_proc p ON p.oid = tgfoid WHERE tgrelid = m.oid AND tgname = w.name AND tgenabled = 'A'
                    AND strpos(prosrc, format('INSERT INTO %s.shelflife_log', pronamespace::regnamespace)) > 0)) ORDER BY m.oid <> c.oid, m.oid)
        FROM family JOIN pg_class m USING (oid))
FROM shelflife_watched w JOIN pg_class c ON c.oid = w.relation JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE c.oid = ANY ($1)
ORDER BY 2`

// watched sets the root of each relation to its farthest watched ancestor, and returns those roots.
func (s *session) watched(ctx context.Context, relations []relation) ([]watchedTable, error) {
	var candidates []uint32
	for _, r := range relations {
		candidates = append(candidates, r.Lineage...)
	}
	tables, err := query[watchedTable](ctx, s, watchedSQL, candidates)
	if err != nil {
		return nil, err
	}
	for i, r := range relations {
		for _, ancestor := range slices.Backward(r.Lineage) {
			if slices.ContainsFunc(tables, func(w watchedTable) bool { return w.OID == ancestor }) {
				relations[i].root = ancestor
			}
		}
	}
	return slices.DeleteFunc(tables, func(w watchedTable) bool {
		return !slices.ContainsFunc(relations, func(r relation) bool { return r.root == w.OID })
	}), nil
}

func (a *Analysis) checkTriggers(w watchedTable) {
	for _, m := range w.Family {
		a.addObject(m.OID, changes.Dependency(w.Wholes[0]))
		if !m.Logs {
			a.addUnwatched(m.SQLName, w.Name)
			a.uncached(fmt.Sprintf("the trigger that logs changes to %s is missing, off, not ENABLE ALWAYS, or from before its schema was renamed: run the SQL of pg.Watch again, or SELECT shelflife_generate(%s)",
				m.SQLName, sqlLiteral(w.Family[0].SQLName)))
		}
	}
}

func (a *Analysis) checkRelation(r relation) {
	name := r.Schema + "." + r.Name
	a.RoleBound = a.RoleBound || r.Secured
	if r.OID >= firstUserOID {
		a.addObject(r.OID, 0)
	}
	switch {
	case r.Temporary:
		a.uncached("it reads " + r.Name + ", which is temporary")
	case r.OID < firstUserOID:
		a.volatile("it reads the system catalog " + name)
	case r.Kind == "v" || r.Kind == "c":
	case r.Kind == "f":
		a.volatile("it reads the foreign table " + name)
	case r.Kind == "S":
		a.volatile("it reads the sequence " + name)
	case r.Kind == "m":
		a.uncached("it reads the materialized view " + name + ", whose refresh fires no trigger: read its tables, or keep the rows in a watched table")
	case r.root == 0:
		a.addUnwatched(watchName(r.Top[0])+"."+watchName(r.Top[1]), r.Top[0]+"."+r.Top[1])
	}
}

func (a *Analysis) addUnwatched(name, root string) {
	if a.Roots == nil {
		a.Roots = map[string]string{}
	}
	a.Unwatched, a.Roots[name] = append(a.Unwatched, name), root
}

func (a *Analysis) reportUnwatched() {
	if len(a.Unwatched) == 0 {
		return
	}
	slices.Sort(a.Unwatched)
	a.Unwatched = slices.Compact(a.Unwatched)
	var arguments []string
	var sql strings.Builder
	for _, name := range a.Unwatched {
		arguments = append(arguments, fmt.Sprintf("%q", name))
		fmt.Fprintf(&sql, "SELECT shelflife_watch(%s); ", sqlLiteral(name))
	}
	a.uncached(fmt.Sprintf("it reads tables that are not watched: put pg.Watch(%s) in a migration, or run %sSELECT shelflife_track_watched();",
		strings.Join(arguments, ", "), sql.String()))
}

// watchName spells a name so that both pg.Watch and Postgres read it.
func watchName(name string) string {
	if wordPattern.FindString(name) == name && name == lowerASCII(name) {
		return name
	}
	return pgx.Identifier{name}.Sanitize()
}

func sqlLiteral(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }
