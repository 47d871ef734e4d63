// Package cache_test runs internal/cache against real Postgres and Redis. It
// lives here so that the folder people copy depends on nothing else.
//
// Tests that pause replay or disturb the whole of Redis do not call t.Parallel.
package cache_test

import (
	"context"
	"crypto/rand"
	"os"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/redis/go-redis/v9"

	"example.com/shelflife/internal/cache"
	"example.com/shelflife/internal/postgres"
	"example.com/shelflife/internal/stack"
	"example.com/shelflife/internal/stack/stacktest"
	"example.com/shelflife/internal/testkit"
	"example.com/shelflife/pg"
)

func TestMain(m *testing.M) { os.Exit(stacktest.Main(m)) }

// key is the row that most tests work on.
const key = "mug"

// forever stands for a bound that no passing test reaches.
const forever = time.Minute

// A world is one test's table and key prefix on the shared servers.
type world struct {
	*testkit.World
	db    *postgres.DB
	redis redis.UniversalClient
	loads atomic.Int64
}

// newWorld starts with key at version 1, uncached.
func newWorld(t *testing.T) *world {
	t.Helper()
	servers := stacktest.Shared(t)
	w := &world{World: &testkit.World{ // A table is quicker to make than a database.
		T: t, Stack: servers, ID: "t" + rand.Text(),
		PrimaryURL: servers.Primary.URL(stack.Database), ReplicaURL: servers.Replica.URL(stack.Database),
	}}
	w.redis = w.DialRedis()
	var err error
	w.db, err = postgres.Open(t.Context(), postgres.Options{PrimaryURL: w.PrimaryURL, ReplicaURL: w.ReplicaURL})
	w.OK(err)
	t.Cleanup(w.db.Close)
	w.Exec("CREATE TABLE " + w.ID + " (key text PRIMARY KEY, version bigint, data bytea)")
	w.commit(version(1))
	w.AwaitReplica()
	return w
}

// version is key's row at v. Its data names the version, so that bytes and version are checked together.
func version(v int64) cache.Row { return rowAt(key, v) }

func rowAt(key string, v int64) cache.Row {
	if v == cache.Absent {
		return cache.Row{Key: key, Version: v}
	}
	return cache.Row{Key: key, Version: v, Data: []byte(key + " at " + strconv.FormatInt(v, 10))}
}

func (w *world) store(ctx context.Context, row cache.Row) error {
	if !row.Found() {
		_, err := w.db.Primary.Exec(ctx, "DELETE FROM "+w.ID+" WHERE key = $1", row.Key)
		return err
	}
	_, err := w.db.Primary.Exec(ctx, "INSERT INTO "+w.ID+" VALUES ($1, $2, $3) ON CONFLICT (key) DO UPDATE SET version = $2, data = $3",
		row.Key, row.Version, row.Data)
	return err
}

// commit changes the database alone, like a writer that has yet to invalidate.
func (w *world) commit(row cache.Row) {
	w.Helper()
	w.OK(w.store(w.Context(), row))
}

func (w *world) load(ctx context.Context, keys []string) (rows []cache.Row, err error) {
	w.loads.Add(1)
	source, err := w.db.Fresh(ctx, func(ctx context.Context, q pg.Querier) error {
		found, _ := q.Query(ctx, "SELECT key, version, data, '' FROM "+w.ID+" WHERE key = ANY ($1)", keys)
		rows, err = pgx.CollectRows(found, pgx.RowToStructByPos[cache.Row])
		return err
	})
	for i := range rows {
		rows[i].Source = string(source)
	}
	return rows, err
}

func (w *world) entry(key string) string { return w.ID + ":{" + key + "}" }

func (w *world) evict() {
	w.Helper()
	w.OK(w.redis.Del(w.Context(), w.entry(key)).Err())
}

func (w *world) ttl(key string) time.Duration {
	w.Helper()
	ttl, err := w.redis.PTTL(w.Context(), w.entry(key)).Result()
	w.OK(err)
	return ttl
}

func (w *world) exists(name string) bool {
	w.Helper()
	n, err := w.redis.Exists(w.Context(), name).Result()
	w.OK(err)
	return n == 1
}

func (w *world) eachMaster(do func(master redis.Cmdable) error) {
	w.Helper()
	w.OK(cache.EachMaster(context.WithoutCancel(w.Context()), w.redis, do))
}

// want fails the test unless got is that row. The mutation tests look for this message.
func (w *world) want(got cache.Result, row cache.Row) {
	w.Helper()
	if got.Version != row.Version || string(got.Data) != string(row.Data) {
		w.Fatalf("wrong read: got version %d (%q, tier %s), want version %d", got.Version, got.Data, got.Tier, row.Version)
	}
}

func (w *world) wantLoads(n int64) {
	w.Helper()
	if got := w.loads.Load(); got != n {
		w.Fatalf("the database was read %d times, want %d", got, n)
	}
}

// setRedis changes a setting of every master until the test ends.
func (w *world) setRedis(name, value, usual string) {
	set := func(value string) {
		w.eachMaster(func(master redis.Cmdable) error { return master.ConfigSet(context.Background(), name, value).Err() })
	}
	set(value)
	w.Cleanup(func() { set(usual) })
}
