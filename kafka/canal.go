package kafka

import (
	"errors"

	"github.com/go-json-experiment/json"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/shelflife/relay"
)

// Canal is the flat JSON of Canal, which reads the binlog of MySQL or MariaDB.
type Canal struct {
	// Database is that of the tables that are named without one. By default a table of that name in any database counts.
	Database string
}

func (Canal) topics(s Source, _ []relay.Table) (_ topicSet, err error) {
	switch {
	case len(s.Topics) == 0:
		err = errors.New("set Topics to Canal's canal.mq.topic")
	case s.Origin != nil:
		err = errors.New("an Origin is for Debezium on Postgres: give Canal a Heartbeat instead")
	}
	return topicSet{required: s.Topics}, err
}

// A flatMessage is one statement's rows of one table. Old has only the columns that changed.
type flatMessage struct {
	Type     string `json:"type"`
	Database string `json:"database"`
	Table    string `json:"table"`
	DDL      bool   `json:"isDdl"`
	SQL      string `json:"sql"`
	Data     []row  `json:"data"`
	Old      []row  `json:"old"`
	At       int64  `json:"es"`
}

func (c Canal) reader(tables []relay.Table) reader {
	return func(record *kgo.Record) event {
		var m flatMessage
		if json.Unmarshal(record.Value, &m) != nil {
			return notJSON(record.Value, "set canal.mq.flatMessage to true")
		} else if m.Type == "" {
			return unreadable("the record has no type, and so is not Canal's")
		}
		e := event{at: m.At}
		for _, table := range tables {
			if isTable(table, c.Database, m.Database, m.Table) {
				m.addTo(&e, table)
			}
		}
		if m.DDL && !m.changesNoValue() && mentions(m.SQL, tables) {
			e.lose(relay.SchemaChange, nil)
		}
		return e
	}
}

func (m flatMessage) changesNoValue() bool { return m.Type == "CINDEX" || m.Type == "DINDEX" }

func (m flatMessage) addTo(e *event, table relay.Table) {
	switch {
	case m.Type == "TRUNCATE":
		e.lose(relay.Truncate, nil)
	case m.changesNoValue(), m.Type == "QUERY" && !m.DDL: // The text of a statement whose rows follow.
	case m.DDL:
		e.lose(relay.SchemaChange, nil)
	case len(m.Data) == 0:
		e.add(unreadable("a change to %s came without its rows: set binlog_format to ROW", table.Name))
	case m.Type == "UPDATE" && len(m.Old) == len(m.Data):
		for i, now := range m.Data {
			e.addRow(table, []row{m.Old[i], now}, []row{now, m.Old[i]})
		}
	case m.Type == "INSERT":
		for _, now := range m.Data {
			e.addRow(table, nil, []row{now})
		}
	case m.Type == "DELETE":
		for _, was := range m.Data {
			e.addRow(table, []row{was}, nil)
		}
	default:
		e.add(unreadable("a change to %s has the type %.20q, with %d rows and %d old ones", table.Name, m.Type, len(m.Data), len(m.Old)))
	}
}
