package cdc

import (
	"slices"
	"strconv"

	"github.com/jackc/pglogrepl"

	"example.com/shelflife/internal/cache"
)

const (
	// batchRows bounds the relay's memory: it reads no further until a full batch is delivered.
	batchRows = 1000
	// largeTransaction is where a purge becomes quicker than invalidating row by row.
	largeTransaction = 50_000
)

// A batch is what the cache has yet to hear of.
type batch struct {
	rows  []cache.Row
	purge Cause
	xids  []uint32 // the transactions that these came from
}

func (b batch) empty() bool { return len(b.xids) == 0 }
func (b batch) full() bool  { return len(b.rows) >= batchRows || b.purge != "" }

// decoder turns pgoutput's messages into batches. Postgres sends a transaction
// only after its commit, so a batch may end in the middle of one.
type decoder struct {
	batch batch
	// position is safe to confirm once the batch is delivered.
	position pglogrepl.LSN

	idColumn, versionColumn int
	xid                     uint32 // 0 between transactions
	changes                 int    // in this transaction
}

func (d *decoder) take() batch {
	taken := d.batch
	d.batch = batch{}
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
		d.idColumn, d.versionColumn = column(m, "id"), column(m, "version")
	case *pglogrepl.BeginMessage:
		d.xid, d.changes = m.Xid, 0
	case *pglogrepl.CommitMessage:
		d.xid, d.position = 0, m.TransactionEndLSN
	case *pglogrepl.InsertMessage:
		d.add(m.Tuple, d.version(m.Tuple))
	case *pglogrepl.UpdateMessage:
		if m.OldTuple != nil && field(m.OldTuple, d.idColumn) != field(m.NewTuple, d.idColumn) {
			d.add(m.OldTuple, cache.Absent)
		}
		d.add(m.NewTuple, d.version(m.NewTuple))
	case *pglogrepl.DeleteMessage:
		d.add(m.OldTuple, cache.Absent)
	case *pglogrepl.TruncateMessage:
		d.noteTransaction()
		d.batch.purge = Truncate
	}
}

func (d *decoder) add(tuple *pglogrepl.TupleData, version int64) {
	switch d.changes++; {
	case d.changes < largeTransaction:
		d.noteTransaction()
		d.batch.rows = append(d.batch.rows, cache.Row{Key: field(tuple, d.idColumn), Version: version})
	case d.changes == largeTransaction: // One purge, now, covers the rows still to come.
		d.noteTransaction()
		d.batch.purge = LargeTransaction
	}
}

func (d *decoder) noteTransaction() {
	if xids := d.batch.xids; len(xids) == 0 || xids[len(xids)-1] != d.xid {
		d.batch.xids = append(d.batch.xids, d.xid)
	}
}

// version is 0, which invalidates just as well, if the row has no valid one.
func (d *decoder) version(tuple *pglogrepl.TupleData) int64 {
	version, _ := strconv.ParseInt(field(tuple, d.versionColumn), 10, 64)
	return max(version, 0)
}

func column(relation *pglogrepl.RelationMessage, name string) int {
	return slices.IndexFunc(relation.Columns, func(c *pglogrepl.RelationMessageColumn) bool { return c.Name == name })
}

func field(tuple *pglogrepl.TupleData, index int) string {
	if index < 0 || index >= len(tuple.Columns) {
		return ""
	}
	return string(tuple.Columns[index].Data)
}
