// Package migrations holds the schema, as golang-migrate files, and applies it. A released
// file is never edited: change the schema with a new one.
//
// A file is one transaction. What cannot run in one, such as CREATE INDEX CONCURRENTLY or a
// loop that commits in batches, goes in a file that has the line "-- step" before each of its
// parts. An interrupted file starts over, so each step must be safe to run again:
//
//	-- step
//	CREATE INDEX CONCURRENTLY IF NOT EXISTS products_by_stock ON products (stock);
package migrations

import "embed"

// FS holds the SQL files.
//
//go:embed *.sql
var FS embed.FS
