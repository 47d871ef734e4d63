// Package mysql keeps the log in MySQL or MariaDB, through database/sql and a driver of your choice.
//
//	log := mysql.NewLog(db) // after mysql.Install(ctx, db), once
//	hub, err := shelflife.New(redisClient, shelflife.Options{Prefix: "shop", Log: log})
//
// Nothing here finds out what a query reads. A writer names the keys that it changes, in its own transaction:
//
//	_, err = tx.ExecContext(ctx, `UPDATE users SET city = ? WHERE id = ?`, city, id)
//	err = log.Touch(ctx, tx, users.Key(id))
//	err = tx.Commit()
//	err = hub.Sync(ctx)
//
// Hub.Follow, with package kafka, does the same for the writes of other programs.
//
// The clock is a counter in one row. A transaction holds that row from Touch until it ends, so
// transactions are numbered in the order of their commits, and only one commits at a time.
package mysql

import (
	"context"
	"database/sql"
	_ "embed"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"example.com/shelflife"
	"example.com/shelflife/changes"
)

// Schema is the SQL that creates the log's tables, for a migration.
//
//go:embed schema.sql
var Schema string

const (
	// maxRows is how many rows a poll returns, and how many Prune leaves.
	maxRows       = 100_000
	rowsPerInsert = 1000
)

// Install runs Schema. It leaves tables that exist as they are.
func Install(ctx context.Context, db *sql.DB) error {
	for statement := range strings.SplitSeq(strings.TrimRight(Schema, ";\n"), ";") {
		if _, err := db.ExecContext(ctx, statement); err != nil {
			return fmt.Errorf("mysql: install the log: %w", err)
		}
	}
	return nil
}

// Log is a changes.Log. Its database must be the primary, and loaders must read that too.
type Log struct {
	db *sql.DB

	polling sync.Mutex
	conn    *sql.Conn // kept for polls, so that a busy pool cannot cost the lease
	redial  atomic.Bool
}

var _ changes.Log = (*Log)(nil)

// NewLog returns the log in db's database. It keeps one of db's connections, from its first poll until Close.
func NewLog(db *sql.DB) *Log { return &Log{db: db} }

// Touch records that tx changes these keys. The record commits with the data, so a writer that dies
// after its commit leaves nothing stale. Call it last before the commit, as other writers wait from
// then on. If it fails, roll back. After the commit, call Hub.Sync.
func (l *Log) Touch(ctx context.Context, tx *sql.Tx, keys ...shelflife.Key) error {
	var changed []changes.Dependency
	for _, key := range keys {
		changed = append(changed, key.Dependencies()...)
	}
	return appendIn(ctx, tx, changed)
}

// Append implements changes.Log.
func (l *Log) Append(ctx context.Context, changed []changes.Dependency) error {
	return l.transact(ctx, func(tx *sql.Tx) error { return appendIn(ctx, tx, changed) })
}

func appendIn(ctx context.Context, tx *sql.Tx, changed []changes.Dependency) error {
	if len(changed) == 0 {
		return nil
	}
	var txn uint64
	if err := tx.QueryRowContext(ctx, `SELECT clock FROM shelflife_clock WHERE id = 1 FOR UPDATE`).Scan(&txn); err != nil {
		return fmt.Errorf("mysql: read the log's clock: %w", err)
	}
	if _, err := tx.ExecContext(ctx, `UPDATE shelflife_clock SET clock = clock + 1 WHERE id = 1`); err != nil {
		return fmt.Errorf("mysql: advance the log's clock: %w", err)
	}
	for some := range slices.Chunk(slices.Compact(slices.Sorted(slices.Values(changed))), rowsPerInsert) {
		// The numbers are written out, since database/sql refuses arguments of 2^63 and more.
		rows := make([]string, len(some))
		for i, dependency := range some {
			rows[i] = fmt.Sprintf("(%d, %d, utc_timestamp())", txn, dependency)
		}
		// A restore may have set the clock back and left later rows, which must not fail a write.
		insert := `INSERT INTO shelflife_log VALUES ` + strings.Join(rows, ", ") + ` ON DUPLICATE KEY UPDATE written = utc_timestamp()`
		if _, err := tx.ExecContext(ctx, insert); err != nil {
			return fmt.Errorf("mysql: append to the log: %w", err)
		}
	}
	return nil
}

// Purge implements changes.Log.
func (l *Log) Purge(ctx context.Context) error {
	return l.exec(ctx, `UPDATE shelflife_clock SET purges = purges + 1 WHERE id = 1`)
}

// Prune implements changes.Log.
func (l *Log) Prune(ctx context.Context, keep time.Duration) error {
	var last uint64
	err := l.db.QueryRowContext(ctx, `SELECT least(clock - 1, greatest(
		coalesce((SELECT max(txn) FROM shelflife_log WHERE written <= utc_timestamp() - INTERVAL ? SECOND), 0),
		coalesce((SELECT txn FROM shelflife_log ORDER BY txn DESC LIMIT 1 OFFSET ?), 0)))
		FROM shelflife_clock`, int64(keep.Seconds()), maxRows).Scan(&last)
	if err != nil || last == 0 {
		return err
	}
	// On its own and first, so that writers do not wait for the rows to be deleted.
	if err := l.exec(ctx, `UPDATE shelflife_clock SET oldest = greatest(oldest, ?) WHERE id = 1`, last+1); err != nil {
		return err
	}
	return l.transact(ctx, func(tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, `DELETE FROM shelflife_log WHERE txn <= ?`, last)
		return err
	})
}

// Join implements changes.Log.
func (l *Log) Join(ctx context.Context, name string, lease time.Duration) error {
	return l.exec(ctx, `INSERT INTO shelflife_members VALUES (?, ?, '') ON DUPLICATE KEY UPDATE mark = ''`, name, int64(lease))
}

// Mark implements changes.Log.
func (l *Log) Mark(ctx context.Context, names []string, mark string) error {
	for _, name := range names {
		if err := l.exec(ctx, `UPDATE shelflife_members SET mark = ? WHERE name = ? AND mark = ''`, mark, name); err != nil {
			return err
		}
	}
	return nil
}

// Remove implements changes.Log.
func (l *Log) Remove(ctx context.Context, name, mark string) error {
	return l.exec(ctx, `DELETE FROM shelflife_members WHERE name = ? AND (mark = ? OR ?)`, name, mark, mark == "")
}

func (l *Log) exec(ctx context.Context, statement string, args ...any) error {
	_, err := l.db.ExecContext(ctx, statement, args...)
	return err
}

// transact uses READ COMMITTED, which locks no gaps between rows, and so cannot deadlock with a writer that appends.
func (l *Log) transact(ctx context.Context, do func(*sql.Tx) error) error {
	tx, err := l.db.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelReadCommitted})
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	if err := do(tx); err != nil {
		return err
	}
	return tx.Commit()
}
