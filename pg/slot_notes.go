package pg

import (
	"cmp"
	"context"
	"fmt"

	"github.com/jackc/pgerrcode"

	"example.com/shelflife/relay"
)

// The slot's own notes.
const (
	// publicationNote holds the edition of the publication that the slot has been read under from its start.
	publicationNote relay.Note = "publication"
	// holderNote holds the holder's process id and the hash of its plan.
	holderNote relay.Note = "holder"
)

// notePlace says where a note is kept. The first release, which may take the slot at any time, shares
// the three columns of the slot's row. Every further note has a row of its own, which that release ignores.
func (f *slotFeed) notePlace(note relay.Note) (row, column string) {
	switch note {
	case relay.PurgeOwed:
		return f.slot, "purge_owed"
	case relay.Note(relay.NewTimeline):
		return f.slot, "timeline"
	case relay.Note(relay.NewRedisMaster):
		return f.slot, "redis_masters"
	default:
		return f.slot + "/" + string(note), "timeline"
	}
}

func (f *slotFeed) Recall(ctx context.Context, note relay.Note) (string, error) {
	row, column := f.notePlace(note)
	notes, err := slotRows[struct{ Text string }](ctx, f.pool, fmt.Sprintf(`SELECT %s FROM %s WHERE slot = $1`, column, f.notesTable), row)
	if sqlStateIs(err, pgerrcode.UndefinedTable) {
		return "", nil
	} else if len(notes) == 0 {
		return "", err
	}
	return notes[0].Text, nil
}

func (f *slotFeed) Remember(ctx context.Context, note relay.Note, text string) error {
	row, column := f.notePlace(note)
	write := func() error {
		return slotExec(ctx, f.pool, fmt.Sprintf(`
			INSERT INTO %s (slot, %s) VALUES ($1, $2) ON CONFLICT (slot) DO UPDATE SET %[2]s = $2`, f.notesTable, column), row, text)
	}
	if err := write(); !sqlStateIs(err, pgerrcode.UndefinedTable) {
		return err
	}
	// If another instance creates it at the same moment, this fails and the write does not.
	creating := slotExec(ctx, f.pool, `CREATE TABLE IF NOT EXISTS `+f.notesTable+` (
		slot          text PRIMARY KEY,
		purge_owed    text NOT NULL DEFAULT '',
		timeline      text NOT NULL DEFAULT '',
		redis_masters text NOT NULL DEFAULT '')`)
	if err := write(); err != nil {
		return cmp.Or(creating, err)
	}
	return nil
}
