package pg

import (
	_ "embed"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"github.com/jackc/pgx/v5"
)

//go:embed log.sql
var installLogSQL string

//go:embed watch.sql
var installWatchSQL string

// Watch returns the SQL that installs the log, and makes these tables record their changes in it.
// Put it in a migration. It needs no superuser, and can be run again.
//
//	"books"            a query can depend on rows by the leading column of each index
//	"books(id, isbn)"  by these columns
//	"shop.books()"     by none: every query depends on the whole table
//
// Spell names as Postgres stores them. One that holds a dot, a comma or a parenthesis needs double quotes.
func Watch(tables ...string) string {
	calls := make([]string, len(tables))
	for i, table := range tables {
		columns := "NULL"
		if match := tableWithColumns.FindStringSubmatch(table); match != nil {
			names := splitNames(match[2], ',')
			for i, name := range names {
				names[i] = textLiteral(name)
			}
			table, columns = match[1], "ARRAY["+strings.Join(names, ", ")+"]::text[]"
		}
		calls[i] = fmt.Sprintf("SELECT shelflife_watch(%s, %s);\n", tableLiteral(table), columns)
	}
	return installSQL(calls...)
}

// A Trigger feeds a tag, or the keys of a cache, from a table's rows. An INSERT, a DELETE, or an
// UPDATE of the key or of a Watch column outdates the row's old and new key, whichever program commits it.
type Trigger struct {
	// Table is table or schema.table, spelled as Postgres stores it.
	Table string
	// Keyspace is the name of the tag or the cache.
	Keyspace string
	// Key is the columns that hold the parts of the key, and is empty for a tag that has only one key.
	// A part in parentheses is an immutable SQL expression over the row's columns, such as "(lower(city))".
	// A row in which a part is NULL has no key.
	Key []string
	// Watch is the other columns whose change matters.
	Watch []string
}

// SQL returns the statements that install the trigger, and that watch its table if nothing does yet.
// Put them in a migration. They can be run again. A changed Trigger stands beside the old one,
// so that a rollout can use both.
func (t Trigger) SQL() string {
	tag, _ := json.Marshal(struct { // Strings always encode.
		Keyspace string   `json:"keyspace"`
		Key      []string `json:"key"`
		Watch    []string `json:"watch"`
	}{t.Keyspace, append([]string{}, t.Key...), append([]string{}, t.Watch...)})
	return installSQL(fmt.Sprintf("SELECT shelflife_watch(%s, tag => %s);\n", tableLiteral(t.Table), textLiteral(string(tag))))
}

func installSQL(calls ...string) string {
	return installLogSQL + "\n" + installWatchSQL + "\n" + strings.Join(calls, "") + "SELECT shelflife_track_watched();\n"
}

var tableWithColumns = regexp.MustCompile(`(?s)^((?:[^"(]|"[^"]*")*)\((.*)\)\s*$`)

// splitNames splits a list at each separator outside double quotes, and removes those quotes.
func splitNames(list string, separator rune) []string {
	quoted := false
	fields := strings.FieldsFunc(list, func(r rune) bool {
		quoted = quoted != (r == '"')
		return r == separator && !quoted
	})
	var names []string
	for _, name := range fields {
		name = strings.TrimSpace(name)
		if len(name) > 1 && name[0] == '"' && name[len(name)-1] == '"' {
			name = strings.ReplaceAll(name[1:len(name)-1], `""`, `"`)
		}
		if name != "" {
			names = append(names, name)
		}
	}
	return names
}

func tableLiteral(table string) string {
	names := splitNames(table, '.')
	if len(names) == 0 {
		names = []string{""}
	}
	return textLiteral(pgx.Identifier(names).Sanitize())
}

// textLiteral reads the same whatever standard_conforming_strings is.
func textLiteral(text string) string {
	quoted := "'" + strings.NewReplacer(`'`, `''`, `\`, `\\`, "\x00", `\000`).Replace(text) + "'"
	if strings.Contains(quoted, `\`) {
		return "E" + quoted
	}
	return quoted
}
