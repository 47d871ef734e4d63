package relay_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"example.com/shelflife"
	"example.com/shelflife/internal/stack/stacktest"
	"example.com/shelflife/internal/testkit"
	"example.com/shelflife/pg"
	"example.com/shelflife/relay"
)

// A shop is a database with a log and no triggers, so only a relay can outdate what its hubs cache.
type shop struct {
	*testkit.World
	pool *pgxpool.Pool
}

func newShop(t *testing.T, schema string) *shop {
	t.Helper()
	s := &shop{World: testkit.New(t)}
	s.Exec(pg.Watch())
	s.Exec(schema)
	var err error
	s.pool, err = pgxpool.New(t.Context(), s.PrimaryURL)
	s.OK(err)
	t.Cleanup(s.pool.Close)
	return s
}

func (s *shop) hub() *shelflife.Hub {
	s.Helper()
	db, err := pg.New(s.Context(), s.pool, pg.Options{})
	s.OK(err)
	hub, err := shelflife.New(s.DialRedis(), shelflife.Options{Prefix: s.ID, Log: db, Logger: slog.New(slog.DiscardHandler)})
	s.OK(err)
	s.Cleanup(hub.Close)
	return hub
}

// loadEach makes a loader of a query that gives one number for a key. It goes around package pg, which would find its dependencies.
func loadEach[K comparable](s *shop, sql string, args func(K) []any) shelflife.Loader[K, int64] {
	return func(ctx context.Context, keys []K) (map[K]int64, error) {
		values := map[K]int64{}
		for _, key := range keys {
			var value *int64
			if err := s.pool.QueryRow(ctx, "SELECT ("+sql+")", args(key)...).Scan(&value); err != nil {
				return nil, err
			} else if value != nil {
				values[key] = *value
			}
		}
		return values, nil
	}
}

func only[K comparable](key K) []any { return []any{key} }

func (s *shop) prices(hub *shelflife.Hub, name string) *shelflife.Cache[int64, int64] {
	return shelflife.Define(hub, name, loadEach(s, `SELECT price FROM products WHERE id = $1`, only[int64]))
}

// read gives the value 0 for "not found".
func read[K comparable](s *shop, c *shelflife.Cache[K, int64], key K) shelflife.Item[int64] {
	s.Helper()
	item, err := c.Read(s.Context(), key)
	s.OK(err)
	return item
}

func warm[K comparable](s *shop, c *shelflife.Cache[K, int64], key K) (value int64) {
	s.Helper()
	stacktest.Eventually(s, "a hit", func() bool { item := read(s, c, key); value = item.Value; return item.Tier == shelflife.Near })
	return value
}

// heals caches a value and runs SQL. Once the slot has confirmed that, the very next read must have the new value.
func heals[K comparable](s *shop, c *shelflife.Cache[K, int64], key K, sql string, want int64) {
	s.Helper()
	if warm(s, c, key) == want {
		s.Fatalf("the value is %d before %s", want, sql)
	}
	s.Exec(sql)
	s.AwaitRelayed()
	if got := read(s, c, key).Value; got != want {
		s.Errorf("after %s the value is %d, want %d", sql, got, want)
	}
}

func TestFollowHealsAfterRawSQL(t *testing.T) {
	t.Parallel()
	s := newShop(t, `
		CREATE TABLE users (id bigint PRIMARY KEY, city text);
		CREATE TABLE orders (id int PRIMARY KEY, user_id bigint);
		CREATE TABLE notes (user_id text PRIMARY KEY);
		ALTER TABLE users REPLICA IDENTITY FULL;
		ALTER TABLE orders REPLICA IDENTITY FULL;
		CREATE SCHEMA shop;
		CREATE TABLE shop.prices (since timestamptz, sku text, price bigint, PRIMARY KEY (sku, since));
		INSERT INTO users VALUES (1, 'Hà Nội'), (2, 'Huế');
		INSERT INTO orders VALUES (7, 1), (8, 1);
		INSERT INTO shop.prices VALUES ('2026-03-01 07:00+07', 'a:b c', 1)`)
	type priceKey struct {
		SKU   string
		Since time.Time
	}
	hub := s.hub()
	orders := shelflife.Define(hub, "orders", loadEach(s, `SELECT (SELECT count(*) FROM orders WHERE user_id = $1) + (SELECT count(*) FROM notes) FROM users WHERE id = $1`, only[int64]))
	prices := shelflife.Define(hub, "price",
		loadEach(s, `SELECT price FROM shop.prices WHERE sku = $1 AND since = $2`, func(k priceKey) []any { return []any{k.SKU, k.Since} }))
	city := shelflife.DefineTag[string](hub, "city")
	residents := shelflife.Define(hub, "residents", loadEach(s, `SELECT count(*) FROM users WHERE city = $1`, only[string]),
		shelflife.Spec[string, int64]{KeyTags: func(name string) []shelflife.Key { return []shelflife.Key{city.Key(name)} }})

	r, err := hub.Follow(t.Context(), pg.Slot(s.PrimaryURL), city.From("users", "city"), prices.From("shop.prices", "sku", "since"),
		orders.From("users", "id"), orders.From("orders", "user_id"), orders.From("notes", "user_id"))
	s.OK(err)
	atStart := fmt.Sprint(r.Status().Purges)

	heals(s, orders, 2, `UPDATE orders SET user_id = 2 WHERE id = 7`, 1)
	heals(s, orders, 2, `UPDATE orders SET user_id = 1 WHERE id = 7`, 0)
	heals(s, orders, 1, `DELETE FROM orders WHERE id = 8`, 1)
	heals(s, residents, "Huế", `UPDATE users SET city = 'Huế'`, 2)
	heals(s, orders, 1, `DELETE FROM users WHERE id = 1`, 0)
	price := priceKey{"a:b c", time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)}
	heals(s, prices, price, `UPDATE shop.prices SET price = 2`, 2)
	heals(s, prices, price, `DELETE FROM shop.prices`, 0)
	if status := r.Status(); !status.Healthy() || fmt.Sprint(status.Purges) != atStart {
		t.Errorf("the relay should be healthy, and have healed key by key: %+v", status)
	}

	// The relay's own rows are in the WAL too. Once it has passed them, the log must not have grown.
	const rows = `SELECT count(*) FROM shelflife_log`
	before := testkit.Query[int](s.World, rows)
	s.AwaitRelayed()
	if after := testkit.Query[int](s.World, rows); after > before {
		t.Errorf("with no writes, the log went from %d rows to %d", before, after)
	}

	heals(s, orders, 2, `INSERT INTO notes VALUES ('no number')`, 1)
	heals(s, residents, "Huế", `TRUNCATE users`, 0)
	if purges := r.Status().Purges; purges[relay.Unreadable] != 1 || purges[relay.Truncate] != 1 {
		t.Errorf("the purges are %v", purges)
	}

	hub.Close()
	s.Await(`NOT EXISTS (SELECT FROM pg_replication_slots WHERE database = current_database())`)
}

