package postgres

import "example.com/shelflife/pg"

// These names have moved to package pg.
type (
	Querier = pg.Querier
	Route   = pg.Route
	Source  = pg.Source
	Reason  = pg.Reason
)

// These names have moved to package pg.
const (
	Primary    = pg.Primary
	Replica    = pg.Replica
	Unverified = pg.Unverified
)

// Unavailable has moved to package pg.
func Unavailable(err error) bool { return pg.Unavailable(err) }
