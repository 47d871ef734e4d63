package relay

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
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
}

// A Table says which key each of a table's rows belongs to. A cache's or a tag's From method makes one.
type Table struct {
	// Name is table or schema.table, spelled as the database stores it, without quotes.
	Name string
	// Keyspace names the cache or the tag, and Columns hold the parts of its key.
	Keyspace string
	Columns  []string
	// Version, if set, is the column to read into Change.Version, and WholeRow asks for Change.Row.
	// Hub.Follow needs neither.
	Version  string
	WholeRow bool
}

// logTables are written by every invalidation, or beside it. A relay that followed one would feed on itself.
var logTables = []string{"shelflife_log", "shelflife_clock", "shelflife_era", "shelflife_members", "shelflife_schema"}

func (p Plan) check() error {
	if len(p.Tables) == 0 {
		return errors.New("name at least one table to follow")
	}
	for _, table := range p.Tables {
		parts := strings.Split(table.Name, ".")
		if len(parts) > 2 || slices.Contains(parts, "") {
			return fmt.Errorf("%q is not the name of a table: write table or schema.table", table.Name)
		} else if slices.Contains(logTables, parts[len(parts)-1]) {
			return fmt.Errorf("%s belongs to the log, which the relay writes to: follow your own tables", table.Name)
		}
	}
	return nil
}

// ErrStandby is a Feed's answer while another instance streams.
var ErrStandby = errors.New("another instance relays the changes")

// A Feed is one instance's connection to a Source. Stream and Check run at the same time.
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

	Close()
}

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
	// Version and Deleted are set only for a Table that has a Version.
	Version int64
	Deleted bool
	// Row is the new row as a JSON object of texts and nulls, less any large value that did not change.
	Row []byte
}

// A Report says how far the relay trails the database. A source measures one of the two, and leaves it nil while it cannot.
type Report struct {
	Lag     *Lag
	Backlog *Backlog
}

// Lag is how far the relay trails Postgres's WAL, in bytes.
type Lag struct {
	Unconfirmed int64 // not yet carried to the cache
	Retained    int64 // kept by the source for the relay's sake
}

// Backlog is how far the relay trails the database, at the end of a pipeline.
type Backlog struct {
	// Events have reached the pipeline's brokers, and not yet the cache.
	Events int64
	// Delay is the age of the newest sign of life that has come all the way. It grows while any stage has stopped.
	Delay time.Duration
}

// A SetupError needs an operator, rather than another try.
type SetupError struct {
	Problem string
	// Cure is the SQL to run, or the setting to change.
	Cure string
}

func (e *SetupError) Error() string { return e.Problem + ": " + e.Cure }
