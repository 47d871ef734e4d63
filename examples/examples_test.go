// Package examples_test runs the examples on two instances.
package examples_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"example.com/shelflife"
	"example.com/shelflife/examples/categories"
	"example.com/shelflife/examples/users"
	"example.com/shelflife/internal/stack/stacktest"
	"example.com/shelflife/internal/testkit"
	"example.com/shelflife/pg"
)

func TestMain(m *testing.M) { os.Exit(stacktest.Main(m)) }

func world(t *testing.T, schemaFile string) *testkit.World {
	w := testkit.New(t)
	schema, err := os.ReadFile(schemaFile)
	w.OK(err)
	w.Exec(string(schema))
	w.AwaitReplica()
	return w
}

// instance opens an example on connections of its own.
func instance[S any](w *testkit.World, open func(context.Context, *shelflife.Hub, *pgxpool.Pool, *pg.DB) (S, error)) (S, *shelflife.Hub) {
	pool := func(url string) *pgxpool.Pool {
		pool, err := pgxpool.New(w.Context(), url)
		w.OK(err)
		w.Cleanup(pool.Close)
		return pool
	}
	primary := pool(w.PrimaryURL)
	db, err := pg.New(w.Context(), primary, pg.Options{Replica: pool(w.ReplicaURL)})
	w.OK(err)
	w.Cleanup(db.Close)
	hub, err := shelflife.New(w.DialRedis(), shelflife.Options{
		Prefix: w.ID, RedisTimeout: time.Minute, ShortTTL: time.Minute, Logger: slog.New(slog.NewTextHandler(w.Output(), nil)),
	})
	w.OK(err)
	w.Cleanup(hub.Close)
	service, err := open(w.Context(), hub, primary, db)
	w.OK(err)
	return service, hub
}

func TestProfileStaysRight(t *testing.T) {
	w := world(t, "users/schema.sql")
	a, _ := instance(w, users.Open)
	b, hub := instance(w, users.Open)
	profiles := hub.Keyspace("profile").(*shelflife.Cache[int64, users.Profile])
	keepNear := func() {
		stacktest.Eventually(t, "a copy in memory", func() bool {
			item, err := profiles.Read(t.Context(), 1)
			w.OK(err)
			return item.Tier == shelflife.Near
		})
	}
	read := func() string {
		profile, err := b.Profile(t.Context(), 1)
		if errors.Is(err, shelflife.ErrNotFound) {
			return "nobody"
		}
		w.OK(err)
		return fmt.Sprint(profile)
	}

	w.PauseReplay()
	for orders := 1; orders <= 3; orders++ {
		keepNear()
		_, err := a.PlaceOrder(t.Context(), 1)
		w.OK(err)
		if got, want := read(), fmt.Sprintf("{1 Lan %d []}", orders); got != want {
			t.Fatalf("after an order on the other instance: got %s, want %s", got, want)
		}
	}

	for _, step := range []struct{ sql, want string }{
		{`UPDATE users SET name = 'Mai'`, "{1 Mai 3 []}"},
		{`INSERT INTO addresses VALUES (1, 'Hue'), (1, 'Hanoi')`, "{1 Mai 3 [Hanoi Hue]}"},
		{`DELETE FROM addresses WHERE city = 'Hue'`, "{1 Mai 3 [Hanoi]}"},
		{`DELETE FROM orders WHERE id = 1`, "{1 Mai 2 [Hanoi]}"},
		{`INSERT INTO users VALUES (2, 'Nam'); UPDATE orders SET user_id = 2`, "{1 Mai 0 [Hanoi]}"},
		{`TRUNCATE addresses`, "{1 Mai 0 []}"},
		{`DELETE FROM users WHERE id = 1`, "nobody"},
	} {
		w.AwaitRelayed() // So that an earlier change does not heal this one.
		keepNear()
		w.Exec(step.sql)
		stacktest.Eventually(t, step.want+" after "+step.sql, func() bool { return read() == step.want })
	}
}

func TestRenameReachesTenThousandProducts(t *testing.T) {
	const count = 10_000
	w := world(t, "categories/schema.sql")
	w.Exec(fmt.Sprintf(`INSERT INTO categories VALUES (1, 'kitchen'); INSERT INTO products SELECT i, 'Mug', 1 FROM generate_series(1, %d) i`, count))
	a, _ := instance(w, categories.Open)
	b, _ := instance(w, categories.Open)
	ids := make([]int64, count)
	for i := range ids {
		ids[i] = int64(i + 1)
	}
	// read counts the products that carry the name, and those of them that were cached.
	read := func(name string) (named, cached int) {
		for page := range slices.Chunk(ids, 1000) {
			items, err := b.Products.ReadMany(t.Context(), page)
			w.OK(err)
			for _, item := range items {
				if item.Value.Category == name {
					named++
					if item.Tier == shelflife.Near || item.Tier == shelflife.Redis {
						cached++
					}
				}
			}
		}
		return named, cached
	}
	awaitCached := func(name string) {
		stacktest.Eventually(t, "every product to be cached under "+name, func() bool {
			_, cached := read(name)
			return cached == count
		})
	}

	awaitCached("kitchen")
	_, err := a.Rename(t.Context(), 1, "cookware")
	w.OK(err)
	if named, _ := read("cookware"); named != count {
		t.Fatalf("%d of %d products have the new name on their next read", named, count)
	}

	w.AwaitRelayed()
	awaitCached("cookware")
	w.Exec(`UPDATE categories SET name = 'tableware'`)
	w.AwaitRelayed()
	stacktest.Eventually(t, "raw SQL to reach every product", func() bool {
		named, _ := read("tableware")
		return named == count
	})
}
