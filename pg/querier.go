package pg

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"example.com/shelflife/internal/cache"
)

// A session is one run of a loader's function on one server.
type session struct {
	db     *DB
	source Source
	scope  cache.Scope // without a Load if no cache is loading
	needed position

	mu       sync.Mutex
	replayed uint64   // the least that the replica had replayed before any statement
	err      error    // why this server will not do
	releases []func() // of the connections that statements hold
}

// querier is what a loader runs its statements on. It reports each to the cache, and borrows a
// connection only for its duration, so that a loader which reads another cache holds none meanwhile.
type querier struct {
	*session
	scope cache.Scope
}

// Exec is like pgx's.
func (q querier) Exec(ctx context.Context, sql string, args ...any) (pgconn.CommandTag, error) {
	batch := batchOf(sql, args)
	p, release, err := q.open(ctx, batch)
	if err != nil {
		return pgconn.CommandTag{}, err
	}
	tag, err := p.Exec(ctx, batch.QueuedQueries[0].SQL, args...)
	return tag, release(err)
}

// Query is like pgx's.
func (q querier) Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error) {
	batch := batchOf(sql, args)
	p, release, err := q.open(ctx, batch)
	if err != nil {
		return failedBatch{err}.Query()
	}
	rows, err := p.Query(ctx, batch.QueuedQueries[0].SQL, args...)
	if err != nil {
		rows.Close()
		return rows, release(err)
	}
	return &batchRows{Rows: rows, close: func() error { return release(rows.Err()) }}, nil
}

// QueryRow is like pgx's.
func (q querier) QueryRow(ctx context.Context, sql string, args ...any) pgx.Row {
	rows, _ := q.Query(ctx, sql, args...) // Scan reports the error.
	return firstRow{rows}
}

// SendBatch is like pgx's.
func (q querier) SendBatch(ctx context.Context, batch *pgx.Batch) pgx.BatchResults {
	batch = &pgx.Batch{QueuedQueries: slices.Clone(batch.QueuedQueries)}
	p, release, err := q.open(ctx, batch)
	if err != nil {
		return failedBatch{err}
	}
	return releasingBatch{p.SendBatch(ctx, batch), release}
}

// CopyFrom is there for sqlc's sake.
func (querier) CopyFrom(context.Context, pgx.Identifier, []string, pgx.CopyFromSource) (int64, error) {
	return 0, errors.New("pg: a loader cannot write")
}

type releasingBatch struct {
	pgx.BatchResults
	release func(error) error
}

func (b releasingBatch) Close() error { return b.release(b.BatchResults.Close()) }

// open reports the statements, and returns a connection on which a check of the server travels ahead
// of them. Through a pooler, each transaction may reach another server. release passes on their error.
func (q querier) open(ctx context.Context, batch *pgx.Batch) (_ *pipeline, release func(error) error, err error) {
	passOn := func(err error) error {
		if err != nil && !errors.Is(err, pgx.ErrNoRows) && q.scope.Load != nil && q.unfit() == nil {
			q.scope.Missed() // The loader may swallow it.
		}
		return err
	}
	analyses, err := q.report(ctx, batch)
	if err != nil {
		return nil, nil, passOn(err)
	}
	conn, leave, err := q.acquire(ctx)
	if err != nil {
		return nil, nil, passOn(q.blame(err))
	}

	p := &pipeline{conn: conn.Conn()}
	p.begin = func() {
		p.queued.Queue(beginRead)
		if q.source != Primary && q.db.replica.serializable.Load() {
			_ = p.flush(ctx) // Else not even a statement's preparation is allowed. p keeps the error.
		}
		q.queueCheck(&p.queued, analyses)
	}
	free := sync.OnceFunc(func() {
		if !p.conn.PgConn().IsBusy() { // The pool closes a connection whose rows were left open.
			p.rollBack(ctx)
		}
		conn.Release()
		leave()
	})
	q.mu.Lock()
	defer q.mu.Unlock()
	q.releases = append(q.releases, free)
	return p, func(err error) error {
		free()
		return passOn(q.blame(cmp.Or(p.err, err)))
	}, nil
}

