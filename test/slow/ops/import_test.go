//go:build slow

package ops_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"example.com/shelflife/internal/app/apptest"
	"example.com/shelflife/internal/testkit"
)

func feed(rows int, name string, price int) string {
	var file strings.Builder
	file.WriteString("sku,name,price_minor,currency\n")
	for n := 1; n <= rows; n++ {
		fmt.Fprintf(&file, "%d,%s,%d,USD\n", n, name, price)
	}
	return file.String()
}

func TestTheCommandsSayWhatTheyDo(t *testing.T) {
	w := testkit.New(t)
	_, api := serve(w)
	run := func(args ...string) *testkit.Process { return apptest.Run(w, patient, args...) }
	run("import", writeFile(t, feed(2, "mug", 100))).WantExit(0, "created: 2, updated: 0, unchanged: 0, skipped: 0")
	api.AwaitCacheStatus(t, "/products/1", "hit")

	list := writeFile(t, "Artikel;Preis;Regal\n1;2,50;A\n2;1.234;B\n")
	run("import", list, "--map", "Artikel=sku,Preis=price").WantExit(1, `line 3, column "Preis"`, "thousands or decimals")
	args := []string{"import", list, "--map", "Artikel=sku,Preis=price", "--skip-invalid"}
	run(append(args, "--dry-run")...).WantExit(0, `would update "1"`, `price_minor: "100" -> "250"`, "skipped line 3", `unused columns: ["Regal"]`, "changed nothing")
	api.Get(t, "/products?sku=1").Want(200, `"price_minor":100,`)
	run(args...).WantExit(0, "created: 0, updated: 1, unchanged: 0, skipped: 1")
	api.Get(t, "/products/1").Want(200, `"price_minor":250,`)

	for _, name := range []string{"catalog.csv", "catalog.ndjson"} {
		path := filepath.Join(t.TempDir(), name)
		run("export", path).WantExit(0, "exported: 2")
		if isJSON := strings.HasPrefix(readFile(t, path), "{"); isJSON != strings.HasSuffix(name, "ndjson") {
			t.Errorf("%s is JSON: %t", name, isJSON)
		}
		// Off a terminal there is no bar.
		again := run("import", path)
		again.WantExit(0)
		if got := again.Log.String(); !strings.HasSuffix(got, "unchanged: 2, skipped: 0\n") || strings.Contains(got, "\r") {
			t.Errorf("importing %s prints %q", name, got)
		}
	}
}

func TestTheImportsRefusalsNameFlagsThatWork(t *testing.T) {
	w := testkit.New(t)
	_, api := serve(w)
	run := func(args ...string) *testkit.Process { return apptest.Run(w, patient, args...) }
	shopify := writeFile(t, "Handle,Title,Option1 Value,Variant SKU,Variant Price\ncap,Cap,S,C1,5\ncap,,L,C1,6")
	run("import", shopify, "--currency", "USD").WantExit(1, "--split-skus")
	run("import", shopify, "--currency", "USD", "--split-skus").WantExit(0, "created: 2", "note on line 1: the file has no quantities")

	old := filepath.Join(t.TempDir(), "catalog.csv")
	run("export", old).WantExit(0)
	run("import", writeFile(t, "sku,stock\nC1-cap-s,4")).WantExit(0, "updated: 1")
	run("import", old).WantExit(1, `stock from "4" to "0"`, "overwrite")
	run("import", old, "--overwrite").WantExit(0, "updated: 1, unchanged: 1")
	api.Get(t, "/products/by-sku/C1-cap-s").Want(200, `"stock":0,`)
}

func TestAnImportKilledBeforeItsSyncIsCompletedByTheNext(t *testing.T) {
	w := testkit.New(t)
	_, api := serve(w)
	api.Do(t, "POST", "/products/import", feed(250, "old", 100)).Want(200)
	api.AwaitCacheStatus(t, "/products/150", "hit")

	// The second transaction stops inside its commit, which goes through once the process is dead.
	w.Exec(`CREATE FUNCTION gate() RETURNS trigger LANGUAGE plpgsql SET lock_timeout = 0 AS 'BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NULL; END';
		CREATE CONSTRAINT TRIGGER gate AFTER UPDATE ON products INITIALLY DEFERRED FOR EACH ROW WHEN (OLD.sku = '150') EXECUTE FUNCTION gate()`)
	release := w.Lock(`SELECT pg_advisory_xact_lock(1)`)
	file := writeFile(t, feed(250, "new", 200))
	killed := apptest.Run(w, patient, "import", file)
	w.Await(`EXISTS (SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory')`)
	killed.Kill()
	release()
	w.Await(`(SELECT count(*) FROM products WHERE name = 'new') = 200`)
	if n := testkit.Query[int](w, `SELECT count(*) FROM products WHERE (name = 'new') <> (price_minor = 200)`); n != 0 {
		t.Errorf("%d rows are half written", n)
	}
	api.AwaitBody(t, "/products/150", `"name":"new"`)

	apptest.Run(w, patient, "import", file).WantExit(0, "updated: 50, unchanged: 200")
	api.Get(t, "/products/150").Want(200, `"name":"new"`, `"version":2`)
}

// In one transaction, this many rows would outdate the whole table.
func TestALargeImportLeavesOtherProductsCached(t *testing.T) {
	const rows = 12_000
	w := testkit.New(t)
	_, api := serve(w)
	api.Do(t, "POST", "/products", mug).Want(201)
	api.AwaitCacheStatus(t, "/products/1", "hit")

	apptest.Run(w, patient, "import", writeFile(t, feed(rows, "a", 1))).WantExit(0, fmt.Sprint("created: ", rows))
	if !api.Get(t, "/products/1").Hit() {
		t.Error("a product that the file does not name has left the cache")
	}
}
