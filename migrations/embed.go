// Package migrations holds the schema, as golang-migrate files. A released
// file is never edited: change the schema with a new one.
package migrations

import "embed"

// FS holds the SQL files.
//
//go:embed *.sql
var FS embed.FS
