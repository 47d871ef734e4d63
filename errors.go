package shelflife

import (
	"database/sql"
	"errors"
)

var (
	// ErrNotFound is what Get returns for a key that the Loader left out. Under errors.Is it also
	// matches pgx.ErrNoRows and sql.ErrNoRows, so a check that was written for the uncached query still holds.
	ErrNotFound error = notFoundError{}
	// ErrOverloaded reports a read that was refused because too many were waiting. Answer it with 503.
	ErrOverloaded = errors.New("too many reads are waiting")
	// ErrNoLease reports a read that could not ask the primary what has changed. Answer it with 503.
	ErrNoLease = errors.New("the primary cannot be asked what has changed")
	// ErrNotSynced reports a Sync that could not reach the primary. It undoes nothing.
	ErrNotSynced = errors.New("the commit stands, but reads may not show it yet")
	// ErrClosed reports a call on a hub that has been closed.
	ErrClosed = errors.New("the hub is closed")
)

type notFoundError struct{}

func (notFoundError) Error() string { return "not found" }

// Is relies on pgx's error wrapping that of database/sql.
func (notFoundError) Is(target error) bool { return errors.Is(target, sql.ErrNoRows) }
