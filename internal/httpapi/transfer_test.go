package httpapi_test

import (
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"example.com/shelflife/internal/app/apptest"
	"example.com/shelflife/internal/httpapi/apitest"
	"example.com/shelflife/internal/testkit"
)

// shop starts an instance of an empty catalog.
func shop(t *testing.T) (*testkit.World, *apitest.Client) {
	t.Helper()
	t.Parallel()
	return shopBeside(t)
}

// shopBeside is shop for a test that has one already.
func shopBeside(t *testing.T) (*testkit.World, *apitest.Client) {
	t.Helper()
	w := testkit.New(t)
	config := apptest.ConfigOf(w)
	config.APIToken = testkit.Token
	return w, apptest.Serve(t, config)
}

func counts(created, updated, unchanged, skipped int) string {
	return fmt.Sprintf(`"created":%d,"updated":%d,"unchanged":%d,"skipped":%d,`, created, updated, unchanged, skipped)
}

func mugs(first, last int, price string) string {
	file := []string{"sku,name,price,currency"}
	for n := first; n <= last; n++ {
		file = append(file, fmt.Sprintf("%d,mug,%s,USD", n, price))
	}
	return strings.Join(file, "\n")
}

const importPath = "/products/import"

func TestImportUpsertsBySKUAndKeepsReadAfterWrite(t *testing.T) {
	w, c := shop(t)
	c.Get(t, "/products/1").Want(404)
	c.Do(t, "POST", importPath+"?map=Nr%3Dsku&map=Preis%3Dprice", "Nr;Name;Preis;Currency;Stock;Shelf\n007;Mug;19,99;EUR;5;A\nB;Bowl;1500;JPY;;A\nC;Cup;3;EUR;1;").
		Want(200, counts(3, 0, 0, 0), `"unused_columns":["Shelf"]`)
	c.Get(t, "/products/1").Want(200, `"sku":"007"`, `"price_minor":1999,`)
	c.AwaitCacheStatus(t, "/products?ids=1,2,3", "hit")

	const priceList = "sku,price\n007\u200b,19.99\nB,1600\n"
	c.Do(t, "POST", importPath+"?dry_run", priceList).Want(200, counts(0, 1, 1, 0),
		`"changes":[{"line":3,"sku":"B","action":"update","fields":[{"field":"price_minor","from":"1500","to":"1600"}]}]`)
	c.Get(t, "/products?sku=B").Want(200, `"price_minor":1500,`)
	c.Do(t, "POST", importPath, priceList).Want(200, counts(0, 1, 1, 0))
	c.Get(t, "/products/2").Want(200, `"name":"Bowl"`, `"price_minor":1600,"currency":"JPY"`).WantHeader("ETag", `"2"`)
	c.Get(t, "/products/1").Want(200, `"stock":5`).WantHeader("ETag", `"1"`)
	if !c.Get(t, "/products/3").Hit() {
		t.Error("a product that the file does not name has left the cache")
	}

	// As a run leaves it that dies between its commit and its Sync.
	w.Exec(`UPDATE products SET price_minor = 400 WHERE sku = 'C'`)
	c.Do(t, "POST", importPath, "sku,price\nC,4").Want(200, counts(0, 0, 1, 0))
	c.Get(t, "/products/3").Want(200, `"price_minor":400,`)
}

func TestABadRowRefusesTheFileUnlessSkipped(t *testing.T) {
	w, c := shop(t)
	file := mugs(1, 1100, "1") + "\nX,mug,\"1,234\",USD\n 7 ,mug,2,USD\n"
	c.Do(t, "POST", importPath, file).Want(422,
		`{"line":1102,"column":"price","message":"is \"1,234\"`, `{"line":1103,"column":"sku","message":"is \"7\", which is also on line 8`)
	if n := testkit.Query[int](w, `SELECT count(*) FROM products`); n != 0 {
		t.Fatalf("%d products came from a refused file", n)
	}
	c.Do(t, "POST", importPath+"?skip_invalid=true", file).Want(200, counts(1099, 0, 0, 3), `{"line":8,"column":"sku"`, `"line":1102`, `"line":1103`)

	c.Do(t, "POST", importPath, mugs(1, 1100, "free")).Want(422, `"line":51,`)
	c.Do(t, "POST", importPath+"?skip_invalid=1", "sku,name\n1,Caf\xe9").Want(422, `"line":2,"column":"name"`, "not UTF-8")
	c.Do(t, "POST", importPath+"?curency=USD&dry_run=perhaps&encoding=x", file).Want(400, "curency", "dry_run", "encoding")
	c.Do(t, "POST", importPath, file, "Content-Type: multipart/form-data; boundary=x").Want(415, "--data-binary")
	c.Do(t, "POST", importPath, file, "Authorization: none").Want(401)
	c.Get(t, "/products/export", "Authorization: none").Want(401)
	c.Get(t, "/products/export?format=xlsx").Want(400)
}

