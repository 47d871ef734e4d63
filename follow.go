package shelflife

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"example.com/shelflife/relay"
)

// Follow starts a relay, which invalidates what the database's log shows changed. So a change
// that was never invalidated (raw SQL, a writer that died after its commit) is wrong for moments,
// not until its TTL. Call it once on every instance, after the definitions: one instance does
// the work, and the others stand by.
//
//	relay, err := hub.Follow(ctx, pg.Slot(url), profiles.From("users", "id"), profiles.From("orders", "user_id"))
//
// The context bounds only the start: the relay runs until it or the hub is closed. If it
// could miss a change, the error is a *SetupError that gives the cause and the cure.
//
// The relay is nil only for a mistake in the arguments. With any other error it goes on
// trying, so a service that would rather run without it can log the error, and watch Relay.Status.
func (h *Hub) Follow(ctx context.Context, source relay.Source, tables ...relay.Table) (*relay.Relay, error) {
	if source == nil {
		return nil, errors.New("shelflife: Follow needs a source, such as pg.Slot")
	}
	for _, table := range tables {
		if columns, ok := h.arity(table.Keyspace); !ok {
			return nil, fmt.Errorf("shelflife: the table %s is followed for %q, which is no cache or tag of this hub", table.Name, table.Keyspace)
		} else if columns != len(table.Columns) {
			return nil, fmt.Errorf("shelflife: a key of %q has %d parts, and From names %d columns of %s: name one for each, in the order of the key's fields",
				table.Keyspace, columns, len(table.Columns), table.Name)
		}
	}
	r, err := relay.Start(ctx, relay.Options{
		Plan:   relay.Plan{Name: h.prefix, Tables: slices.Clone(tables), Arity: h.arity},
		Source: source, Sink: hubSink{h}, Logger: h.log,
	})
	if r != nil {
		h.onClose(r.Close)
	}
	if err != nil {
		err = fmt.Errorf("shelflife: %w", err)
	}
	return r, err
}

// From says that a change to a row of table concerns the key in these columns: one for
// each part of the key. A value that is built from several tables names each of them.
func (s *keyspace[K]) From(table string, columns ...string) relay.Table {
	return relay.Table{Name: table, Keyspace: s.name, Columns: columns}
}

func (h *Hub) arity(name string) (int, bool) {
	space := h.Keyspace(name)
	if space == nil {
		return 0, false
	}
	return space.Arity(), true
}

// hubSink appends what the relay reads to the hub's log.
type hubSink struct{ *Hub }

func (s hubSink) Invalidate(ctx context.Context, changed ...relay.Change) error {
	keys := make([]Key, len(changed))
	for i, change := range changed {
		var err error
		if keys[i], err = s.Keyspace(change.Keyspace).ParseKey(change.Key...); err != nil {
			return s.Purge(ctx)
		}
	}
	return s.Hub.Invalidate(ctx, keys...)
}
