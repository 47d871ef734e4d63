package relay_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"example.com/shelflife/internal/testkit"
	"example.com/shelflife/relay"
)

func TestOneRelayFollowsManyTables(t *testing.T) {
	t.Parallel()
	l := listen(t, `
		CREATE TABLE users (name text, id bigint PRIMARY KEY);
		CREATE TABLE orders (id int PRIMARY KEY, user_id bigint, total int);
		ALTER TABLE orders REPLICA IDENTITY FULL;
		CREATE SCHEMA "My Shop";
		CREATE TABLE "My Shop"."Price's" (day date, sku text, region uuid, PRIMARY KEY (sku, region, day));
		CREATE TABLE pages (path text, hits int, size int GENERATED ALWAYS AS (length(path)) STORED);
		ALTER TABLE pages REPLICA IDENTITY FULL, ALTER path SET STORAGE EXTERNAL;
		CREATE TABLE unfollowed (id int);
		DO $$ BEGIN EXECUTE format('ALTER DATABASE %I SET DateStyle = German', current_database()); END $$`,
		relay.Streaming, slices.Concat(
			from("profile", "users", "id"), from("profile", "orders", "user_id"), from("order", "public.orders", "id"),
			from("price", "My Shop.Price's", "sku", "region", "day"), from("page", "pages", "path")))

	l.want(`INSERT INTO users VALUES ('An', 1); INSERT INTO orders VALUES (7, 1, 0), (8, NULL, 0)`, "profile:1", "order:7", "order:8")
	l.want(`UPDATE users SET name = 'Binh'`, "profile:1")
	l.want(`UPDATE users SET id = 2`, "profile:1", "profile:2")
	l.want(`UPDATE orders SET user_id = 3 WHERE id = 7`, "profile:1", "profile:3", "order:7")
	l.want(`UPDATE orders SET user_id = 4 WHERE id = 8`, "profile:4", "order:8")
	l.want(`UPDATE orders SET user_id = NULL WHERE id = 8`, "profile:4", "order:8")
	l.want(`DELETE FROM orders`, "profile:3", "order:7", "order:8")

	const region = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"
	l.want(`INSERT INTO "My Shop"."Price's" VALUES ('2026-03-01', 'Phở "1"', '`+region+`')`, `price:Phở "1"|`+region+"|2026-03-01")

	long := "page:" + strings.Repeat("x", 5000) // It is stored out of line, and an update does not send it again.
	l.want(`INSERT INTO pages VALUES (repeat('x', 5000), 0), ('', 0)`, long, "page:")
	l.want(`UPDATE pages SET hits = 1`, long, "page:")
	l.want(`INSERT INTO unfollowed VALUES (1); UPDATE unfollowed SET id = 2`)
	l.wantPurges()
}

func TestPartitionsAndChildren(t *testing.T) {
	t.Parallel()
	l := listen(t, `
		CREATE TABLE events (id int, year int, PRIMARY KEY (id, year)) PARTITION BY LIST (year);
		CREATE TABLE y1 PARTITION OF events FOR VALUES IN (1);
		CREATE TABLE y2 (year int NOT NULL, id int NOT NULL); -- in another order
		ALTER TABLE events ATTACH PARTITION y2 FOR VALUES IN (2);
		CREATE TABLE notes (id int PRIMARY KEY);
		CREATE TABLE old_notes (PRIMARY KEY (id)) INHERITS (notes)`,
		relay.Streaming, slices.Concat(from("event", "events", "id"), from("note", "notes", "id")))
	l.want(`INSERT INTO events VALUES (10, 1), (20, 2); INSERT INTO y2 VALUES (2, 30)`, "event:10", "event:20", "event:30")
	l.want(`UPDATE events SET year = 2 WHERE id = 10`, "event:10")
	l.want(`INSERT INTO old_notes VALUES (1)`, "note:1")
	l.Exec(`TRUNCATE y1`)
	l.wantPurges(relay.Truncate)

	// Rows come and go with a partition, and none is logged.
	l.Exec(`DROP TABLE y2; CREATE TABLE y3 PARTITION OF events FOR VALUES IN (3)`)
	l.wantPurges(relay.NewSlot)
	l.want(`INSERT INTO events VALUES (40, 3)`, "event:40")

	l.Exec(`CREATE TABLE loose () INHERITS (notes); INSERT INTO loose VALUES (2); UPDATE loose SET id = 3`)
	l.awaitComplaint(relay.Refused, "ALTER TABLE loose REPLICA IDENTITY FULL")
	l.Exec(`UPDATE loose SET id = 4`)
}

func TestRenamedEnumValuePurges(t *testing.T) {
	t.Parallel()
	l := listen(t, `CREATE TYPE mood AS ENUM ('sad'); CREATE TABLE users (id int PRIMARY KEY, mood mood)`, relay.Streaming, from("", "users", "id"))
	l.Exec(`ALTER TYPE mood RENAME VALUE 'sad' TO 'blue'`)
	l.wantPurges(relay.NewSlot)
}

func TestStartIsRefusedWithTheCure(t *testing.T) {
	t.Parallel()
	const schema = `
		CREATE TABLE orders (id serial PRIMARY KEY, user_id int);
		CREATE TABLE visits (user_id int);
		CREATE TABLE seats (id int PRIMARY KEY DEFERRABLE);
		CREATE UNLOGGED TABLE carts (id int PRIMARY KEY);
		CREATE VIEW buyers AS SELECT user_id FROM orders;
		INSERT INTO visits VALUES (1); INSERT INTO seats VALUES (1)`
	for cure, tables := range map[string][]relay.Table{
		"ALTER TABLE orders REPLICA IDENTITY FULL":        from("", "orders", "user_id"),
		"ALTER TABLE visits REPLICA IDENTITY FULL":        from("", "visits", "user_id"),
		"ALTER TABLE seats REPLICA IDENTITY FULL":         from("", "seats", "id"),
		"ALTER TABLE carts SET LOGGED":                    from("", "carts", "id"),
		"follow the tables that it reads":                 from("", "buyers", "user_id"),
		`has no column "userid": name one of id, user_id`: from("", "orders", "userid"),
		`has no column "version"`:                         {{Name: "orders", Columns: []string{"id"}, Version: "version"}},
		`there is no table "Orders"`:                      from("", "Orders", "id"),
		`there is no table "shop"."orders"`:               from("", "shop.orders", "id"),
	} {
		t.Run(cure, func(t *testing.T) {
			t.Parallel()
			l := listen(t, schema, relay.Refused, tables)
			if _, ok := errors.AsType[*relay.SetupError](l.startErr); !ok || !strings.Contains(l.startErr.Error(), cure) {
				t.Fatalf("the start gave %v", l.startErr)
			}
			l.Exec(`UPDATE visits SET user_id = 2; UPDATE seats SET id = 2`)
			if testkit.Query[bool](l.World, `SELECT EXISTS (SELECT FROM pg_publication) OR EXISTS (SELECT FROM pg_replication_slots WHERE database = current_database())`) {
				t.Error("a refused start left a slot or a publication")
			}
			if strings.HasPrefix(cure, "ALTER") {
				l.Exec(cure)
				l.awaitState(relay.Streaming)
				l.want(fmt.Sprintf(`INSERT INTO %s (%s) VALUES (5)`, tables[0].Name, tables[0].Columns[0]), ":5")
			}
		})
	}
}
