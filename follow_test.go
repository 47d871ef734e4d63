package shelflife_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"example.com/shelflife"
	"example.com/shelflife/internal/stack/stacktest"
	"example.com/shelflife/pg"
)

// loadEach makes a loader of a query that gives one number for a key.
func loadEach[K comparable](s *shop, sql string, args func(K) []any) shelflife.Loader[K, int64] {
	return func(ctx context.Context, keys []K) (map[K]int64, error) {
		values := map[K]int64{}
		for _, key := range keys {
			var value *int64
			if err := s.db.QueryRow(ctx, "SELECT ("+sql+")", args(key)...).Scan(&value); err != nil {
				return nil, err
			} else if value != nil {
				values[key] = *value
			}
		}
		return values, nil
	}
}

func only[K comparable](key K) []any { return []any{key} }

// heals caches a value, runs SQL, and waits for the new one. 0 stands for "not found".
func heals[K comparable](s *shop, c *shelflife.Cache[K, int64], key K, sql string, want int64) {
	s.Helper()
	if readUntil(s, c, key, shelflife.Near).Value == want {
		s.Fatalf("the value is %d before %s", want, sql)
	}
	s.Exec(sql)
	stacktest.Eventually(s.T, "the cache to follow "+sql, func() bool {
		item, err := c.Read(s.Context(), key)
		s.OK(err)
		return item.Value == want
	})
}

func TestFollowHealsAfterRawSQL(t *testing.T) {
	s := newShop(t)
	byCity := pg.Trigger{Table: "users", Keyspace: "city", Key: []string{"city"}}
	s.Exec(`
		CREATE TABLE users (id bigint PRIMARY KEY, city text);
		CREATE TABLE orders (id int PRIMARY KEY, user_id bigint);
		ALTER TABLE orders REPLICA IDENTITY FULL;
		CREATE SCHEMA shop;
		CREATE TABLE shop.prices (since timestamptz, sku text, version bigint, PRIMARY KEY (sku, since));
		INSERT INTO users VALUES (1, 'Hà Nội'), (2, 'Huế');
		INSERT INTO orders VALUES (7, 1), (8, 1);
		INSERT INTO shop.prices VALUES ('2026-03-01 07:00+07', 'a:b c', 1);` + byCity.SQL())

	type priceKey struct {
		SKU   string
		Since time.Time
	}
	hub, err := shelflife.New(s.DialRedis(), shelflife.Options{Prefix: s.ID, RedisTimeout: time.Minute}) // with no logger
	s.OK(err)
	t.Cleanup(hub.Close)
	orders := shelflife.Define(hub, "orders", loadEach(s, `SELECT (SELECT count(*) FROM orders WHERE user_id = $1) FROM users WHERE id = $1`, only[int64]))
	prices := shelflife.Define(hub, "price",
		loadEach(s, `SELECT version FROM shop.prices WHERE sku = $1 AND since = $2`, func(k priceKey) []any { return []any{k.SKU, k.Since} }),
		shelflife.Spec[priceKey, int64]{Version: func(version int64) int64 { return version }})
	city := shelflife.DefineTag[string](hub, "city")
	residents := shelflife.Define(hub, "residents", loadEach(s, `SELECT count(*) FROM users WHERE city = $1`, only[string]),
		shelflife.Spec[string, int64]{KeyTags: func(name string) []shelflife.Key { return []shelflife.Key{city.Key(name)} }})

	relay, err := hub.Follow(t.Context(), pg.Slot(s.PrimaryURL, byCity),
		orders.From("users", "id"), orders.From("orders", "user_id"), prices.From("shop.prices", "sku", "since").Versioned("version"))
	s.OK(err)
	purges := func() (n int) {
		for _, count := range relay.Status().Purges {
			n += count
		}
		return n
	}
	atStart := purges()

	heals(s, orders, 2, `UPDATE orders SET user_id = 2 WHERE id = 7`, 1)
	heals(s, orders, 2, `UPDATE orders SET user_id = 1 WHERE id = 7`, 0)
	heals(s, orders, 1, `DELETE FROM orders WHERE id = 8`, 1)
	heals(s, residents, "Huế", `UPDATE users SET city = 'Huế'`, 2)
	heals(s, residents, "Huế", `UPDATE users SET city = 'Hội An' WHERE id = 2`, 1)
	heals(s, orders, 1, `DELETE FROM users WHERE id = 1`, 0)
	price := priceKey{"a:b c", time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)}
	heals(s, prices, price, `UPDATE shop.prices SET version = 1772323200000000000`, 1772323200000000000)
	heals(s, prices, price, `DELETE FROM shop.prices`, 0)
	s.Exec(`SELECT pg_logical_emit_message(true, 'shelflife', '{"keyspace": "another service''s", "keys": [["1"]]}')`)
	s.AwaitRelayed()
	if status := relay.Status(); !status.Healthy() || purges() != atStart {
		t.Errorf("the relay should be healthy, and have healed key by key: %+v", status)
	}

	// It cannot tell which key this is, so it ends them all.
	heals(s, residents, "Huế", `
		SELECT pg_logical_emit_message(true, 'shelflife', '{"keyspace": "orders", "keys": [["seven"]]}');
		CREATE OR REPLACE FUNCTION `+triggerFunction(s)+`() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
		UPDATE users SET city = 'Huế'`, 1)

	hub.Close()
	s.Await(`NOT EXISTS (SELECT FROM pg_replication_slots WHERE active AND database = current_database())`)
}

