package relay_test

import (
	"errors"
	"strings"
	"testing"

	"example.com/shelflife/internal/testkit"
	"example.com/shelflife/pg"
	"example.com/shelflife/relay"
)

// It has no primary key, and json cannot be compared with =.
const items = `
	CREATE TABLE items (category text, price int, extras json, stock int) PARTITION BY HASH (stock);
	CREATE TABLE all_items PARTITION OF items FOR VALUES WITH (MODULUS 1, REMAINDER 0);`

var byCategory = pg.Trigger{Table: "items", Keyspace: "category", Key: []string{"category"}, Watch: []string{"price", "extras"}}

func TestTriggerReachesOldAndNewKeys(t *testing.T) {
	t.Parallel()
	anyItem := pg.Trigger{Table: "public.items", Keyspace: `the "menu's" \ $$ {name}`}
	l := listen(t, items+byCategory.SQL()+byCategory.SQL()+anyItem.SQL(), relay.Streaming, nil, byCategory, anyItem)
	menu := anyItem.Keyspace + ":"

	l.want(`INSERT INTO items VALUES ('kitchen', 1, '{}', 0), (NULL, 1, '{}', 0)`, "category:kitchen", menu)
	l.want(`UPDATE items SET stock = 5, price = price`)
	l.want(`UPDATE items SET price = 2`, "category:kitchen")
	l.want(`UPDATE all_items SET extras = '[]'`, "category:kitchen")
	l.want(`UPDATE items SET category = E'a "b"\n\\'`, "category:kitchen", "category:a \"b\"\n\\")
	l.want(`SET session_replication_role = replica; DELETE FROM items`, "category:a \"b\"\n\\", menu)
	l.want(`BEGIN; INSERT INTO items VALUES ('garden'); ROLLBACK`)
	l.want(`BEGIN; SAVEPOINT s; INSERT INTO items VALUES ('garden'); ROLLBACK TO s; INSERT INTO items VALUES ('garden'); COMMIT`, "category:garden", menu)
	l.want(`BEGIN; UPDATE items SET price = 3; COMMIT; BEGIN; UPDATE items SET price = 4; COMMIT`, "category:garden", "category:garden")
	l.wantPurges()

	l.Exec(`TRUNCATE all_items`)
	l.wantPurges(relay.SchemaChange)
	l.Exec(`ALTER TABLE items ALTER price TYPE bigint`) // The trigger must not stand in the way.
	l.wantPurges(relay.SchemaChange)
}

func TestTriggerLogsEachKeyOfABulkStatementOnce(t *testing.T) {
	t.Parallel()
	w := testkit.New(t)
	w.Exec(items + byCategory.SQL())
	w.Exec(`SELECT pg_create_logical_replication_slot($1, 'test_decoding')`, w.ID)
	w.Exec(`INSERT INTO items SELECT 'category ' || i % 20, 1 FROM generate_series(1, 5000) AS i`)
	w.Exec(`UPDATE items SET price = 2`)
	if n := testkit.Query[int](w, `SELECT count(*) FROM pg_logical_slot_get_changes($1, NULL, NULL) WHERE data LIKE 'message:%'`, w.ID); n != 40 {
		t.Errorf("two statements on 20 categories logged %d messages", n)
	}
}

func TestASessionWritesOnAfterATriggersColumnIsRetyped(t *testing.T) {
	t.Parallel()
	w := testkit.New(t)
	const write = `INSERT INTO items VALUES ('kitchen', 1); UPDATE items SET price = price + 1;`
	w.Exec(items + byCategory.SQL() + write + `ALTER TABLE items ALTER price TYPE bigint, ALTER category TYPE varchar(9);` + write)
	if sum := testkit.Query[int](w, `SELECT sum(price)::int FROM items`); sum != 5 {
		t.Errorf("the prices add up to %d", sum)
	}
}

func TestMissingTriggerIsRefusedWithItsSQL(t *testing.T) {
	t.Parallel()
	older := byCategory
	older.Watch = nil
	l := listen(t, items+older.SQL(), relay.Refused, nil, byCategory)
	flaw, ok := errors.AsType[*relay.SetupError](l.startErr)
	if !ok {
		t.Fatalf("the start gave %v", l.startErr)
	}
	l.Exec(flaw.Cure)
	l.awaitState(relay.Streaming)
	l.want(`INSERT INTO items VALUES ('kitchen')`, "category:kitchen")

	l.Exec(`ALTER TABLE all_items DISABLE TRIGGER ALL`)
	l.awaitComplaint(relay.Blind, "ALTER TABLE all_items ENABLE ALWAYS TRIGGER")
}

func emit(content string) string {
	return `SELECT pg_logical_emit_message(true, 'shelflife', ` + content + `)`
}

func TestMessagesWrittenByHand(t *testing.T) {
	t.Parallel()
	l := listen(t, `SELECT`, relay.Streaming, nil)
	l.want(emit(`json_build_object('keyspace', 'k', 'keys', '[[9007199254740993, true], ["a"], ["b", null]]'::json)::text`), "k:9007199254740993|true", "k:a")
	l.want(`SELECT pg_logical_emit_message(true, 'another program', 'anything')`)
	l.want(`SELECT pg_logical_emit_message(false, 'shelflife', '{"keyspace": "k", "keys": [["now"]]}'); CREATE TABLE flush ()`, "k:now")
	l.wantPurges()

	for _, content := range []string{`''`, `'kitchen'`, `'{"key": "a"}'`, `'{"keys": ["a"]}'`, `'{"keys": [[["a"]]]}'`, `'{"keys": [["' || repeat('x', 1 << 20) || '"]]}'`} {
		l.want(emit(content))
		l.wantPurges(relay.Unreadable)
	}
	if l.logged("cannot tell which key changed") == 0 {
		t.Error("the log does not say why the relay purged")
	}
}

func TestLargeTransactionsStayBounded(t *testing.T) {
	t.Parallel()
	l := listen(t, `CREATE TABLE users (id int PRIMARY KEY)`, relay.Streaming, from("user", "users", "id"))
	keys := func(key string) string {
		return emit(`json_build_object('keyspace', 'k', 'keys', json_agg(ARRAY[`+key+`]))::text`) + ` FROM generate_series(1, 60000) AS i GROUP BY i / 100`
	}
	l.want(keys("i % 2"), "k:0", "k:1")
	l.wantPurges()

	for _, sql := range []string{keys("i"), `INSERT INTO users SELECT generate_series(1, 60000)`} {
		if n := len(l.heard(sql)); n >= 50_000 || l.largest > 1100 {
			t.Errorf("the relay delivered %d keys, and up to %d at once", n, l.largest)
		}
		l.wantPurges(relay.LargeTransaction)
	}

	// Long keys fill a batch sooner.
	l.largest = 0
	heard := l.heard(emit(`json_build_object('keys', ARRAY[[i || repeat('x', 100000)]])::text`) + ` FROM generate_series(1, 50) AS i`)
	if len(heard) != 50 || l.largest > 11 || !strings.HasPrefix(heard[49], ":50x") {
		t.Errorf("the relay delivered %d keys of 100 kB, and up to %d at once", len(heard), l.largest)
	}
}
