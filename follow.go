package shelflife

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"example.com/shelflife/changes"
	"example.com/shelflife/relay"
)

// Follow starts a relay, which reads the database's own stream of changes and adds their keys to the
// log. It is for tables that cannot have a trigger: on Postgres, pg.Watch is simpler and quicker.
// Call it once on every instance, after the definitions. One does the work, and the others stand by.
//
//	relay, err := hub.Follow(ctx, pg.Slot(url), profiles.From("users", "id"), profiles.From("orders", "user_id"))
//
// The context bounds only the start: the relay runs until it or the hub is closed. Whenever it
// could miss a change, it keeps outdating all values of the followed caches and tags.
//
// The relay is nil only for a mistake in the arguments. With any other error it goes on trying, so
// a service may log the error and serve. A *relay.SetupError gives the cause and the cure.
func (h *Hub) Follow(ctx context.Context, source relay.Source, tables ...relay.Table) (*relay.Relay, error) {
	if source == nil {
		return nil, errors.New("shelflife: Follow needs a source, such as pg.Slot")
	}
	sink := logSink{hub: h}
	for _, table := range tables {
		space := h.Keyspace(table.Keyspace)
		if space == nil {
			return nil, fmt.Errorf("shelflife: the table %s is followed for %q, which is no cache or tag of this hub", table.Name, table.Keyspace)
		} else if space.Arity() != len(table.Columns) {
			return nil, fmt.Errorf("shelflife: a key of %q has %d parts, and From names %d columns of %s: name one for each, in the order of the key's fields",
				table.Keyspace, space.Arity(), len(table.Columns), table.Name)
		}
		sink.followed = append(sink.followed, changes.Keyspace(table.Keyspace))
	}
	if h.following.Swap(true) { // The second relay would stand by for the first, for ever.
		return nil, errors.New("shelflife: the hub has a relay already: give all tables to one call of Follow")
	}
	started, err := relay.Start(ctx, relay.Options{Plan: relay.Plan{Name: h.prefix, Tables: slices.Clone(tables)}, Source: source, Sink: sink, Logger: h.log})
	if started == nil {
		h.following.Store(false)
	} else {
		h.onClose(started.Close)
	}
	if err != nil {
		err = fmt.Errorf("shelflife: %w", err)
	}
	return started, err
}

// From tells Follow that a change to a row of table concerns the key in these columns: one
// for each part of the key. A value that is built from several tables names each of them.
func (s *keyspace[K]) From(table string, columns ...string) relay.Table {
	return relay.Table{Name: table, Keyspace: s.name, Columns: columns}
}

// logSink adds what a relay reads to the hub's log.
type logSink struct {
	hub      *Hub
	followed []changes.Dependency // each keyspace as a whole
}

func (s logSink) Invalidate(ctx context.Context, changed ...relay.Change) (err error) {
	keys := make([]Key, len(changed))
	for i, change := range changed {
		if keys[i], err = s.hub.Keyspace(change.Keyspace).ParseKey(change.Key...); err != nil {
			return fmt.Errorf("%w: %w", relay.ErrBadKey, err)
		}
	}
	return s.hub.Invalidate(ctx, keys...)
}

// Purge is not Hub.Purge: an unhealthy relay calls it twice a second, and a new era would empty every cache on the log.
func (s logSink) Purge(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, pollTimeout)
	defer cancel()
	if err := s.hub.opts.Log.Append(ctx, s.followed); err != nil {
		return err
	}
	return s.hub.Sync(ctx)
}
