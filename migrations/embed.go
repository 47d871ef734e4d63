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

// FS holds the SQL files. It lacks the way up of migration 8, which therefore does nothing: that
// needs pg_logical_emit_message, which a host may withhold, and migration 11 drops all that it made.
//
//go:embed *.down.sql 00000[^8]_*.up.sql 0000[1-9]?_*.up.sql
var FS embed.FS