func triggerFunction(s *shop) (name string) {
	s.Helper()
	s.OK(s.db.QueryRow(s.Context(), `SELECT tgfoid::regproc::text FROM pg_trigger WHERE tgrelid = 'users'::regclass`).Scan(&name))
	return name
}

func TestFollowRefusesMistakes(t *testing.T) {
	s := newShop(t)
	hub := s.hub()
	cache, foreign := things[string, int](s, hub, "thing"), things[string, int](s, s.hub(), "foreign")
	slot, table := pg.Slot(s.PrimaryURL), cache.From("things", "key")
	for cause, mistake := range map[string]struct {
		source shelflife.Source
		table  shelflife.Table
	}{
		"needs a source":                  {nil, table},
		"cannot parse the slot's URL":     {pg.Slot("postgres://u:secret@host:port/db"), table},
		"From names 2 columns":            {slot, cache.From("things", "key", "value")},
		"From names 0 columns":            {slot, cache.From("things")},
		`"foreign", which is no cache`:    {slot, foreign.From("things", "key")},
		"write table or schema.table":     {slot, cache.From("", "key")},
		`"thnig", which is no cache`:      {pg.Slot(s.PrimaryURL, pg.Trigger{Table: "things", Keyspace: "thnig"}), table},
		"the trigger on things names 0 c": {pg.Slot(s.PrimaryURL, pg.Trigger{Table: "things", Keyspace: "thing"}), table},
	} {
		relay, err := hub.Follow(t.Context(), mistake.source, mistake.table)
		if relay != nil || err == nil || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), "secret") {
			t.Errorf("Follow gave %v, want no relay, and the cause: %s", err, cause)
		}
	}

	// What an operator can cure leaves a relay that keeps trying.
	relay, err := hub.Follow(t.Context(), slot, cache.From("things", "value"))
	flaw, ok := errors.AsType[*shelflife.SetupError](err)
	if !ok || relay.Status().Healthy() {
		t.Fatalf("Follow gave %v, want a SetupError", err)
	}
	s.Exec(flaw.Cure)
	stacktest.Eventually(t, "the relay to run", func() bool { return relay.Status().Healthy() })

	if _, err := hub.Follow(t.Context(), slot, table); err == nil || !strings.Contains(err.Error(), "one call of Follow") {
		t.Errorf("a second Follow gave %v", err)
	}
}
