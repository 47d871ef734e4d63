package pg

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"golang.org/x/sync/singleflight"

	"example.com/shelflife/changes"
	"example.com/shelflife/internal/cache"
	"example.com/shelflife/internal/statement"
)

const (
	// mostAnalyses bounds memory, as SQL may be built at run time.
	mostAnalyses = 4096
	// retryUncached is when a statement that is not cached gets another look. Its cause may be something that no poll fingerprints.
	retryUncached = 10 * time.Second
	// analysisTries allows for other statements, whose first analysis also changes the schema's fingerprint.
	analysisTries = 8

	identitySQL = `current_user::text, current_schemas(false)::text,
		concat_ws(' ', current_setting('TimeZone'), current_setting('DateStyle'), current_setting('IntervalStyle'), current_setting('default_text_search_config'))`
)

// identity is what gives a statement's names, policies and dates their meaning.
type identity struct{ role, searchPath, formats string }

// reader keeps an entry from the instances that could get another result. Roles matter only under row-level security.
func (who identity) reader(roleBound bool) changes.Dependency {
	if !roleBound {
		who.role = ""
	}
	return changes.Reader.Of(who.role, who.searchPath, who.formats)
}

// An analysis holds for one era and one schema.
type analysis struct {
	*statement.Analysis
	identity
	loadedBy changes.Dependency
	schema   uint64
	// clock is that of the view for which it was made, whose schema may be an earlier one.
	clock  uint64
	madeAt time.Time
	// refuted says that a connection has shown another identity.
	refuted atomic.Bool
}

func (a *analysis) serves(view cache.View) bool {
	return a != nil && !a.refuted.Load() && (a.schema == view.Schema || view.Clock() <= a.clock) &&
		(a.Uncached == "" || time.Since(a.madeAt) < retryUncached)
}

// mark names the schema in the statement's text, so that each connection prepares it anew after a change.
// Postgres itself would keep a prepared statement on a table whose name another has taken, or under a role's former rights.
func (a *analysis) mark(sql string) string {
	if a.Uncached != "" {
		return sql // It may be the name of a prepared statement.
	}
	return fmt.Sprintf("%s\n/* schema %x */", sql, a.schema)
}

// analyses remembers each statement's analysis.
type analyses struct {
	making singleflight.Group
	mu     sync.RWMutex
	made   map[analysisKey]*analysis
}

type analysisKey struct {
	era, schema uint64
	sql         string
}

func (db *DB) analyse(ctx context.Context, view cache.View, sql string) (*analysis, error) {
	all, key := &db.analyses, analysisKey{view.Era, view.Schema, sql}
	all.mu.RLock()
	a := all.made[key]
	all.mu.RUnlock()
	if a.serves(view) {
		return a, nil
	}

	making := all.making.DoChan(fmt.Sprint(key), func() (any, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), defaultTimeout)
		defer cancel()
		var a *analysis
		err := db.onPrimary.AcquireFunc(ctx, func(conn *pgxpool.Conn) (err error) {
			a, err = analyseAndTrack(ctx, conn.Conn(), view, sql)
			return err
		})
		if err != nil {
			return nil, err
		}
		if db.era.Load() == nil {
			a.Uncached = "the loader's pg.DB is not the hub's Options.Log"
		}
		all.mu.Lock()
		defer all.mu.Unlock()
		if all.made == nil || len(all.made) >= mostAnalyses {
			all.made = map[analysisKey]*analysis{}
		}
		all.made[key], all.made[analysisKey{view.Era, a.schema, sql}] = a, a
		return a, nil
	})
	select {
	case result := <-making:
		a, _ := result.Val.(*analysis)
		return a, result.Err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// analyseAndTrack has polls fingerprint what the statement rests on. An object could be altered between
// its analysis and its first fingerprint, so it repeats both until the schema is the same before and after.
func analyseAndTrack(ctx context.Context, conn *pgx.Conn, view cache.View, sql string) (a *analysis, err error) {
	a = &analysis{schema: view.Schema, clock: view.Clock(), madeAt: time.Now()}
	for range analysisTries {
		if a.Analysis, err = statement.Analyse(ctx, conn, sql); err != nil {
			return nil, err
		}
		before := a.schema
		if err := a.track(ctx, conn); err != nil || a.schema == before {
			return a, err
		}
	}
	a.Uncached = "the schema kept changing while the statement was analysed"
	return a, nil
}

// track also notes the schema and the identity as they are now.
func (a *analysis) track(ctx context.Context, conn *pgx.Conn) error {
	var oids, wholes []int64
	var schemas, names []string
	for _, o := range a.Objects {
		oids, wholes = append(oids, int64(o.OID)), append(wholes, int64(o.Whole))
		schemas, names = append(schemas, o.Schema), append(names, o.Name)
	}
	var schema int64
	err := readCommitted(ctx, conn, func(batch *pgx.Batch) {
		batch.Queue(`SELECT shelflife_track($1::bigint[]::oid[], $2::bigint[], $3::text[]::name[], $4::text[]::name[]), `+identitySQL, oids, wholes, schemas, names).
			QueryRow(func(row pgx.Row) error { return row.Scan(&schema, &a.role, &a.searchPath, &a.formats) })
	})
	a.schema, a.loadedBy = uint64(schema), a.reader(a.RoleBound)
	return explainLog(err)
}

// with returns what the statement depends on when it runs with these arguments.
func (a *analysis) with(sql string, args []any) cache.Statement {
	s := cache.Statement{SQL: sql, Volatile: a.VolatileWith(args), Uncached: a.Uncached, Unwatched: a.Roots}
	s.Objects = append(make([]changes.Dependency, 0, 1+len(a.Objects)), a.loadedBy)
	for _, object := range a.Objects {
		s.Objects = append(s.Objects, object.Whole)
	}
	for _, t := range a.Tables {
		table := cache.Table{Name: t.Name, Whole: t.Whole, Feeds: t.Feeds, Columns: t.Columns, Coarse: t.Coarse}
		for _, rows := range t.Rows(args) {
			if table.Rows = append(table.Rows, cache.Rows(rows)); rows.Column == "" && t.Coarse == "" {
				table.Coarse = "an argument's type is not understood"
			}
		}
		s.Tables = append(s.Tables, table)
	}
	return s
}
