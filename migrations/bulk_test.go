package migrations

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"golang.org/x/sync/errgroup"

	"example.com/shelflife/internal/stack/stacktest"
)

func newCatalog(t *testing.T) session {
	db := emptyDatabase(t)
	stacktest.OK(t, Up(t.Context(), db.url))
	return db
}

func create(name string) string {
	return fmt.Sprintf(`INSERT INTO products (sku, name, price_minor, currency) VALUES ('%s', '%[1]s', 1, 'USD');`, name)
}

func insertAs(id int, name string) string {
	return fmt.Sprintf(`INSERT INTO products (id, sku, name, price_minor, currency) OVERRIDING SYSTEM VALUE VALUES (%d, '%s', '%[2]s', 1, 'USD');`, id, name)
}

// load copies lines of "id,version,name".
func (s session) load(lines ...string) {
	s.t.Helper()
	var csv strings.Builder
	for _, line := range lines {
		fmt.Fprintf(&csv, "%s,%q,1,USD\n", line, line)
	}
	_, err := s.conn.PgConn().CopyFrom(s.t.Context(), strings.NewReader(csv.String()),
		`COPY products (id, version, name, sku, price_minor, currency) FROM STDIN CSV`)
	stacktest.OK(s.t, err)
}

// wantNewVersions fails if an id has a version no higher than it had, with another name, at an earlier call.
func (s session) wantNewVersions() {
	s.t.Helper()
	s.exec(`CREATE TABLE IF NOT EXISTS seen (id bigint, version bigint, name text); INSERT INTO seen SELECT id, version, name FROM products`)
	s.want(`NOT EXISTS (SELECT FROM products p JOIN seen USING (id) WHERE p.name <> seen.name AND p.version <= seen.version)`)
}

func (s session) await(condition string) {
	s.t.Helper()
	stacktest.Eventually(s.t, condition, func() bool { return s.holds(condition) })
}

func TestAnIDThatComesBackNeverRepeatsAVersion(t *testing.T) {
	for name, empty := range map[string]string{
		"truncated":              `TRUNCATE products`,
		"with a new identity":    `TRUNCATE products RESTART IDENTITY`,
		"with a rewound counter": `TRUNCATE products; ALTER TABLE products ALTER id RESTART`,
		"deleted":                `DELETE FROM products`,
		"as a replica":           `SET session_replication_role = replica; DELETE FROM products`,
	} {
		t.Run(name, func(t *testing.T) {
			db := newCatalog(t)
			db.load("3,7,fig", "1,1,apple", "2,1,pear")
			db.want(`array_agg(version ORDER BY id) = '{1,1,7}' FROM products`) // A first load keeps its versions.
			db.wantNewVersions()
			for round := range 3 {
				db.exec(empty)
				db.load(fmt.Sprint("1,1,plum", round), fmt.Sprint("3,7,lime", round))
				db.wantNewVersions()
				db.exec(`UPDATE products SET name = name || '!'`)
				db.wantNewVersions()
			}
			db.exec(insertAs(2, "quince"))
			db.wantNewVersions()

			db.exec(create("new"))
			db.want(`id = 4 AND version = 1 FROM products WHERE name = 'new'`)
			db.want(`(SELECT count(*) FROM product_search) = 4 AND (SELECT count(*) FROM retired_ids) = 1`)
		})
	}
}

func TestARewoundSequenceRepeatsNoVersion(t *testing.T) {
	db := newCatalog(t)
	db.exec(create("apple") + create("pear"))
	db.wantNewVersions()
	db.exec(`DELETE FROM products WHERE id = 2; SELECT setval('products_id_seq', max(id)) FROM products;` + create("plum"))
	db.want(`id = 2 FROM products WHERE name = 'plum'`)
	db.wantNewVersions()
}

func TestAnInsertThatWaitsForADeleteRepeatsNoVersion(t *testing.T) {
	db := newCatalog(t)
	db.exec(create("apple"))
	db.wantNewVersions()
	deleter, loader := db.another(), db.another()
	deleter.exec(`BEGIN; DELETE FROM products`)
	var load errgroup.Group
	load.Go(func() error {
		_, err := loader.conn.Exec(t.Context(), insertAs(1, "pear"))
		return err
	})
	db.awaitSessions(1, `wait_event = 'transactionid'`)
	deleter.exec(`COMMIT`)
	stacktest.OK(t, load.Wait())
	db.wantNewVersions()
}

