package pg

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"golang.org/x/sync/singleflight"

	"example.com/shelflife/internal/cache"
	"example.com/shelflife/internal/statement"
)

const (
	// mostAnalyses bounds memory, as SQL may be built at run time.
	mostAnalyses = 4096
	// retryUncached is when a statement that is not cached gets another look. Its cause may be something that no poll fingerprints.
	retryUncached = 10 * time.Second

	identitySQL = `current_user::text, current_schemas(false)::text`
)

// identity is what gives a statement's names and policies their meaning.
type identity struct{ role, searchPath string }

// An analysis holds for the era and the schema of one view of the log.
type analysis struct {
	*statement.Analysis
	identity
	madeAt time.Time
	// primaryOnly says that the schema has moved on since that view. A replica may not have the one that was analysed.
	primaryOnly bool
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
	if a != nil && (a.Uncached == "" || time.Since(a.madeAt) < retryUncached) {
		return a, nil
	}

	making := all.making.DoChan(fmt.Sprint(key), func() (any, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), defaultTimeout)
		defer cancel()
		var a *analysis
		err := db.onPrimary.AcquireFunc(ctx, func(conn *pgxpool.Conn) (err error) {
			a, err = analyseAndTrack(ctx, conn.Conn(), key)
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
		if all.made == nil || len(all.made) == mostAnalyses {
			all.made = map[analysisKey]*analysis{}
		}
		all.made[key] = a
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
func analyseAndTrack(ctx context.Context, conn *pgx.Conn, key analysisKey) (*analysis, error) {
	a, before := &analysis{madeAt: time.Now()}, key.schema
	for range 4 {
		var err error
		if a.Analysis, err = statement.Analyse(ctx, conn, key.sql); err != nil {
			return nil, err
		}
		objects, wholes := make([]int64, len(a.Objects)), make([]int64, len(a.Objects))
		for i, object := range a.Objects {
			objects[i], wholes[i] = int64(object.OID), int64(object.Whole)
		}
		var after int64
		err = readCommitted(ctx, conn, func(batch *pgx.Batch) {
			batch.Queue(`SELECT shelflife_track($1::bigint[]::oid[], $2::bigint[]), `+identitySQL, objects, wholes).
				QueryRow(func(row pgx.Row) error { return row.Scan(&after, &a.role, &a.searchPath) })
		})
		if err != nil || uint64(after) == before {
			return a, explainLog(err)
		}
		a.primaryOnly, before = true, uint64(after)
	}
	a.Uncached = "the schema kept changing while the statement was analysed"
	return a, nil
}

// with returns what the statement depends on when it runs with these arguments.
func (a *analysis) with(sql string, args []any) cache.Statement {
	s := cache.Statement{SQL: sql, Volatile: a.VolatileWith(args), Uncached: a.Uncached, Unwatched: a.Unwatched}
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