func (s *session) acquire(ctx context.Context) (_ *pgxpool.Conn, leave func(), err error) {
	share, pool := s.db.onPrimary, s.db.primary
	if s.source != Primary {
		share, pool = s.db.onReplica, s.db.replica.pool
	}
	if leave, err = share.enter(ctx); err != nil {
		return nil, nil, err
	}
	conn, err := pool.Acquire(ctx)
	if err != nil {
		leave()
	}
	return conn, leave, err
}

// report tells the cache what each statement depends on, and replaces it in the batch by a marked copy.
func (q querier) report(ctx context.Context, batch *pgx.Batch) (analyses []*analysis, err error) {
	if q.scope.Load == nil || q.scope.Server == cache.Unverified {
		return nil, nil
	}
	for i, queued := range batch.QueuedQueries {
		sql, args, err := asSent(ctx, queued.SQL, queued.Arguments)
		if err != nil {
			return nil, err
		}
		a, err := q.db.analyse(ctx, q.scope.Began, sql)
		if err != nil {
			return nil, fmt.Errorf("pg: find what a statement depends on: %w", err)
		}
		// If the schema has moved on since the last poll, the replica may not have the one that was analysed.
		if q.source == Replica && (a.schema != q.scope.Began.Schema || a.Uncached != "") {
			return nil, q.blame(errUsePrimary)
		}
		q.scope.Ran(a.with(sql, args))
		batch.QueuedQueries[i] = &pgx.QueuedQuery{SQL: a.mark(queued.SQL), Arguments: queued.Arguments, Fn: queued.Fn}
		analyses = append(analyses, a)
	}
	return analyses, nil
}

// asSent leaves out pgx's options, and applies a rewriter such as pgx.NamedArgs.
func asSent(ctx context.Context, sql string, args []any) (string, []any, error) {
	var rewriter pgx.QueryRewriter
	for ; len(args) > 0; args = args[1:] {
		switch option := args[0].(type) {
		case pgx.QueryExecMode, pgx.QueryResultFormats, pgx.QueryResultFormatsByOID:
			continue
		case pgx.QueryRewriter:
			rewriter = option
			continue
		}
		break
	}
	if rewriter != nil {
		return rewriter.RewriteQuery(ctx, nil, sql, args)
	}
	return sql, args, nil
}

// queueCheck adds the statement that shows which server this is. It is a statement of its
// own, under READ COMMITTED, because a snapshot is taken before the position is evaluated.
func (q querier) queueCheck(batch *pgx.Batch, analyses []*analysis) {
	var who identity
	differs := func(a *analysis) bool { return who.reader(a.RoleBound) != a.loadedBy }
	switch q.source {
	case Replica:
		batch.Queue(replayedSQL + `, ` + identitySQL).QueryRow(func(row pgx.Row) error {
			var at position
			if err := row.Scan(&at.System, &at.Timeline, &at.LSN, &who.role, &who.searchPath, &who.formats); err != nil {
				return err
			}
			if slices.ContainsFunc(analyses, differs) {
				return ReplicaFailed
			}
			q.mu.Lock()
			defer q.mu.Unlock()
			q.replayed = min(cmp.Or(q.replayed, uint64(at.LSN)), uint64(at.LSN))
			return at.shortOf(q.needed)
		})
	case Primary:
		batch.Queue(`SELECT shelflife_current_era(), ` + identitySQL).QueryRow(func(row pgx.Row) error {
			var era int64
			if err := row.Scan(&era, &who.role, &who.searchPath, &who.formats); err != nil || q.scope.Load == nil {
				return explainLog(err)
			}
			// The value is still right for the reads that wait for it, but its version or its analysis does not fit.
			if uint64(era) != q.scope.Began.Era {
				q.scope.Missed()
			}
			for _, a := range analyses {
				if differs(a) {
					a.refuted.Store(true)
					q.scope.Missed()
				}
			}
			return nil
		})
	default:
	}
}

// blame notes an error after which the load must start over on the primary, and returns it.
func (s *session) blame(err error) error {
	if s.source == Replica && err != nil && !errors.Is(err, ErrBusy) && (errors.As(err, new(Reason)) || errors.Is(err, errUsePrimary) || replicaAtFault(err)) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.err = cmp.Or(s.err, err)
	}
	return err
}

func (s *session) unfit() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.err
}

// close takes back the connections of rows that the loader has left open.
func (s *session) close() {
	s.mu.Lock()
	releases := s.releases
	s.mu.Unlock()
	for _, release := range releases {
		release()
	}
}