func TestDeletesDoNotWaitForEachOther(t *testing.T) {
	db := newCatalog(t)
	db.load("1,1,a", "2,1,b", "3,1,c", "4,1,d")
	db.exec(`DELETE FROM products WHERE id = 1`)
	open, strict := db.another(), db.another()
	strict.exec(`BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT`)
	open.exec(`BEGIN; DELETE FROM products WHERE id = 2`)
	db.exec(`SET lock_timeout = '1ms'; DELETE FROM products WHERE id = 3`)
	open.exec(`COMMIT`)
	strict.exec(`DELETE FROM products WHERE id = 4; COMMIT`)
	db.want(`max(id) = 4 FROM retired_ids`)
}

// subscribe has s follow the products of another database on the same server.
func (s session) subscribe(source session) {
	slot := source.conn.Config().Database
	source.exec(`CREATE PUBLICATION feed FOR TABLE products`)
	source.exec(`SELECT pg_create_logical_replication_slot('` + slot + `', 'pgoutput')`)
	s.exec(`CREATE SUBSCRIPTION feed CONNECTION '` + source.url + `' PUBLICATION feed WITH (create_slot = false, slot_name = '` + slot + `')`)
	s.await(`bool_and(srsubstate IN ('s', 'r')) FROM pg_subscription_rel`)
}

func TestRowsThatArriveByLogicalReplication(t *testing.T) {
	db := newCatalog(t)
	url, _ := stacktest.Database(t, stacktest.Shared(t))
	stacktest.OK(t, Up(t.Context(), url))
	source := session{t: t, url: url}.another()
	source.exec(create("copied"))
	db.subscribe(source)
	defer db.exec(`DROP SUBSCRIPTION feed`)
	arrive := func(sql, names string) {
		t.Helper()
		source.exec(sql)
		db.await(`coalesce(string_agg(name, ' ' ORDER BY id), '') = '` + names + `' FROM products`)
		db.want(`string_agg(name, ' ' ORDER BY id) = upper('` + names + `') FROM product_search`)
		db.want(`string_agg(title, ' ' ORDER BY id) = '` + names + `' FROM product_search`)
		db.wantNewVersions()
	}

	arrive(create("pear")+create("plum"), "copied pear plum")
	db.exec(create("local"))
	db.want(`id = 4 AND version = 1 FROM products WHERE name = 'local'`)
	arrive(`UPDATE products SET name = 'fig' WHERE id = 2; DELETE FROM products WHERE id = 3`, "copied fig local")
	// A source without these triggers sends version 1 again.
	arrive(`TRUNCATE products; ALTER TABLE products DISABLE TRIGGER set_first_version;`+insertAs(2, "lime")+insertAs(9, "kiwi"), "lime kiwi")

	db.exec(`DELETE FROM catalog_unbroken`) // as a restore would have it
	arrive(`UPDATE products SET name = 'date' WHERE id = 9`, "lime date")
	db.want(`version > 1e12 FROM products WHERE id = 9`)
}

func TestUpgradeRepairsWhatReplicationLeftOut(t *testing.T) {
	db := emptyDatabase(t)
	names, err := filepath.Glob("00000[1-8]_*.up.sql")
	stacktest.OK(t, err)
	released := fstest.MapFS{}
	for _, name := range names {
		sql, err := os.ReadFile(name)
		stacktest.OK(t, err)
		released[name] = &fstest.MapFile{Data: sql}
	}
	stacktest.OK(t, up(t.Context(), db.url, released))
	db.exec(create("apple"))
	db.wantNewVersions()
	db.exec(`DELETE FROM products; ALTER TABLE products DISABLE TRIGGER search_insert, DISABLE TRIGGER step_over_ids;` + insertAs(2, "pear") +
		`ALTER TABLE products ENABLE ALWAYS TRIGGER search_insert, ENABLE ALWAYS TRIGGER step_over_ids`)

	stacktest.OK(t, Up(t.Context(), db.url))
	db.exec(create("plum") + insertAs(1, "fig"))
	db.wantNewVersions()
	db.want(`id = 3 AND version = 1 FROM products WHERE name = 'plum'`)
	db.want(`string_agg(name || ' ' || title, ' ' ORDER BY id) = 'FIG fig PEAR pear PLUM plum' FROM product_search`)
}
