// Package changes describes the log: the table in your database that says what has changed.
// You need it only to support another database. Package pg has the log for Postgres, and
// package mysql has a short one to learn from.
package changes

import (
	"context"
	"time"
)

// A Log records changes in the same transactions as the data, and lists the members.
// Every method works on the primary, and is safe for concurrent use.
type Log interface {
	// Poll reads everything in a Poll from one snapshot, which it takes after the call began.
	// The caller knows the changes of this era that since can see. The era is 0 at first.
	Poll(ctx context.Context, era uint64, since Snapshot) (Poll, error)
	// Append commits a change to these dependencies.
	Append(ctx context.Context, changed []Dependency) error
	// Purge begins a new era, and keeps the members.
	Purge(ctx context.Context) error
	// Prune deletes changes that are older than keep. It may delete newer ones to bound the log's size.
	Prune(ctx context.Context, keep time.Duration) error
	// Redial drops the connections that Poll uses, as they may lead to a former primary.
	Redial()

	// Join adds a member's row, or clears its mark.
	Join(ctx context.Context, name string, lease time.Duration) error
	// Mark sets the mark of those of the named members that have none.
	Mark(ctx context.Context, names []string, mark string) error
	// Remove deletes a member's row if it has this mark. An empty mark deletes it in any case.
	Remove(ctx context.Context, name, mark string) error
}

// A Poll is what the primary said at one moment.
type Poll struct {
	// Name is the same for all who use this log. It names their channel in Redis.
	Name string
	// Era is a random number other than 0. Clocks compare only within one era, so a
	// restart, a crash, a failover, a restore or a copy of the database must change it.
	Era uint64
	// Age is the time since the members' rows could last have been lost, as in a failover.
	Age time.Duration
	// Schema changes when a table, view or function that a load has used is altered. It may stay 0.
	Schema uint64
	// Readers are the dependencies of the group Reader that fit this instance. An entry that has another
	// was loaded under settings that can give other results, and is not good here. It may stay empty.
	Readers []Dependency

	Snapshot Snapshot
	// Position is how far a replica must have replayed to see all that Snapshot does, or 0 if unknown.
	Position uint64

	// Changes are all those that Snapshot can see, and a snapshot at the clock Since could not.
	// Since is normally the caller's clock. In a new era, or if the caller's place has been pruned, it
	// is the clock where the log starts. If there are too many changes to return, it is Snapshot's clock.
	Changes []Change
	Since   uint64

	Members []Member
}

// A Change says that a transaction changed a dependency.
type Change struct {
	Transaction uint64
	Dependency  Dependency
}

// A Member is an instance that may hold a lease.
type Member struct {
	Name  string
	Lease time.Duration
	// Mark is set by an instance that got no answer from this one. A marked member gets no lease.
	Mark string
}