func TestImportMeetsTheOwnersRules(t *testing.T) {
	w, c := shop(t)
	w.Exec(`ALTER TABLE products ADD CONSTRAINT no_thirteen CHECK (sku <> '13')`)
	c.Do(t, "POST", importPath, mugs(1, 20, "1")).Want(409, "created: 12,", "line 14", "no_thirteen")
	c.Do(t, "POST", importPath+"?skip_invalid", mugs(1, 20, "1")).Want(200, counts(7, 0, 12, 1), "no_thirteen")

	w.Exec(`CREATE FUNCTION nothing() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
		CREATE TRIGGER frozen BEFORE UPDATE ON products FOR EACH ROW WHEN (OLD.sku = '2') EXECUTE FUNCTION nothing()`)
	c.Do(t, "POST", importPath+"?skip_invalid", mugs(1, 3, "2")).Want(200, counts(0, 2, 0, 1), `"line":3`)
}

func TestImportHoldsUpNoSaleAndUndoesNone(t *testing.T) {
	w, c := shop(t)
	c.Do(t, "POST", importPath, "sku,name,price,currency,stock\n1,a,1,USD,5\n2,b,1,USD,5\n3,c,1,USD,5").Want(200)
	till := w.Connect()
	_, err := till.Exec(t.Context(), `BEGIN; UPDATE products SET stock = 4 WHERE id = 2`)
	w.OK(err)

	const prices = "sku,price\n1,2\n2,2\n3,2"
	answer := make(chan apitest.Response, 1)
	go func() { answer <- c.Do(t, "POST", importPath, prices) }()
	c.AwaitBody(t, "/products/3", `"price_minor":200,`)
	c.Do(t, "POST", "/products/1/stock-adjustments", `{"delta":-1}`).Want(200, `"price_minor":200,`)
	(<-answer).Want(503, "updated: 2,", "locked")

	_, err = till.Exec(t.Context(), `COMMIT`)
	w.OK(err)
	c.Do(t, "POST", importPath, prices).Want(200, counts(0, 1, 2, 0))
	c.Get(t, "/products/2").Want(200, `"price_minor":200,`, `"stock":4`)
}

func TestAnImportThatIsCutOffIsCompletedByTheNext(t *testing.T) {
	w, c := shop(t)
	c.Do(t, "POST", importPath, mugs(1, 150, "1")).Want(200)
	// The second transaction of the import stops here.
	w.Exec(`CREATE FUNCTION gate() RETURNS trigger LANGUAGE plpgsql SET lock_timeout = 0 AS 'BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NEW; END';
		CREATE TRIGGER gate BEFORE UPDATE ON products FOR EACH ROW WHEN (OLD.sku = '120') EXECUTE FUNCTION gate()`)
	release := w.Lock(`SELECT pg_advisory_xact_lock(1)`)
	answer := make(chan apitest.Response, 1)
	go func() { answer <- c.Do(t, "POST", importPath, mugs(1, 150, "2")) }()
	w.Await(`SELECT bool_or(pg_terminate_backend(pid)) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'`)
	(<-answer).Want(503, "updated: 100,")
	release()
	c.Do(t, "POST", importPath, mugs(1, 150, "2")).Want(200, counts(0, 50, 100, 0))

	// Nor does half an upload pass for a file.
	cut, sender := io.Pipe()
	go func() {
		_, _ = io.WriteString(sender, mugs(1, 150, "3")+"\n")
		_ = sender.CloseWithError(context.Canceled)
	}()
	if _, err := c.Client.Send(t.Context(), "POST", importPath, cut); !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	c.Do(t, "POST", importPath, mugs(1, 150, "2")).Want(200, counts(0, 0, 150, 0))
}

func export(t *testing.T, c *apitest.Client, format string) string {
	t.Helper()
	return c.Get(t, "/products/export?format="+format).Want(200).Body
}

