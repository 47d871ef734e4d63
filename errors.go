package shelflife

import "errors"

var (
	// ErrNotFound is what Get returns for a key that the Loader left out.
	ErrNotFound = errors.New("not found")
	// ErrOverloaded reports a read that was refused because too many were waiting. Answer it with 503.
	ErrOverloaded = errors.New("too many reads are waiting")
	// ErrNoLease reports a read that could not ask the primary what has changed. Answer it with 503.
	ErrNoLease = errors.New("the primary cannot be asked what has changed")
	// ErrNotSynced reports a Sync that could not reach the primary. It undoes nothing.
	ErrNotSynced = errors.New("the commit stands, but reads may not show it yet")
	// ErrClosed reports a call on a hub that has been closed.
	ErrClosed = errors.New("the hub is closed")
)
