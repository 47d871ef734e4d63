// Package statement finds what the result of an SQL statement depends on, without running it.
//
// Three sources complete each other. The locks that planning takes list every relation, through
// views and policies. The generic plan shows the conditions on each scan. The text of the statement,
// and of the views, policies and functions that it reaches, names what a plan inlines or leaves out.
// Whatever is not understood makes a table coarse or the statement uncached.
package statement

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"example.com/shelflife/changes"
)

// An Analysis holds for one role and search path, until one of its Objects is altered.
type Analysis struct {
	// Tables are the watched tables that the statement reads, by name.
	Tables  []Table
	Objects []Object
	// Volatile says why the result can change without a commit, or reads out of sight. A Spec may accept that.
	Volatile string
	// Uncached says why nothing may be cached whatever the Spec, and gives the cure if there is one.
	Uncached string
	// Unwatched lists the tables that pg.Watch has not been given, or whose trigger is off, as schema.table.
	Unwatched []string
	// Roots gives, for each of Unwatched, the name under which Tables lists it once it is watched: its own, or an ancestor's.
	Roots map[string]string
	// RoleBound is set if row-level security is involved.
	RoleBound bool

	timeParams []int // the arguments that Postgres reads as dates or times
}

// An Object is a relation, a function, a type or a role whose alteration changes the result or the analysis.
// Without an OID, it is whatever has this Name in this Schema, now or later.
type Object struct {
	OID          uint32
	Schema, Name string
	// Whole is the table's, for a watched table or its child.
	Whole changes.Dependency
}

// A refusalError is the reason why a statement is not understood.
type refusalError string

func (r refusalError) Error() string { return string(r) }

// Analyse needs an idle connection to the primary, and leaves nothing in its session.
// It fails only if the server did. A statement that is not understood has Uncached set.
func Analyse(ctx context.Context, conn *pgx.Conn, sql string) (*Analysis, error) {
	s := &session{conn: conn}
	defer s.end(ctx)
	a, err := analyse(ctx, s, sql)
	if why, ok := errors.AsType[refusalError](err); ok {
		return &Analysis{Uncached: string(why)}, nil
	}
	if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok && !serverFailed(pgErr) {
		return &Analysis{Uncached: "Postgres cannot plan it: " + pgErr.Message}, nil
	}
	if err != nil {
		return nil, fmt.Errorf("analyse a statement: %w", err)
	}
	return a, nil
}

func analyse(ctx context.Context, s *session, sql string) (*Analysis, error) {
	p, err := s.plan(ctx, sql)
	if err != nil {
		return nil, err
	}
	relations, err := s.relations(ctx, p.locked)
	if err != nil {
		return nil, err
	}
	watched, err := s.watched(ctx, relations)
	if err != nil {
		return nil, err
	}
	r, err := s.reach(ctx, sql, relations, p.types)
	if err != nil {
		return nil, err
	}

	a := &Analysis{Volatile: r.volatile, timeParams: r.timeParams(p.params)}
	scans, err := p.scansByRoot(relations)
	if err != nil {
		return nil, err
	}
	if p.custom {
		a.volatile("an extension runs a part of its plan")
	}
	for _, w := range watched {
		a.Tables = append(a.Tables, w.table(scans[w.OID], p.params, r))
		a.checkTriggers(w)
	}
	for _, rel := range relations {
		a.checkRelation(rel)
	}
	for _, o := range r.objects {
		a.addObject(o, 0)
	}
	a.reportUnwatched()
	return a, a.addSurroundings(ctx, s, r, p.locked)
}

// serverFailed tells a lost connection, a lack of resources, a timeout or a deadlock from a fault of the statement.
func serverFailed(err *pgconn.PgError) bool {
	return err.Code == "55P03" || slices.Contains([]string{"08", "25", "40", "53", "57", "58", "XX"}, err.Code[:min(2, len(err.Code))])
}

// VolatileWith is Volatile for one call, in which an argument such as "today" may stand for a time.
func (a *Analysis) VolatileWith(args []any) string {
	for _, i := range a.timeParams {
		if a.Volatile == "" && i < len(args) && namesClock(args[i]) {
			return fmt.Sprintf("its argument $%d names the present time", i+1)
		}
	}
	return a.Volatile
}

func (a *Analysis) volatile(why string) {
	if a.Volatile == "" {
		a.Volatile = why
	}
}

func (a *Analysis) uncached(why string) {
	if a.Uncached == "" {
		a.Uncached = why
	}
}

func (a *Analysis) addObject(oid uint32, whole changes.Dependency) {
	if slices.ContainsFunc(a.Objects, func(o Object) bool { return o.OID == oid }) {
		return
	}
	if whole == 0 {
		whole = changes.Table(fmt.Sprintf("object %d", oid)) // A name would not outlast a rename.
	}
	a.Objects = append(a.Objects, Object{OID: oid, Whole: whole})
}

// A session does all in one transaction, so that PgBouncer keeps it on one server connection.
type session struct {
	conn     *pgx.Conn
	begun    bool
	prepared string
}

// end also drops the prepared statement, which a rollback would leave.
func (s *session) end(ctx context.Context) {
	if !s.begun {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	sql := "ROLLBACK"
	if s.prepared != "" {
		sql = "ROLLBACK TO analysis; DEALLOCATE " + s.prepared + "; ROLLBACK"
	}
	if err := s.conn.PgConn().Exec(ctx, sql).Close(); err != nil {
		_ = s.conn.Close(ctx)
	}
}

// query prepares nothing that would outlast the transaction.
func query[T any](ctx context.Context, s *session, sql string, args ...any) ([]T, error) {
	rows, _ := s.conn.Query(ctx, sql, append([]any{pgx.QueryExecModeDescribeExec}, args...)...) // CollectRows returns the error.
	return pgx.CollectRows(rows, pgx.RowToStructByPos[T])
}
