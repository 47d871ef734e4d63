// Package library_test uses the library as its users do, on real servers and through the public API.
package library_test

import (
	"context"
	"log/slog"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/redis/go-redis/v9"

	"example.com/shelflife"
	"example.com/shelflife/internal/stack/stacktest"
	"example.com/shelflife/internal/testkit"
	"example.com/shelflife/pg"
)

func TestMain(m *testing.M) { os.Exit(stacktest.Main(m)) }

// A shop is a database with watched books and authors, and unwatched notes.
type shop struct {
	*testkit.World
	pool  *pgxpool.Pool
	db    *pg.DB
	redis redis.UniversalClient

	mu     sync.Mutex
	errors []string
}

func newShop(t *testing.T) *shop {
	t.Parallel()
	return furnish(testkit.New(t))
}

func furnish(w *testkit.World) *shop {
	s := &shop{World: w}
	s.Exec(`CREATE TABLE authors (id int PRIMARY KEY, name text);
		CREATE TABLE books (id int PRIMARY KEY, author int, title text, stock int DEFAULT 0, published date);
		CREATE INDEX ON books (author); CREATE INDEX ON books (published);
		CREATE TABLE notes (id int PRIMARY KEY, body text);
		INSERT INTO authors VALUES (1, 'Austen'), (2, 'Bronte');
		INSERT INTO books (id, author, title) VALUES (1, 1, 'Emma'), (2, 2, 'Villette');
		INSERT INTO notes VALUES (1, 'first');` + pg.Watch("authors", "books") +
		`SELECT shelflife_begin_era(0); UPDATE shelflife_era SET began_at = began_at - interval '1 hour'`) // A young era slows each Sync.
	s.pool, s.redis = s.openPool(s.PrimaryURL), s.DialRedis()
	s.db = s.openDB(s.pool, pg.Options{})
	return s
}

func (s *shop) openPool(url string) *pgxpool.Pool {
	pool, err := pgxpool.New(s.Context(), url)
	s.OK(err)
	s.Cleanup(pool.Close)
	return pool
}

func (s *shop) openDB(pool *pgxpool.Pool, opts pg.Options) *pg.DB {
	db, err := pg.New(s.Context(), pool, opts)
	s.OK(err)
	s.Cleanup(db.Close)
	return db
}

// hub is one more instance, with limits that no passing test reaches.
func (s *shop) hub(changes ...func(*shelflife.Options)) *shelflife.Hub {
	opts := shelflife.Options{
		Prefix: s.ID, Log: s.db, RedisTimeout: time.Minute, LoadTimeout: time.Minute, RebuildWait: time.Minute, ShortTTL: time.Minute,
		Logger: slog.New(slog.NewTextHandler(logWriter{s}, &slog.HandlerOptions{Level: slog.LevelError})),
	}
	for _, change := range changes {
		change(&opts)
	}
	hub, err := shelflife.New(s.redis, opts)
	s.OK(err)
	s.Cleanup(hub.Close)
	return hub
}

type logWriter struct{ *shop }

func (w logWriter) Write(line []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.errors = append(w.errors, string(line))
	return len(line), nil
}

// wantLogged checks that just one error was logged about a cache. Close its hub first if stores may be running.
func (s *shop) wantLogged(cache, part string) {
	s.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	var lines []string
	for _, line := range s.errors {
		if strings.Contains(line, "cache="+cache+" ") {
			lines = append(lines, line)
		}
	}
	if len(lines) != 1 || !strings.Contains(lines[0], part) {
		s.Errorf("the errors about %s are %q, want one with %q", cache, lines, part)
	}
}

// write commits a statement, and acknowledges it.
func (s *shop) write(hub *shelflife.Hub, sql string) {
	s.Helper()
	_, err := s.pool.Exec(s.Context(), sql)
	s.OK(err)
	s.OK(hub.Sync(s.Context()))
}

func (s *shop) wantError(err error, part string) {
	s.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		s.Errorf("got %v, want an error with %q", err, part)
	}
}

const titleSQL = `SELECT title FROM books WHERE id = $1`

// text makes a loader of a query that gives one text for a key.
func text[K comparable](db *pg.DB, sql string) shelflife.Loader[K, string] {
	return pg.One(db, func(ctx context.Context, q pg.Querier, key K) (value string, err error) {
		err = q.QueryRow(ctx, sql, key).Scan(&value)
		return value, err
	})
}

// each makes a loader that is not pg's.
func each[K comparable, V any](load func(context.Context, K) (V, error)) shelflife.Loader[K, V] {
	return func(ctx context.Context, keys []K) (values map[K]V, err error) {
		values = map[K]V{}
		for _, key := range keys {
			if values[key], err = load(ctx, key); err != nil {
				return nil, err
			}
		}
		return values, nil
	}
}

func constant[K comparable, V any](value V) shelflife.Loader[K, V] {
	return each(func(context.Context, K) (V, error) { return value, nil })
}

// unseen makes a loader that runs a query where the cache cannot see it.
func unseen(pool *pgxpool.Pool, sql string) shelflife.Loader[int, string] {
	return each(func(ctx context.Context, key int) (value string, err error) {
		err = pool.QueryRow(ctx, sql, key).Scan(&value)
		return value, err
	})
}

func read[K comparable, V any](s *shop, c *shelflife.Cache[K, V], key K) shelflife.Item[V] {
	s.Helper()
	item, err := c.Read(s.Context(), key)
	s.OK(err)
	return item
}

func want[K, V comparable](s *shop, c *shelflife.Cache[K, V], key K, value V) {
	s.Helper()
	if item := read(s, c, key); !item.Found || item.Value != value {
		s.Fatalf("%v is %+v, want %v", c.Key(key), item, value)
	}
}

func wantTier[K comparable, V any](s *shop, c *shelflife.Cache[K, V], key K, tier shelflife.Tier) V {
	s.Helper()
	item := read(s, c, key)
	if item.Tier != tier {
		s.Fatalf("%v was answered by the tier %s, want %s", c.Key(key), item.Tier, tier)
	}
	return item.Value
}

// warm reads until memory answers. A statement's first analysis may outdate its first entry.
func warm[K comparable, V any](s *shop, hub *shelflife.Hub, c *shelflife.Cache[K, V], keys ...K) {
	s.Helper()
	for _, key := range keys {
		stacktest.Eventually(s.T, "a hit in memory", func() bool {
			s.OK(hub.Sync(s.Context()))
			return read(s, c, key).Tier == shelflife.Near
		})
	}
}

func reportOf(hub *shelflife.Hub, cache string) (report shelflife.CacheReport) {
	for _, c := range hub.Report().Caches {
		if c.Name == cache {
			report = c
		}
	}
	return report
}
