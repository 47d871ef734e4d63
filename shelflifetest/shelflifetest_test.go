package shelflifetest_test

import (
	"context"
	"os"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"

	"example.com/shelflife"
	"example.com/shelflife/internal/stack/stacktest"
	"example.com/shelflife/internal/testkit"
	"example.com/shelflife/pg"
	"example.com/shelflife/shelflifetest"
)

func TestMain(m *testing.M) { os.Exit(stacktest.Main(m)) }

func TestCheckPassesASoundServiceAndNamesEachMistake(t *testing.T) {
	w := testkit.New(t)
	w.Exec(`CREATE TABLE counter AS SELECT 0 AS n`)
	pool := func(url string) *pgxpool.Pool {
		pool, err := pgxpool.New(t.Context(), url)
		w.OK(err)
		t.Cleanup(pool.Close)
		return pool
	}
	primary, replica := pool(w.PrimaryURL), pool(w.ReplicaURL)
	db, err := pg.New(t.Context(), primary, pg.Options{Replica: replica})
	w.OK(err)
	defer db.Close()

	query := func(ctx context.Context, q pg.Querier, _ []int) (map[int]int, error) {
		var n int
		err := q.QueryRow(ctx, `SELECT n FROM counter`).Scan(&n)
		return map[int]int{1: n}, err
	}
	const update = `UPDATE counter SET n = $1`
	type write = func(ctx context.Context, hub *shelflife.Hub, key shelflife.Key, n int) error
	sound := func(ctx context.Context, hub *shelflife.Hub, key shelflife.Key, n int) error {
		_, err := pg.Write(ctx, hub, primary, func(tx pg.Tx) error {
			tx.Touch(key)
			tx.Queue(update, n)
			return nil
		})
		return err
	}

	for name, c := range map[string]struct {
		load  shelflife.Loader[int, int]
		write write
		want  string
	}{
		"sound": {pg.Loader(db, query), sound, ""},
		"a lagging replica": {
			func(ctx context.Context, keys []int) (map[int]int, error) { return query(ctx, replica, keys) },
			sound, "the loader is behind the write",
		},
		"a forgotten key": {pg.Loader(db, query), func(ctx context.Context, hub *shelflife.Hub, _ shelflife.Key, n int) error {
			return sound(ctx, hub, hub.Keyspace("counter").(*shelflife.Cache[int, int]).Key(2), n)
		}, "does not touch this key"},
		"a commit after the invalidation": {pg.Loader(db, query), func(ctx context.Context, hub *shelflife.Hub, key shelflife.Key, n int) error {
			return pg.Transact(ctx, primary, func(tx *pg.Transaction) error {
				tx.Queue(update, n)
				return hub.Invalidate(ctx, key)
			})
		}, "told before the commit"},
	} {
		t.Run(name, func(t *testing.T) {
			w.AwaitReplica()
			err := shelflifetest.Check(t.Context(), shelflifetest.Subject[int, int]{
				Redis: w.DialRedis(), Key: 1, Load: c.load,
				Open: func(hub *shelflife.Hub, load shelflife.Loader[int, int]) (*shelflife.Cache[int, int], shelflifetest.Write) {
					counter := shelflife.Define(hub, "counter", load)
					return counter, func(ctx context.Context, n int) error { return c.write(ctx, hub, counter.Key(1), n) }
				},
				Shows: func(value, n int) bool { return value == n },
				PauseReplica: func(ctx context.Context) (func(), error) {
					return func() { w.OK(w.Replica.ResumeReplay(ctx)) }, w.Replica.PauseReplay(ctx)
				},
			})
			if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v, want %q", err, c.want)
			}
		})
	}
}