func TestAnExportImportsUnchanged(t *testing.T) {
	w, c := shop(t)
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"=", "+", "-", "@", "'", "'", `"`, `="`, ",", ";", "|", " ", "0", "007", "1.2E+3", "1,234", `\`, `\n`, "[", "{", "sku",
		"é", "e\u0301", "茶", "👩\u200d🍳", "\u200b", "\ufeff", "\ufffd", "\u00a0", "＝", "https://", "\t", "\n", "\r", "\r\n"}
	text := func(most, choice int) (s string) {
		for range random.IntN(most + 1) {
			s += pieces[random.IntN(choice)]
		}
		return s
	}
	anything, oneLine := len(pieces), len(pieces)-4
	var bodies []string
	for n := range 300 {
		body, err := json.Marshal(map[string]any{
			"sku": fmt.Sprint(text(3, oneLine), "#", n, text(2, oneLine)), "name": text(3, anything) + "n" + text(3, anything),
			"description": text(8, anything), "category": text(3, anything), "active": n%2 == 0,
			"compare_at_minor": random.Int64N(1 << random.IntN(54)), "stock_policy": []string{"counted", "backorder", "uncounted"}[n/3%3],
			"price_minor": random.Int64N(1 << random.IntN(54)), "stock": random.Int64N(1 << random.IntN(54)), "currency": []string{"USD", "JPY", "KWD"}[n%3],
			"images": []string{text(4, oneLine) + "i", "j" + text(4, oneLine)}[:n%3], "attributes": map[string]string{text(2, anything): text(4, anything)},
		})
		w.OK(err)
		bodies = append(bodies, string(body))
	}
	c.Do(t, "POST", importPath, strings.Join(bodies, "\n")).Want(200, counts(300, 0, 0, 0))
	w.Exec(`UPDATE products SET sku = CASE id WHEN 1 THEN '4.00638E+12' WHEN 2 THEN '="007"' ELSE sku END,
		attributes = ' {"z": 1e2, "a": [1.0, "\u00e9"]}' WHERE id <= 3`)
	const digest = `SELECT md5(string_agg((sku, name, description, category, price_minor, currency, stock, active, images, attributes::jsonb, compare_at_minor, stock_policy)::text, '' ORDER BY id)) FROM products`
	want := testkit.Query[string](w, digest)

	records, err := csv.NewReader(strings.NewReader(export(t, c, "csv"))).ReadAll()
	if err != nil || len(records) != 301 {
		t.Fatalf("the export has %d records, %v", len(records), err)
	}
	for _, record := range records {
		for _, cell := range record {
			if strings.IndexAny(cell, "\t\r") == 0 || strings.IndexAny(strings.TrimSpace(cell), "=+-@") == 0 {
				t.Errorf("a spreadsheet would run %q", cell)
			}
		}
	}
	for _, format := range []string{"csv", "ndjson"} {
		file := export(t, c, format)
		c.Do(t, "POST", importPath, file).Want(200, counts(0, 0, 300, 0))
		w.Exec(`TRUNCATE products`)
		c.Do(t, "POST", importPath, file).Want(200, counts(300, 0, 0, 0))
		if testkit.Query[string](w, digest) != want {
			t.Errorf("the catalog that comes from the %s export differs", format)
		}
	}

	w.Exec(`TRUNCATE products; INSERT INTO products (sku, name, price_minor, currency)
		VALUES ('A', 'a', 1, 'USD'), (E'A\u200B', 'its twin', 2, 'USD'), (E'\u200B', 'unseen', 3, 'USD')`)
	c.Do(t, "POST", importPath, export(t, c, "csv")).Want(200, counts(0, 0, 3, 0))
}

func TestAnExportIsOneSnapshotAndIsCutIfItFails(t *testing.T) {
	w, c := shop(t)
	w.Exec(`INSERT INTO products (sku, name, description, price_minor, currency)
		SELECT i, 'old', repeat('x', 100000), 1, 'USD' FROM generate_series(1, 300) AS i`) // more than the sockets hold
	begin := func() io.Reader {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, c.URL+"/products/export", nil)
		w.OK(err)
		request.Header.Set("Authorization", "Bearer "+c.Token)
		response, err := new(http.Transport).RoundTrip(request)
		w.OK(err)
		t.Cleanup(func() { _ = response.Body.Close() })
		return response.Body
	}

	download := begin()
	c.Do(t, "PATCH", "/products/300", `{"name":"new"}`).Want(200)
	if file, err := io.ReadAll(download); err != nil || strings.Count(string(file), ",old,") != 300 {
		t.Errorf("the export has %d old products, %v", strings.Count(string(file), ",old,"), err)
	}

	w.Exec(`ALTER TABLE products ALTER name DROP NOT NULL; DROP TRIGGER search_update ON products; UPDATE products SET name = NULL WHERE id = 5`)
	if _, err := io.Copy(io.Discard, begin()); err == nil {
		t.Error("an export that failed on its fifth product ends as a whole one does")
	}
}
