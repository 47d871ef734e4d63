package pg

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"example.com/shelflife/changes"
)

const (
	// mostChanges is the most that one poll takes. The log is pruned early once it has as many rows.
	mostChanges = 100_000
	// leastKept is how long a row stays in the log even then.
	leastKept = 5 * time.Second
	// pollTries is enough to begin an era, learn where its log starts, and log a schema change.
	pollTries = 5
)

var _ changes.Log = (*DB)(nil)

// polled is one answer of shelflife_poll.
type polled struct {
	changes.Poll
	pruned changes.Snapshot
	// altered holds the tables whose schema has changed, and which the log does not tell of yet.
	altered []int64
}

// schemaSeen is the schema that a poll has found.
type schemaSeen struct {
	era, clock uint64
	schema     int64
}

// at returns the schema if it was seen at this very moment, or else nil.
func (s *schemaSeen) at(era uint64, snapshot changes.Snapshot) *int64 {
	if s == nil || s.era != era || s.clock != snapshot.Clock() {
		return nil
	}
	return &s.schema
}

// Poll implements [changes.Log]. It is one statement, unless an era has ended or the schema has changed.
func (s *servers) Poll(ctx context.Context, era uint64, since changes.Snapshot) (changes.Poll, error) {
	logged := false
	for range pollTries {
		p, err := s.poll(ctx, era, since)
		switch {
		case errors.Is(err, pgx.ErrNoRows):
			err = s.exec(ctx, `SELECT shelflife_begin_era(0)`)
		case err != nil:
			s.Redial()
		case p.Era == era && p.Snapshot.Clock() < since.Clock(): // A machine was restored, with its memory.
			err = s.exec(ctx, `SELECT shelflife_begin_era($1)`, int64(era))
		case p.Era != era || since.Clock() < p.pruned.Clock():
			era, since = p.Era, p.pruned
		case p.altered != nil && !logged:
			logged = true
			_ = s.exec(ctx, `SELECT shelflife_log_schema_changes()`) // Until this works, every poll reports them itself.
		default:
			if p.altered == nil {
				s.unaltered.Store(&schemaSeen{p.Era, p.Snapshot.Clock(), int64(p.Schema)})
			}
			for _, whole := range p.altered { // No snapshot so far sees the transaction Next.
				p.Changes = append(p.Changes, changes.Change{Transaction: p.Snapshot.Next, Dependency: changes.Dependency(whole)})
			}
			s.enter(ctx, p.Era)
			return p.Poll, nil
		}
		if err != nil {
			return changes.Poll{}, explainLog(err)
		}
	}
	return changes.Poll{}, errors.New("pg: the era keeps changing: does the pool lead to more than one server?")
}

func (s *servers) poll(ctx context.Context, era uint64, since changes.Snapshot) (p polled, err error) {
	// The insert position also covers commits with synchronous_commit = off, which are visible before they are flushed.
	position := `0::bigint`
	if s.hasPositions {
		position = `(pg_current_wal_insert_lsn() - '0/0')::bigint`
	}
	var (
		nonce, schema, lsn       int64
		server, snapshot, pruned string
		age                      float64
		xids, changed, leases    []int64
		names, marks             []string
		who                      identity
	)
	err = readCommitted(ctx, s.polls, func(batch *pgx.Batch) {
		batch.Queue(`SELECT *, `+position+`, `+identitySQL+` FROM shelflife_poll($1, $2::text::pg_snapshot, $3, $4)`,
			int64(era), formatSnapshot(since), s.unaltered.Load().at(era, since), mostChanges).
			QueryRow(func(row pgx.Row) error {
				return row.Scan(&nonce, &server, &age, &snapshot, &pruned, &xids, &changed, &schema, &p.altered, &names, &leases, &marks, &lsn,
					&who.role, &who.searchPath, &who.formats)
			})
	})
	if err != nil {
		return p, err
	}

	p.Era, p.Schema, p.Position, p.Age = uint64(nonce), uint64(schema), uint64(lsn), time.Duration(age*float64(time.Second))
	p.Name = strings.Join(strings.Fields(server)[:2], "-") // the database and the log's table, which outlast a failover
	p.Readers = []changes.Dependency{who.reader(false), who.reader(true)}
	p.Snapshot, p.pruned, p.Since = parseSnapshot(snapshot), parseSnapshot(pruned), since.Clock()
	if len(xids) == mostChanges {
		xids, p.Since = nil, p.Snapshot.Clock()
	}
	for i, xid := range xids {
		p.Changes = append(p.Changes, changes.Change{Transaction: uint64(xid), Dependency: changes.Dependency(changed[i])})
	}
	for i, name := range names {
		p.Members = append(p.Members, changes.Member{Name: name, Lease: time.Duration(leases[i]), Mark: marks[i]})
	}
	return p, nil
}

// Postgres writes a snapshot as xmin:xmax:xip,xip. Transaction ids start at 3.
func formatSnapshot(s changes.Snapshot) string {
	next := max(s.Next, 3)
	oldest, open := next, make([]string, len(s.Open))
	for i, xid := range s.Open {
		oldest, open[i] = min(oldest, xid), strconv.FormatUint(xid, 10)
	}
	return fmt.Sprintf("%d:%d:%s", oldest, next, strings.Join(open, ","))
}

