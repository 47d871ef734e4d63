package pg

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	"github.com/jackc/pglogrepl"

	"example.com/shelflife/relay"
)

const (
	// These bound the relay's memory: it reads no further until a full batch is delivered.
	batchChanges = 1000
	batchBytes   = 1 << 20
	// largeTransaction is the number of keys at which a purge becomes quicker than invalidating each.
	largeTransaction = 50_000
)

// A decodedBatch is a batch, and the transactions that it came from.
type decodedBatch struct {
	relay.Batch
	xids  []uint32
	bytes int
}

func (b decodedBatch) empty() bool { return len(b.Changes) == 0 && b.Lost == "" }
func (b decodedBatch) full() bool {
	return len(b.Changes) >= batchChanges || b.bytes >= batchBytes || b.Lost != ""
}

// decoder turns pgoutput's messages into batches. Postgres sends a transaction
// only after its commit, so a batch may end in the middle of one.
type decoder struct {
	batch decodedBatch
	// position is safe to confirm once the batch is delivered.
	position pglogrepl.LSN

	routes    map[uint32]route
	relations map[uint32]*pglogrepl.RelationMessage

	xid uint32 // 0 between transactions
	// seen holds the changes of this transaction. All of it is visible before any is delivered, so once is enough.
	seen map[[sha256.Size]byte]bool
	// covered says that a purge follows this transaction's commit, and so covers the rest of it.
	covered bool
}

func newDecoder(routes map[uint32]route) decoder {
	return decoder{routes: routes, relations: map[uint32]*pglogrepl.RelationMessage{}, seen: map[[sha256.Size]byte]bool{}}
}

func (d *decoder) take() decodedBatch {
	taken := d.batch
	d.batch = decodedBatch{}
	return taken
}

func (d *decoder) decode(data []byte) error {
	switch data[0] {
	case pglogrepl.PrimaryKeepaliveMessageByteID:
		// Without this, writes to other tables would pile up WAL behind an idle slot.
		keepalive, err := pglogrepl.ParsePrimaryKeepaliveMessage(data[1:])
		if d.xid == 0 {
			d.position = max(d.position, keepalive.ServerWALEnd)
		}
		return err
	case pglogrepl.XLogDataByteID:
		xlog, err := pglogrepl.ParseXLogData(data[1:])
		if err != nil {
			return err
		}
		message, err := pglogrepl.Parse(xlog.WALData)
		d.apply(message)
		return err
	}
	return nil
}

func (d *decoder) apply(message pglogrepl.Message) {
	switch m := message.(type) {
	case *pglogrepl.RelationMessage:
		d.relations[m.RelationID] = m
	case *pglogrepl.BeginMessage:
		d.xid = m.Xid
	case *pglogrepl.CommitMessage:
		d.position = m.TransactionEndLSN
		d.xid, d.covered, d.seen = 0, false, map[[sha256.Size]byte]bool{}
	case *pglogrepl.InsertMessage:
		d.addRow(m.RelationID, nil, m.Tuple)
	case *pglogrepl.UpdateMessage:
		// Postgres leaves out the old row when its identity is the new one's.
		d.addRow(m.RelationID, cmp.Or(m.OldTuple, m.NewTuple), m.NewTuple)
	case *pglogrepl.DeleteMessage:
		d.addRow(m.RelationID, m.OldTuple, nil)
	case *pglogrepl.TruncateMessage:
		d.loseTrack(relay.Truncate, nil)
	}
}

