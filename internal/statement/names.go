package statement

import (
	"context"
	"slices"

	"example.com/shelflife/changes"
)

// surroundingsSQL gives the roles whose rights apply, and the schemas in which a name may be looked up.
// A view is read with its owner's rights. The search path is taken as written, since a schema in it may be created later.
const surroundingsSQL = `
WITH RECURSIVE roles (oid) AS (
    SELECT oid FROM pg_roles WHERE rolname = current_user
    UNION SELECT relowner FROM pg_class WHERE oid = ANY ($1) AND relkind = 'v'
    UNION SELECT roleid FROM pg_auth_members JOIN roles ON member = roles.oid)
SELECT ARRAY(TABLE roles), ARRAY(
    SELECT CASE entry WHEN '$user' THEN current_user::text ELSE entry END
    FROM regexp_matches(current_setting('search_path'), '"((?:[^"]|"")*)"|([^\s,]+)', 'g') AS part, coalesce(replace(part[1], '""', '"'), lower(part[2])) AS entry
    UNION SELECT nspname::text FROM pg_namespace WHERE nspname = ANY ($2::text[]::name[])
    EXCEPT VALUES ('pg_catalog'), ('pg_temp'), (''))`

type surroundings struct {
	Roles   []uint32
	Schemas []string
}

// addSurroundings adds what can change a result while all that the statement used stays as it is:
// the rights of its roles, and a table, a type or a function that takes over one of its names.
func (a *Analysis) addSurroundings(ctx context.Context, s *session, r *reach, locked []uint32) error {
	found, err := query[surroundings](ctx, s, surroundingsSQL, locked, r.names.list())
	if err != nil {
		return err
	}
	for _, role := range found[0].Roles {
		a.addObject(role, 0)
	}
	for _, name := range slices.Sorted(slices.Values(r.resolved.list())) {
		if !r.names[name] {
			continue // It was reached by its OID, as a partition is.
		}
		for _, schema := range found[0].Schemas {
			a.Objects = append(a.Objects, Object{Schema: schema, Name: name, Whole: changes.Table("name " + name)})
		}
	}
	return nil
}