func parseSnapshot(text string) changes.Snapshot {
	var xids []uint64
	for field := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ':' || r == ',' }) {
		xid, _ := strconv.ParseUint(field, 10, 64)
		xids = append(xids, xid)
	}
	return changes.Snapshot{Next: xids[1], Open: xids[2:]}
}

const appendSQL = `INSERT INTO shelflife_log (dependencies) VALUES ($1::bigint[])`

// Append implements [changes.Log].
func (s *servers) Append(ctx context.Context, changed []changes.Dependency) error {
	return s.exec(ctx, appendSQL, signed(changed))
}

func signed(dependencies []changes.Dependency) []int64 {
	numbers := make([]int64, len(dependencies))
	for i, dependency := range dependencies {
		numbers[i] = int64(dependency)
	}
	return numbers
}

// Purge implements [changes.Log].
func (s *servers) Purge(ctx context.Context) error {
	return s.exec(ctx, `UPDATE shelflife_era SET nonce = DEFAULT, pruned = DEFAULT, next_pruned = DEFAULT, next_since = DEFAULT`)
}

// Prune implements [changes.Log]. A snapshot decides what goes, since transactions commit out of the order of their ids.
func (s *servers) Prune(ctx context.Context, keep time.Duration) error {
	err := s.exec(ctx, `
		UPDATE shelflife_era SET pruned = next_pruned, next_pruned = DEFAULT, next_since = DEFAULT
		WHERE next_since < clock_timestamp() - make_interval(secs => $1)
		   OR next_since < clock_timestamp() - make_interval(secs => $2) AND EXISTS (SELECT FROM shelflife_log OFFSET $3)`,
		keep.Seconds(), leastKept.Seconds(), mostChanges)
	// A visible row whose transaction lies in the future has come from another server, in a dump.
	for deleted := int64(mostChanges); err == nil && deleted == mostChanges; {
		err = readCommitted(ctx, s.gauge, func(batch *pgx.Batch) {
			batch.Queue(`
				DELETE FROM shelflife_log WHERE ctid = ANY (ARRAY(
					SELECT ctid FROM shelflife_log
					WHERE xid < (SELECT pg_snapshot_xmax(pruned) FROM shelflife_era) AND pg_visible_in_snapshot(xid, (SELECT pruned FROM shelflife_era))
					   OR xid >= pg_snapshot_xmax(pg_current_snapshot())
					LIMIT $1 FOR UPDATE SKIP LOCKED))`, mostChanges).
				Exec(func(tag pgconn.CommandTag) error { deleted = tag.RowsAffected(); return nil })
		})
	}
	return err
}

// LogSize returns how many bytes the log takes on disk.
func (s *servers) LogSize(ctx context.Context) (bytes int64, err error) {
	err = s.gauge.QueryRow(ctx, `SELECT pg_total_relation_size('shelflife_log')`).Scan(&bytes)
	return bytes, err
}

// Redial implements [changes.Log].
func (s *servers) Redial() {
	s.polls.Reset()
	s.gauge.Reset()
}

// Join implements [changes.Log].
func (s *servers) Join(ctx context.Context, name string, lease time.Duration) error {
	return s.exec(ctx, `INSERT INTO shelflife_members VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET mark = ''`, name, int64(lease))
}

// Mark implements [changes.Log].
func (s *servers) Mark(ctx context.Context, names []string, mark string) error {
	return s.exec(ctx, `
		UPDATE shelflife_members SET mark = $2 WHERE name IN (
			SELECT name FROM shelflife_members WHERE name = ANY ($1::text[]) AND mark = '' FOR UPDATE SKIP LOCKED)`, names, mark)
}

// Remove implements [changes.Log].
func (s *servers) Remove(ctx context.Context, name, mark string) error {
	return s.exec(ctx, `DELETE FROM shelflife_members WHERE name = $1 AND $2 IN (mark, '')`, name, mark)
}

func (s *servers) exec(ctx context.Context, sql string, args ...any) error {
	return explainLog(readCommitted(ctx, s.gauge, func(batch *pgx.Batch) { batch.Queue(sql, args...) }))
}

type batcher interface {
	SendBatch(context.Context, *pgx.Batch) pgx.BatchResults
}

// readCommitted runs statements in one round trip. Under SERIALIZABLE, which may be the default, they could abort a writer.
func readCommitted(ctx context.Context, server batcher, queue func(*pgx.Batch)) error {
	var batch pgx.Batch
	batch.Queue(beginRead)
	queue(&batch)
	batch.Queue("COMMIT")
	return server.SendBatch(ctx, &batch).Close()
}

// explainLog adds the cure to the errors that an operator must mend.
func explainLog(err error) error {
	pgErr, ok := errors.AsType[*pgconn.PgError](err)
	switch {
	case ok && (pgErr.Code == pgerrcode.UndefinedFunction || pgErr.Code == pgerrcode.UndefinedTable):
		return fmt.Errorf("the database has no log on this search path: run the SQL that pg.Watch returns, in a migration: %w", err)
	case ok && pgErr.Code == pgerrcode.InsufficientPrivilege:
		return fmt.Errorf("grant this role SELECT, INSERT, UPDATE and DELETE on the tables whose names start with shelflife_, with no row-level security: %w", err)
	default:
		return err
	}
}