// addRow takes a row as it was and as it is. An insert has no before, and a delete no after.
func (d *decoder) addRow(oid uint32, before, after *pglogrepl.TupleData) {
	route, relation := d.routes[oid], d.relations[oid]
	for _, table := range route.keys {
		if d.covered {
			return
		}
		oldKey, hadKey, oldKnown := readKey(relation, table.Columns, before, nil)
		newKey, hasKey, newKnown := readKey(relation, table.Columns, after, before)
		if before != nil && !inIdentity(relation, table.Columns) {
			hadKey, oldKnown = false, false
		}
		if !oldKnown || !newKnown {
			d.loseTrack(relay.Unreadable, fmt.Errorf("the WAL of %s lacks one of the columns %q", route.sqlName, table.Columns))
		}
		if hadKey && (!hasKey || !slices.Equal(oldKey, newKey)) {
			d.add(relay.Change{Keyspace: table.Keyspace, Key: oldKey, Deleted: table.Version != ""})
		}
		if hasKey {
			// 0 invalidates just as well, if the row has no valid version.
			version, _ := strconv.ParseInt(string(columnValue(relation, table.Version, after).Data), 10, 64)
			change := relay.Change{Keyspace: table.Keyspace, Key: newKey, Version: max(version, 0)}
			if table.WholeRow {
				change.Row = rowAsJSON(relation, after)
			}
			d.add(change)
		}
	}
}

// readKey finds no key in a row that is not there, or has a NULL in it. It is not known if the WAL lacks a column.
func readKey(relation *pglogrepl.RelationMessage, columns []string, row, earlier *pglogrepl.TupleData) (key []string, found, known bool) {
	if row == nil {
		return nil, false, true
	}
	for _, name := range columns {
		value := columnValue(relation, name, row)
		if value.DataType == pglogrepl.TupleDataTypeToast { // A large value that did not change is only in the old row.
			value = columnValue(relation, name, earlier)
		}
		if value.DataType != pglogrepl.TupleDataTypeText {
			return nil, false, value.DataType == pglogrepl.TupleDataTypeNull
		}
		key = append(key, string(value.Data))
	}
	return key, true, true
}

func columnValue(relation *pglogrepl.RelationMessage, name string, row *pglogrepl.TupleData) pglogrepl.TupleDataColumn {
	i := slices.IndexFunc(relation.Columns, func(c *pglogrepl.RelationMessageColumn) bool { return c.Name == name })
	if i < 0 || row == nil || i >= len(row.Columns) {
		return pglogrepl.TupleDataColumn{}
	}
	return *row.Columns[i]
}

func rowAsJSON(relation *pglogrepl.RelationMessage, row *pglogrepl.TupleData) []byte {
	values := map[string]*string{}
	for i, value := range row.Columns {
		switch name := relation.Columns[i].Name; value.DataType {
		case pglogrepl.TupleDataTypeText:
			values[name] = new(string(value.Data))
		case pglogrepl.TupleDataTypeNull:
			values[name] = nil
		}
	}
	data, _ := json.Marshal(values) // Strings always encode.
	return data
}

func inIdentity(relation *pglogrepl.RelationMessage, columns []string) bool {
	const identityFlag = 1
	return !slices.ContainsFunc(relation.Columns, func(c *pglogrepl.RelationMessageColumn) bool {
		return c.Flags&identityFlag == 0 && slices.Contains(columns, c.Name)
	})
}

func (d *decoder) add(change relay.Change) {
	text := fmt.Appendf(nil, "%q %q %d %t %s", change.Keyspace, change.Key, change.Version, change.Deleted, change.Row)
	hash := sha256.Sum256(text)
	if d.covered || d.seen[hash] {
		return
	}
	if d.seen[hash] = true; len(d.seen) == largeTransaction {
		d.loseTrack(relay.LargeTransaction, nil)
		return
	}
	d.noteTransaction()
	d.batch.Changes, d.batch.bytes = append(d.batch.Changes, change), d.batch.bytes+len(text)
}

func (d *decoder) loseTrack(cause relay.Cause, err error) {
	d.noteTransaction()
	d.batch.Lost, d.batch.Err, d.covered = cause, err, true
}

func (d *decoder) noteTransaction() {
	if xids := d.batch.xids; len(xids) == 0 || xids[len(xids)-1] != d.xid {
		d.batch.xids = append(d.batch.xids, d.xid)
	}
}
