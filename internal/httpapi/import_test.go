package httpapi_test

import (
	"strings"
	"testing"

	"example.com/shelflife/internal/httpapi/apitest"
	"example.com/shelflife/internal/testkit"
)

func TestLongNamesAreImportedInShorterTransactions(t *testing.T) {
	w, c := shop(t)
	c.Do(t, "POST", importPath, strings.ReplaceAll(mugs(1, 60, "1"), "mug", strings.Repeat("n", 1000))).Want(200, counts(60, 0, 0, 0))
	if n := testkit.Query[int](w, `SELECT count(DISTINCT xmin::text) FROM products`); n != 2 {
		t.Errorf("they took %d transactions", n)
	}
}

func TestASKUThatIsTakenAfterTheCheckIsUpdated(t *testing.T) {
	w, c := shop(t)
	release := w.Lock(`SELECT pg_advisory_xact_lock(1)`)
	w.Exec(`CREATE FUNCTION gate() RETURNS trigger LANGUAGE plpgsql SET lock_timeout = 0 AS 'BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NEW; END';
		CREATE TRIGGER gate BEFORE INSERT ON products FOR EACH ROW WHEN (NEW.sku = '1') EXECUTE FUNCTION gate()`)
	answer := make(chan apitest.Response, 1)
	go func() { answer <- c.Do(t, "POST", importPath, mugs(1, 3, "1")) }()
	w.Await(`EXISTS (SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory')`)
	c.Do(t, "POST", "/products", mug("3")).Want(201)
	release()
	(<-answer).Want(200, counts(2, 1, 0, 0))
	c.Get(t, "/products?sku=3").Want(200, `"name":"mug"`, `"version":2`)
}