func TestARestartBesideAnOpenTransactionInAnotherDatabase(t *testing.T) {
	s, elsewhere := newShop(t, products), testkit.New(t)
	old := s.hub()
	prices := s.prices(old, "price")
	_, err := old.Follow(t.Context(), pg.Slot(s.PrimaryURL), prices.From("products", "id"))
	s.OK(err)
	warm(s, prices, 1)
	old.Close()
	s.Exec(`UPDATE products SET price = 200`)
	release := elsewhere.Lock(`CREATE TABLE pending (id int)`)

	hub := s.hub()
	prices, unfollowed := s.prices(hub, "price"), s.prices(hub, "unfollowed")
	warm(s, unfollowed, 1)
	starting, giveUp := context.WithCancel(t.Context())
	started := make(chan *relay.Relay)
	go func() {
		r, _ := hub.Follow(starting, pg.Slot(s.PrimaryURL), prices.From("products", "id"))
		started <- r
	}()
	s.Await(`EXISTS (SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'transactionid')`)
	giveUp()
	r := <-started
	if got := read(s, prices, 1).Value; got != 200 {
		t.Errorf("a change from before the restart: the price is %d, want 200", got)
	}

	warm(s, prices, 1)
	s.Exec(`UPDATE products SET price = 300`)
	purges := r.Status().Purges[relay.Unhealthy] + 2 // One may have been under way.
	stacktest.Eventually(t, "the next check", func() bool { return r.Status().Purges[relay.Unhealthy] >= purges })
	if got, status := read(s, prices, 1).Value, r.Status(); got != 300 || status.Healthy() || !strings.Contains(status.Err.Error(), "open transaction") {
		t.Errorf("while the slot waits, the price is %d, want 300, and the relay says %+v", got, status)
	}
	if got := read(s, unfollowed, 1); got.Tier != shelflife.Near {
		t.Errorf("the purges have reached a cache that is not followed: %+v", got)
	}

	release()
	stacktest.Eventually(t, "the relay to stream", func() bool { return r.Status().Healthy() })
	heals(s, prices, 1, `UPDATE products SET price = 400`, 400)
}

func TestFollowRefusesMistakes(t *testing.T) {
	t.Parallel()
	s := newShop(t, products)
	hub := s.hub()
	cache, foreign := s.prices(hub, "price"), s.prices(s.hub(), "foreign")
	slot, table := pg.Slot(s.PrimaryURL), cache.From("products", "id")
	for cause, mistake := range map[string]struct {
		source relay.Source
		table  relay.Table
	}{
		"needs a source":               {nil, table},
		"cannot parse the slot's URL":  {pg.Slot("postgres://u:secret@127.0.0.1:port/db"), table},
		"From names 2 columns":         {slot, cache.From("products", "id", "price")},
		"From names 0 columns":         {slot, cache.From("products")},
		`"foreign", which is no cache`: {slot, foreign.From("products", "id")},
		"write table or schema.table":  {slot, cache.From("", "id")},
		"belongs to the log":           {slot, cache.From("public.shelflife_log", "xid")},
	} {
		r, err := hub.Follow(t.Context(), mistake.source, mistake.table)
		if r != nil || err == nil || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), "secret") {
			t.Errorf("Follow gave %v, want no relay, and the cause: %s", err, cause)
		}
	}

	// What an operator can cure leaves a relay that keeps trying.
	r, err := hub.Follow(t.Context(), slot, cache.From("products", "price"))
	flaw, ok := errors.AsType[*relay.SetupError](err)
	if !ok || r.Status().Healthy() {
		t.Fatalf("Follow gave %v, want a SetupError", err)
	}
	s.Exec(flaw.Cure)
	stacktest.Eventually(t, "the relay to run", func() bool { return r.Status().Healthy() })

	if _, err := hub.Follow(t.Context(), slot, table); err == nil || !strings.Contains(err.Error(), "one call of Follow") {
		t.Errorf("a second Follow gave %v", err)
	}
}
