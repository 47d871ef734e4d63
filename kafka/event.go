package kafka

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"example.com/shelflife/relay"
)

// An event is what one record says, or several together.
type event struct {
	relay.Batch
	// at is when the database had it, in Unix milliseconds, or 0.
	at int64
	// xid is its transaction in Postgres, or 0. visible says that it was read from a table, not from the log.
	xid     uint32
	visible bool
	// message is the content of a logical message.
	message []byte
}

func (e *event) empty() bool { return len(e.Changes) == 0 && e.Lost == "" }

// lose keeps the first cause that comes with details.
func (e *event) lose(cause relay.Cause, err error) {
	if e.Lost == "" || e.Err == nil && err != nil {
		e.Lost, e.Err = cause, err
	}
}

func (e *event) add(other event) {
	e.Changes = append(e.Changes, other.Changes...)
	e.lose(other.Lost, other.Err)
}

// distinct names each key once, with its highest version: a busy row or a tag comes many times in one poll.
// Changes that carry a row keep their order instead.
func (e *event) distinct() relay.Batch {
	batch := relay.Batch{Lost: e.Lost, Err: e.Err, Changes: make([]relay.Change, 0, len(e.Changes))}
	places := make(map[[2]string]int, len(e.Changes))
	for _, change := range e.Changes {
		if change.Row != nil {
			return e.Batch
		}
		name := [2]string{change.Keyspace}
		for _, part := range change.Key {
			name[1] += strconv.Quote(part)
		}
		if i, seen := places[name]; seen {
			first := &batch.Changes[i]
			first.Version, first.Deleted = max(first.Version, change.Version), first.Deleted || change.Deleted
		} else {
			places[name], batch.Changes = len(batch.Changes), append(batch.Changes, change)
		}
	}
	return batch
}

func unreadable(format string, args ...any) event {
	return event{Batch: relay.Batch{Lost: relay.Unreadable, Err: fmt.Errorf(format, args...)}}
}

// notJSON does not quote the record, which may hold what no log should.
func notJSON(value []byte, cure string) event {
	if text := bytes.TrimSpace(value); len(text) == 0 || text[0] >= ' ' && (len(text) == 1 || text[1] >= '\t') {
		return unreadable("its %d bytes are not the JSON of an event", len(value))
	}
	// A schema registry's framing and Canal's packets both begin with control bytes.
	flaw := &relay.SetupError{Problem: "the events are binary, as Avro and Protobuf are, so each one purges the cache", Cure: cure}
	return event{Batch: relay.Batch{Lost: relay.Unreadable, Err: flaw}}
}

// A row is a JSON object whose values are read only when they are needed. It is nil where the JSON has null.
type row map[string]jsontext.Value

// unavailable is Debezium's placeholder for a large value that did not change.
const unavailable = "__debezium_unavailable_value"

// text gives a column as a database would print it. It is not known if the row lacks it.
func (r row) text(column string) (text string, null, known bool) {
	value, known := r[column]
	if value.Kind() != '"' {
		return string(value), value.Kind() == 'n', known
	}
	err := json.Unmarshal(value, &text)
	return text, false, err == nil && text != unavailable
}

// readKey takes each column from the first row that has it. With a NULL in one, the key is nil.
func readKey(columns []string, rows ...row) (key []string, known bool) {
	key = make([]string, len(columns))
	for i, column := range columns {
		var null bool
		known = false
		for _, r := range rows {
			if key[i], null, known = r.text(column); known {
				break
			}
		}
		if null || !known {
			return nil, known
		}
	}
	return key, true
}

// addRow takes a row as it was and as it is, each from the first of several places
// that has a column. An insert has no before, and a delete no after.
func (e *event) addRow(table relay.Table, before, after []row) {
	keyIn := func(rows []row, which string) []string {
		if rows == nil {
			return nil
		}
		key, known := readKey(table.Columns, rows...)
		if !known {
			e.lose(relay.Unreadable, fmt.Errorf("an event of %s lacks the %s value of one of the columns %q", table.Name, which, table.Columns))
		}
		return key
	}
	oldKey, newKey := keyIn(before, "old"), keyIn(after, "new")
	if oldKey != nil && (newKey == nil || !slices.Equal(oldKey, newKey)) {
		// A new key that is not known may be the old one.
		e.Changes = append(e.Changes, relay.Change{Keyspace: table.Keyspace, Key: oldKey, Deleted: table.Version != "" && e.Lost == ""})
	}
	if newKey != nil {
		text, _, _ := after[0].text(table.Version)
		version, _ := strconv.ParseInt(text, 10, 64) // 0 invalidates just as well.
		change := relay.Change{Keyspace: table.Keyspace, Key: newKey, Version: max(version, 0)}
		if table.WholeRow {
			change.Row = after[0].texts()
		}
		e.Changes = append(e.Changes, change)
	}
}

// texts is for Change.Row.
func (r row) texts() []byte {
	texts := map[string]*string{}
	for column := range r {
		if text, null, known := r.text(column); null {
			texts[column] = nil
		} else if known && !strings.Contains(text, unavailable) { // An array has the placeholder as its element.
			texts[column] = &text
		}
	}
	data, _ := json.Marshal(texts) // What came from JSON goes back into it.
	return data
}

// isTable reports whether a followed table, whose name may leave out this default schema, is schema.name.
func isTable(table relay.Table, defaultSchema, schema, name string) bool {
	return table.Name == schema+"."+name || table.Name == name && schema == cmp.Or(defaultSchema, schema)
}

func bareName(table relay.Table) string { return table.Name[strings.LastIndexByte(table.Name, '.')+1:] }

// mentions reports whether a statement may be about one of the tables. One RENAME or DROP can name several.
func mentions(statement string, tables []relay.Table) bool {
	words := strings.FieldsFunc(statement, func(r rune) bool { return strings.ContainsRune(" \t\r\n`\".,;()/*", r) })
	return slices.ContainsFunc(tables, func(table relay.Table) bool {
		return slices.ContainsFunc(words, func(word string) bool { return strings.EqualFold(word, bareName(table)) })
	})
}
