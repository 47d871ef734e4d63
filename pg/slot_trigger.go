package pg

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"example.com/shelflife/relay"
)

// triggerSQL compares the columns in the function, since a column that WHEN or UPDATE OF names can no longer
// change its type. It fires for each row, since a statement's trigger misses writes straight to a partition.
// A bulk statement still logs each key about once: the transaction remembers its last few in a local
// setting, which a rollback to a savepoint takes back together with their messages.
//
// The first statement fails the migration, rather than every later write, if the server withholds the function.
const triggerSQL = `SELECT pg_logical_emit_message(true, '{prefix}', '{"keys": []}');
CREATE OR REPLACE FUNCTION {function}() RETURNS trigger LANGUAGE plpgsql SET DateStyle = 'ISO' SET TimeZone = 'UTC' AS {body};
CREATE OR REPLACE TRIGGER {name} AFTER INSERT OR UPDATE OR DELETE ON {table} FOR EACH ROW EXECUTE FUNCTION {function}();
ALTER TABLE {table} ENABLE ALWAYS TRIGGER {name};`

// triggerBody reads the columns with EXECUTE. A plan that a session had kept would fail every write once one changed its type.
const triggerBody = `
DECLARE
    same boolean;
    old_key text;
    new_key text;
    key text;
    sent text;
BEGIN
    EXECUTE {read} INTO same, old_key, new_key USING OLD, NEW;
    IF TG_OP = 'UPDATE' AND same THEN
        RETURN NULL;
    END IF;
    FOREACH key IN ARRAY ARRAY[CASE WHEN TG_OP <> 'INSERT' THEN old_key END, CASE WHEN TG_OP <> 'DELETE' THEN new_key END] LOOP
        sent := coalesce(current_setting('{setting}', true), '');
        CONTINUE WHEN key IS NULL OR strpos(sent, chr(10) || key || chr(10)) > 0;
        PERFORM pg_logical_emit_message(true, '{prefix}', {message start} || key || ']}'),
            set_config('{setting}', chr(10) || key || chr(10) || left(sent, 2000), true);
    END LOOP;
    RETURN NULL;
END `

// sqlOn installs the trigger on the table or on one of its children.
func (t Trigger) sqlOn(table string) string {
	list := func(row string, columns []string, cast string) string {
		fields := make([]string, len(columns))
		for i, column := range columns {
			fields[i] = row + "." + pgx.Identifier{column}.Sanitize() + cast
		}
		return strings.Join(fields, ", ")
	}
	literal := func(text string) string {
		return "E'" + strings.NewReplacer(`'`, `''`, `\`, `\\`).Replace(text) + "'"
	}
	keyspace, _ := json.Marshal(t.Keyspace) // A string always encodes.
	columns := slices.Concat(t.Key, t.Watch)
	body := strings.NewReplacer(
		"{read}", literal(fmt.Sprintf("SELECT ROW(%s)::text = ROW(%s)::text, array_to_json(ARRAY[%s]::text[]), array_to_json(ARRAY[%s]::text[])",
			list("($1)", columns, ""), list("($2)", columns, ""), list("($1)", t.Key, "::text"), list("($2)", t.Key, "::text"))),
		"{message start}", literal(`{"keyspace": `+string(keyspace)+`, "keys": [`),
		"{setting}", "shelflife.sent_"+t.hash(), "{prefix}", relay.MessagePrefix,
	).Replace(triggerBody)

	quote := "$_" + t.hash() + "$" // No name in the body can hold its own hash.
	schema := strings.Split(t.Table, ".")
	return strings.NewReplacer(
		"{function}", pgx.Identifier(append(schema[:len(schema)-1], t.name())).Sanitize(),
		"{name}", pgx.Identifier{t.name()}.Sanitize(), "{table}", table,
		"{body}", quote+body+quote, "{prefix}", relay.MessagePrefix,
	).Replace(triggerSQL)
}

// name fits in the 63 bytes that Postgres keeps.
func (t Trigger) name() string {
	keyspace := strings.ToValidUTF8(t.Keyspace[:min(len(t.Keyspace), 36)], "")
	return "shelflife_" + keyspace + "_" + t.hash()
}

func (t Trigger) hash() string {
	return shortHash(fmt.Sprintf("%q %q %q %q", t.Table, t.Keyspace, t.Key, t.Watch))
}

func (t Trigger) check(plan relay.Plan) error {
	if plan.Arity == nil {
		return nil
	}
	switch columns, ok := plan.Arity(t.Keyspace); {
	case !ok:
		return fmt.Errorf("the trigger on %s names %q, which is no cache or tag of this hub: define it before Follow", t.Table, t.Keyspace)
	case columns != len(t.Key):
		return fmt.Errorf("a key of %q has %d parts, and the trigger on %s names %d columns", t.Keyspace, columns, t.Table, len(t.Key))
	}
	return nil
}
