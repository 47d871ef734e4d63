// CDC in update mode, as the articles mean it, spares the miss after a write and
// the read of the primary too: the relay stores the row that the event carries.
//
// It leaves open all that cdc-update does, and two more: an event that overtakes
// another, and a value that one table's row cannot rebuild.

package pattern

import "context"

func cdcPayloadPattern() Pattern {
	return Pattern{
		Name:       "cdc-payload",
		How:        "Like cdc, but the relay stores the row that the event carries, rather than delete the key.",
		LeavesOpen: "Reads are stale until the relay acts, and a slow reader, a lagging replica or an event out of order leaves an old row cached until its TTL.",
		NeedsRelay: true,
		open:       func(env Env) (Strategy, error) { return cdcPayload{newCDC(env), env.FromEvent}, nil },
	}
}

type cdcPayload struct {
	cdc
	fromEvent func([]byte) (Row, error)
}

func (c cdcPayload) Invalidate(ctx context.Context, events ...Row) error {
	rows := make([]Row, len(events))
	for i, event := range events {
		row, err := c.fromEvent(event.Data)
		if err != nil { // A delete has no row, and the log omits large values that did not change.
			row = Row{Key: event.Key}
		}
		rows[i] = row
	}
	return c.overwrite(ctx, rows, c.opts.TTL)
}

// WantsRows asks the relay for the whole of each changed row.
func (cdcPayload) WantsRows() {}
