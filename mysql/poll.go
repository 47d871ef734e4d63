package mysql

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"math/rand/v2"

	"example.com/shelflife/changes"
)

// place differs wherever the row of shelflife_era can have been copied to: a replica is
// another server, and restoring a dump creates the tables anew. A restart deletes the row itself.
const place = `sha2(concat_ws('/', @@server_id, @@hostname, @@port, database(),
	(SELECT unix_timestamp(create_time) FROM information_schema.tables
	 WHERE table_schema = database() AND table_name = 'shelflife_clock')), 256)`

var (
	errNoEra   = errors.New("the server has no era yet")
	errRewound = errors.New("the log's clock has gone back")
)

// Poll implements changes.Log.
func (l *Log) Poll(ctx context.Context, era uint64, since changes.Snapshot) (changes.Poll, error) {
	l.polling.Lock()
	defer l.polling.Unlock()
	if l.redial.Swap(false) {
		l.hangUp()
	}
	poll, err := l.read(ctx, era, since.Next)
	if errors.Is(err, errNoEra) || errors.Is(err, errRewound) {
		if err = l.beginEra(ctx, errors.Is(err, errRewound)); err == nil {
			poll, err = l.read(ctx, era, since.Next)
		}
	}
	if err != nil {
		l.hangUp()
		return changes.Poll{}, fmt.Errorf("mysql: poll the log, whose tables mysql.Install creates: %w", err)
	}
	return poll, nil
}

// beginEra may run on several instances at once. They all get the first one's row.
func (l *Log) beginEra(ctx context.Context, rewound bool) error {
	obsolete := `place <> ` + place
	if rewound { // Older rows were loaded into the tables as they stood.
		obsolete = `true`
	}
	if _, err := l.conn.ExecContext(ctx, `DELETE FROM shelflife_era WHERE `+obsolete); err != nil {
		return err
	}
	_, err := l.conn.ExecContext(ctx, `INSERT IGNORE INTO shelflife_era VALUES (`+place+`, ?, utc_timestamp(6))`, 1+rand.Int64N(1<<62))
	return err
}

func (l *Log) read(ctx context.Context, era, since uint64) (poll changes.Poll, err error) {
	if l.conn == nil {
		if l.conn, err = l.db.Conn(ctx); err != nil {
			return poll, err
		}
	}
	tx, err := l.conn.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelRepeatableRead, ReadOnly: true})
	if err != nil {
		return poll, err
	}
	defer func() { _ = tx.Rollback() }()

	var readOnly bool
	err = tx.QueryRowContext(ctx, `
		SELECT concat(name, '/', database()), clock, oldest, @@read_only NOT IN ('0', 'OFF'),
		       coalesce(nonce + purges, 0), coalesce(1000 * timestampdiff(MICROSECOND, began, utc_timestamp(6)), 0)
		FROM shelflife_clock LEFT JOIN shelflife_era ON place = `+place,
	).Scan(&poll.Name, &poll.Snapshot.Next, &poll.Since, &readOnly, &poll.Era, &poll.Age)
	switch {
	case err != nil:
		return poll, err
	case readOnly:
		return poll, errors.New("the server is read-only, and so not the primary")
	case poll.Era == 0:
		return poll, errNoEra
	case poll.Era == era && poll.Snapshot.Next < since:
		return poll, errRewound
	case poll.Era == era:
		poll.Since = max(poll.Since, since)
	}

	if poll.Since < poll.Snapshot.Next {
		poll.Changes, err = query(ctx, tx, func(rows *sql.Rows, c *changes.Change) error { return rows.Scan(&c.Transaction, &c.Dependency) },
			fmt.Sprintf(`SELECT txn, dependency FROM shelflife_log WHERE txn >= %d AND txn < %d ORDER BY txn LIMIT %d`, poll.Since, poll.Snapshot.Next, maxRows+1))
		if err != nil {
			return poll, err
		} else if len(poll.Changes) > maxRows {
			poll.Changes, poll.Since = nil, poll.Snapshot.Next
		}
	}
	poll.Members, err = query(ctx, tx, func(rows *sql.Rows, m *changes.Member) error { return rows.Scan(&m.Name, (*int64)(&m.Lease), &m.Mark) },
		`SELECT name, lease_ns, mark FROM shelflife_members`)
	return poll, err
}

func query[T any](ctx context.Context, tx *sql.Tx, scan func(*sql.Rows, *T) error, statement string) (all []T, err error) {
	rows, err := tx.QueryContext(ctx, statement)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var one T
		if err := scan(rows, &one); err != nil {
			return nil, err
		}
		all = append(all, one)
	}
	return all, rows.Err()
}

// Redial implements changes.Log.
func (l *Log) Redial() { l.redial.Store(true) }

// Close gives up the log's connection. Close the hub first.
func (l *Log) Close() {
	l.polling.Lock()
	defer l.polling.Unlock()
	l.hangUp()
}

// hangUp closes the connection rather than return it to the pool, which would hand it out again.
func (l *Log) hangUp() {
	if l.conn != nil {
		_ = l.conn.Raw(func(any) error { return driver.ErrBadConn })
		l.conn = nil
	}
}
