package shelflife

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"example.com/shelflife/internal/cache"
	"example.com/shelflife/internal/cdc"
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
func (h *Hub) Follow(ctx context.Context, source Source, tables ...Table) (*Relay, error) {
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
	if h.following.Swap(true) { // The second relay would stand by for the first, for ever.
		return nil, errors.New("shelflife: the hub has a relay already: give all tables to one call of Follow")
	}
	relay, err := cdc.Start(ctx, cdc.Options{
		Plan:   Plan{Name: h.prefix, Tables: slices.Clone(tables), Arity: h.arity},
		Source: source, Sink: h.cache, Row: h.changedRow, Redis: h.client, Logger: h.log,
	})
	if relay == nil {
		h.following.Store(false)
	} else {
		h.onClose(relay.Close)
	}
	if err != nil {
		err = fmt.Errorf("shelflife: %w", err)
	}
	return relay, err
}

// From says that a change to a row of table concerns the key in these columns: one for
// each part of the key. A value that is built from several tables names each of them.
func (s *keyspace[K]) From(table string, columns ...string) Table {
	return Table{Name: table, Keyspace: s.name, Columns: columns}
}

func (h *Hub) arity(name string) (int, bool) {
	space := h.Keyspace(name)
	if space == nil {
		return 0, false
	}
	return space.Arity(), true
}

func (h *Hub) changedRow(change Change) (cache.Row, bool, error) {
	space := h.Keyspace(change.Keyspace)
	if space == nil { // Messages reach every service that follows the database.
		return cache.Row{}, false, nil
	}
	key, err := space.ParseKey(change.Key...)
	if change.Deleted {
		key = key.Deleted()
	} else if change.Version > 0 {
		key = key.At(change.Version)
	}
	return key.row(), true, err
}

type (
	// Relay is what Follow starts. Its Status method suits a health check, and Close stops it.
	Relay = cdc.Relay
	// RelayStatus has the relay's State, whether that is Healthy, and if not, the Err that says why.
	RelayStatus = cdc.Status
	// SetupError has the Problem that keeps changes from the cache, and its Cure.
	SetupError = cdc.SetupError
	// Table is what From returns. If its row is the cached value, add Versioned(column).
	Table = cdc.Table
)

// A source of your own is made of these. Packages pg and kafka each have one to read.
type (
	// Source is somewhere that a database's changes can be read. It opens a Feed for a Plan.
	Source = cdc.Source
	// Plan is the tables that a relay follows.
	Plan = cdc.Plan
	// Feed streams changes, checks that it could, and keeps the relay's notes.
	Feed = cdc.Feed
	// Batch is some changes, or word that the feed has lost track of them.
	Batch = cdc.Batch
	// Change names one key.
	Change = cdc.Change
	// Report is what a feed's check has found.
	Report = cdc.Report
	// Lag is how far a feed trails the database's own log.
	Lag = cdc.Lag
	// Backlog is how far a feed trails the database, at the end of a pipeline.
	Backlog = cdc.Backlog
	// Note names something that one instance's relay leaves for the next.
	Note = cdc.Note
	// PurgeCause says why a relay purges.
	PurgeCause = cdc.Cause
)

// ErrStandby is a Feed's answer while another instance streams.
var ErrStandby = cdc.ErrStandby
