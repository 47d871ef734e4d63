package relay

import (
	"context"
	"time"
)

// A Source is somewhere that a database's changes can be read, such as a replication slot.
type Source interface {
	// Open fails only for a mistake in its arguments: the servers may be down.
	Open(plan Plan) (Feed, error)
}

// A Plan is what a relay asks of its source.
type Plan struct {
	// Name is the cache's key prefix. The relays of one name share one place in the source.
	Name   string
	Tables []Table
	// Arity, if set, tells how many columns make a key of a keyspace, and whether there is such a keyspace.
	Arity func(keyspace string) (columns int, ok bool)
}

// A Table says which key each of a table's rows belongs to.
type Table struct {
	// Name is table or schema.table, spelled as the database stores it, without quotes.
	Name string
	// Keyspace names the cache or the tag, and Columns hold the parts of its key.
	Keyspace string
	Columns  []string
	// Version, if set, is the column that holds the value's version.
	Version string
	// WholeRow asks for Change.Row. An invalidation has no use for it.
	WholeRow bool
}

// Versioned says that a row of this table is the cached value, whose version is in column.
// The relay then raises the entry's floor as a writer does, and a deleted row is a deleted value.
func (t Table) Versioned(column string) Table {
	t.Version = column
	return t
}

// A Feed is one instance's connection to a Source. Its methods run concurrently with each other.
type Feed interface {
	// Stream passes changes to deliver, one batch at a time, until something fails. It returns
	// ErrStandby if another instance is doing that, and a *SetupError if an operator must act.
	//
	// Its first batch, which may be empty, says that this instance has the work. A batch holds only
	// changes that readers of the database can see, and its position is confirmed only once deliver has returned nil.
	Stream(ctx context.Context, deliver func(context.Context, Batch) error) error

	// Check runs twice a second on every instance. It fails unless it can show that a change would
	// reach the instance that streams. The report holds what it did learn, also then.
	Check(ctx context.Context) (Report, error)

	// Remember keeps a note for all relays of this name, outside Redis. Recall gives "" if there is none.
	Remember(ctx context.Context, note Note, text string) error
	Recall(ctx context.Context, note Note) (string, error)

	Close()
}

// A Note names something that a relay must know when it takes over from another.
type Note string

// PurgeOwed is the note that holds the Cause of an unfinished purge. Each history
// is also kept, in a note that is named after the Cause of the purge that its change brings.
const PurgeOwed Note = "purge_owed"

// A Batch is what the cache has yet to hear of.
type Batch struct {
	Changes []Change
	// Lost, if set, says why more has changed than Changes can name, and Err may add the details.
	Lost Cause
	Err  error
}

// A Change names a key whose value may be different now.
type Change struct {
	Keyspace string
	// Key is the text of each of the key's columns.
	Key []string
	// Version and Deleted are set only for a Versioned table.
	Version int64
	Deleted bool
	// Row is the new row as a JSON object of texts and nulls, less any large value that did not change.
	Row []byte
}

// A Report is what a Feed sees of its source.
type Report struct {
	// Histories name the pasts that the changes belong to. When one is replaced, values may differ
	// and no change says so: the relay purges, for that Cause. One that is left out is taken to go on.
	Histories map[Cause]string
	// Watched says that another instance is known to act on these histories.
	Watched bool
	// A source measures one of these. They are nil while it cannot.
	Lag     *Lag
	Backlog *Backlog
}

// Backlog is how far the relay trails the database, at the end of a pipeline.
type Backlog struct {
	// Events have reached the pipeline's log, and not yet the cache.
	Events int64
	// Delay is the age of the newest sign of life that has come all the way. It grows while any stage has stopped.
	Delay time.Duration
}

// Lag is how far the relay trails the database's own log, in bytes.
type Lag struct {
	Unconfirmed int64 // not yet carried to the cache
	Retained    int64 // kept by the source for the relay's sake
}

// A SetupError needs an operator, rather than another try.
type SetupError struct {
	Problem string
	// Cure is the SQL to run, or the setting to change.
	Cure string
}

func (e *SetupError) Error() string { return e.Problem + ": " + e.Cure }
