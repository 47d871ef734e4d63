package kafka

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/shelflife/relay"
)

// Debezium is the JSON of Debezium's connectors for Postgres and MySQL: with or
// without the wrapper of schema and payload, whole or flattened by ExtractNewRecordState.
type Debezium struct {
	// Prefix is the connector's topic.prefix.
	Prefix string
	// Schema is that of the tables that are named without one. For MySQL it is the database. Default public.
	Schema string
}

var notInTopic = regexp.MustCompile(`[^\w.-]`)

func (d Debezium) schema() string { return cmp.Or(d.Schema, "public") }

func (d Debezium) topicOf(table relay.Table) string {
	name := table.Name
	if !strings.Contains(name, ".") {
		name = d.schema() + "." + name
	}
	return d.Prefix + "." + notInTopic.ReplaceAllString(name, "_")
}

func (d Debezium) topics(s Source, tables []relay.Table) (topicSet, error) {
	if d.Prefix == "" {
		return topicSet{}, errors.New("set Debezium's Prefix to the connector's topic.prefix")
	}
	required := s.Topics
	if len(required) == 0 {
		for _, table := range tables {
			required = append(required, d.topicOf(table))
		}
	}
	if s.Origin != nil {
		return topicSet{required: tidy(required), heartbeatTopic: d.Prefix + ".message"}, nil
	}
	return topicSet{required: tidy(required), heartbeatTopic: "__debezium-heartbeat." + d.Prefix, ddlTopic: d.Prefix}, nil
}

// An envelope is any of Debezium's events that is not flattened.
type envelope struct {
	Op     string `json:"op"`
	Before row    `json:"before"`
	After  row    `json:"after"`
	Source struct {
		Connector string `json:"connector"`
		DB        string `json:"db"`
		Schema    string `json:"schema"`
		Table     string `json:"table"`
		Snapshot  string `json:"snapshot"`
		TxID      int64  `json:"txId"`
		At        int64  `json:"ts_ms"`
	} `json:"source"`
	Message struct {
		Prefix  string `json:"prefix"`
		Content []byte `json:"content"`
	} `json:"message"`
	DDL string `json:"ddl"`
}

// unwrap gives the payload of a record's key or value, and its fields.
func unwrap(data []byte) (payload []byte, fields row, err error) {
	if err = json.Unmarshal(data, &fields); err != nil || len(fields) != 2 || fields["schema"] == nil || fields["payload"] == nil {
		return data, fields, err
	}
	payload, fields = fields["payload"], nil
	return payload, fields, json.Unmarshal(payload, &fields)
}

type debeziumReader struct {
	Debezium
	tables  []relay.Table
	byTopic map[string][]relay.Table
	// whole holds the topics whose last event was not flattened. There a tombstone only repeats a delete.
	whole map[string]bool
}

func (d Debezium) reader(tables []relay.Table) reader {
	r := &debeziumReader{Debezium: d, tables: tables, byTopic: map[string][]relay.Table{}, whole: map[string]bool{}}
	for _, table := range tables {
		r.byTopic[d.topicOf(table)] = append(r.byTopic[d.topicOf(table)], table)
	}
	return r.read
}

func (r *debeziumReader) read(record *kgo.Record) event {
	var payload []byte
	var fields row
	if record.Value != nil {
		var err error
		if payload, fields, err = unwrap(record.Value); err != nil {
			return notJSON(record.Value, "set the connector's key.converter and value.converter to org.apache.kafka.connect.json.JsonConverter")
		}
	}
	_, key, _ := unwrap(record.Key) // It is needed only where the value lacks a column.

	switch {
	case strings.HasPrefix(record.Topic, "__debezium-heartbeat."):
		at, _ := strconv.ParseInt(string(fields["ts_ms"]), 10, 64)
		return event{at: at}
	case fields == nil && r.whole[record.Topic]:
		return event{}
	}
	whole := fields["source"].Kind() == '{' && (fields["op"] != nil || fields["ddl"] != nil)
	if r.whole[record.Topic] = whole; !whole {
		return r.readFlat(record.Topic, key, fields)
	}
	var v envelope
	if json.Unmarshal(payload, &v) != nil {
		return unreadable("a field of the event has a type that Debezium does not give it")
	}
	e := r.readEnvelope(record.Topic, key, v)
	e.at = v.Source.At
	if v.Source.Connector == "postgresql" {
		e.xid = uint32(v.Source.TxID)
	}
	return e
}

func (r *debeziumReader) readEnvelope(topic string, key row, v envelope) (e event) {
	switch v.Op {
	case "":
		if mentions(v.DDL, r.tables) {
			e.lose(relay.SchemaChange, nil)
		}
		return e
	case "m":
		if v.Message.Prefix == relay.HeartbeatPrefix {
			e.message = v.Message.Content
		}
		return e
	}
	if v.Source.Table == "" {
		return unreadable("the event names no table")
	}

	// The record's key is the primary key, whose change comes as a delete and an insert. So it is both old and new.
	for _, table := range r.tablesOf(topic, cmp.Or(v.Source.Schema, v.Source.DB), v.Source.Table) {
		switch v.Op {
		case "c":
			e.addRow(table, nil, []row{v.After, key})
		case "u":
			e.addRow(table, []row{v.Before, key}, []row{v.After, v.Before, key})
		case "d":
			e.addRow(table, []row{v.Before, key}, nil)
		case "t":
			e.lose(relay.Truncate, nil)
		case "r":
			// Its transaction is the snapshot's own, which may stay open for long.
			e.visible = true
			if e.addRow(table, nil, []row{v.After, key}); marksSnapshot(v.Source.Snapshot) {
				e.lose(relay.Snapshot, nil)
			}
		default:
			return unreadable("the event has the unknown op %.20q", v.Op)
		}
	}
	return e
}

// marksSnapshot reports the first and the last row of a table's snapshot.
func marksSnapshot(mark string) bool {
	return strings.HasPrefix(mark, "first") || strings.HasPrefix(mark, "last")
}

// readFlat takes a row as it is now, or a tombstone. Only the record's key can tell what the row was.
func (r *debeziumReader) readFlat(topic string, key, fields row) (e event) {
	meta := func(name string) string {
		text, _, _ := fields.text(name)
		return text
	}
	tables := r.byTopic[topic]
	if name := cmp.Or(meta("__table"), meta("__source_table")); name != "" {
		tables = r.tablesOf(topic, "", name)
	} else if tables == nil {
		if tables = r.tablesOf(topic, "", topic[strings.LastIndexByte(topic, '.')+1:]); tables == nil {
			return unreadable("the record has no op and source, and neither its topic nor a field __table names a followed table")
		}
	}
	for _, table := range tables {
		switch op := meta("__op"); {
		case fields == nil || op == "d" || meta("__deleted") == "true":
			e.addRow(table, []row{key}, nil)
		case op == "c" || op == "r":
			e.addRow(table, nil, []row{fields, key})
		default:
			e.addRow(table, []row{key}, []row{fields, key})
		}
	}
	e.at, _ = strconv.ParseInt(meta("__source_ts_ms"), 10, 64)
	return e
}

// tablesOf trusts the topic first, to which a transform may have routed the events of partitions. The schema may be unknown.
func (r *debeziumReader) tablesOf(topic, schema, name string) []relay.Table {
	if tables := r.byTopic[topic]; tables != nil {
		return tables
	}
	tables := slices.DeleteFunc(slices.Clone(r.tables), func(table relay.Table) bool {
		return bareName(table) != name || schema != "" && !isTable(table, r.Schema, schema, name)
	})
	if len(tables) == 0 {
		return nil
	}
	return tables
}
