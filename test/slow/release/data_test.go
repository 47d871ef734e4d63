//go:build slow

package release

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"example.com/shelflife/internal/app/apptest"
	"example.com/shelflife/internal/httpapi/apitest"
	"example.com/shelflife/internal/stack/stacktest"
	"example.com/shelflife/internal/testkit"
)

// oddProducts are members of bodies that the release accepts.
var oddProducts = []string{
	`"sku":"MUG-1","name":"Mug","category":"Kitchen"`,
	`"sku":"MUG-1\u200b","name":"Mug\u200b","category":"Kitchen\u200b"`,
	`"sku":"MUG\u00a01","name":"Men’s mug","category":"Kitchen\u00a0ware"`,
	`"sku":"CAF\u00c9","name":"Caf\u00e9","category":"Caf\u00e9"`,
	`"sku":"CAFE\u0301","name":"Cafe\u0301","category":"Cafe\u0301"`,
	`"sku":"042","name":"'); DROP TABLE products; -- \"100%\" \\ <b>","category":"a/b?c#{d}"`,
	`"sku":"茶碗","name":"ＳＴＲＡßＥ 👩‍👩‍👧 مرحبا","description":"line\r\nbreak\t\u0001\u2028","images":["ü.png","a,\"b\""]`,
	`"sku":"=1+1","name":"Numbers","active":false,"stock":9007199254740991,"attributes":{"z":1e999999,"a":1.10,"":[-0,null,"\u00e9"]}`,
	fmt.Sprintf(`"sku":%q,"name":%q,"category":%[1]q,"description":%[3]q`, strings.Repeat("鍋", 255), strings.Repeat("😀", 1000), strings.Repeat("é", 100_000)),
}

// twin matches those that look like an earlier one, which only the first release accepts.
var twin = regexp.MustCompile(`^"sku":"(MUG-1\\u200b|CAFE)`)

// oddRows is what only SQL can store, and a SKU of invisible characters, which only the release accepts.
const oddRows = `
	INSERT INTO products (sku, name, category, price_minor, currency, attributes, version, created_at, updated_at) VALUES
		('BY-HAND', ' padded ', ' padded ', 9007199254740991, 'XXX', '{ "k": 1, "k": "\ud800" }', 4000000000000, '0001-01-01Z', '9998-01-01Z'),
		(U&'\200B', U&'\2060', '', 0, 'USD', '{}', 1, now(), now())`

func TestReleasedDataOpensWhole(t *testing.T) {
	for commit, source := range sources {
		t.Run(commit, func(t *testing.T) { openWhole(t, serverOf(source)) })
	}
}

func openWhole(t *testing.T, released string) {
	w := newWorld(t)
	serve := func(server string) (*testkit.Process, *apitest.Client) {
		p := w.serve(server, "--seed", "--redis-timeout=10s")
		return p, apitest.New(t, p.Client.URL, testkit.Token)
	}
	old, c := serve(released)

	type request struct{ path, body, key string }
	firstAnswers := map[request]apitest.Response{}
	post := func(r request) apitest.Response { return c.Do(t, "POST", r.path, r.body, "Idempotency-Key: "+r.key) }
	for i, members := range oddProducts {
		r := request{"/products", `{"price_minor":0,"currency":"eur",` + members + `}`, fmt.Sprint("create-", i)}
		if answer := post(r); answer.Status != 409 || !twin.MatchString(members) {
			firstAnswers[r] = answer.Want(201)
		}
	}
	sale := request{"/products/3/stock-adjustments", `{"delta":5}`, "sale"}
	firstAnswers[sale] = post(sale).Want(200)
	w.Exec(oddRows)
	c.Do(t, "DELETE", "/products/2", "").Want(204) // a sample, which must stay deleted
	deleted := c.Do(t, "POST", "/products", `{"sku":"GONE","name":"Gone","price_minor":1,"currency":"USD"}`).Want(201).Header.Get("Location")
	c.Do(t, "DELETE", deleted, "").Want(204)

	entries := map[string]apitest.Response{}
	for _, path := range testkit.Query[[]string](w.World, `SELECT array_agg('/products/' || id) FROM products`) {
		entries[path] = c.AwaitCacheStatus(t, path, "hit").Want(200)
	}
	pages := readPages(t, c)
	old.Stop()

	_, c = serve(apptest.Server)
	wantSame := func(path string, want apitest.Response) apitest.Response {
		t.Helper()
		got := c.Get(t, path).Want(200).WantHeader("ETag", want.Header.Get("ETag"))
		if got.Body != want.Body {
			t.Errorf("%s is now\n%.1000s\nand was\n%.1000s", path, got.Body, want.Body)
		}
		return got
	}
	for path, want := range entries {
		if got := wantSame(path, want); got.Hit() {
			t.Errorf("%s came from the release's entry, so its row was not read", path)
		}
	}
	w.run(apptest.Server, "audit").WantExit(0, "mismatches: 0")
	w.run(apptest.Server, "drop-slot").WantExit(0)
	w.Await(`NOT EXISTS (SELECT FROM pg_replication_slots WHERE slot_type = 'logical') AND NOT EXISTS (SELECT FROM pg_publication)`)
	for path, want := range pages {
		if got := readPage(t, c, path); !slices.Equal(got.Items, want.Items) {
			t.Errorf("%s lists %v, and listed %v", path, got.Items, want.Items)
		}
	}
	c.Get(t, "/products/2").Want(404)
	c.Get(t, deleted).Want(404)

	for r, first := range firstAnswers {
		post(r).Want(first.Status, first.Body).WantHeader("Idempotent-Replayed", "true")
	}
	post(request{sale.path, `{"delta":6}`, sale.key}).Want(422)

	for _, path := range slices.Sorted(maps.Keys(entries)) {
		before := entries[path]
		after := c.Do(t, "PATCH", path, `{"price_minor":77}`, "If-Match: "+before.Header.Get("ETag")).Want(200, `"price_minor":77,`)
		texts, _, _ := strings.Cut(before.Body, `"price_minor":`)
		if !strings.HasPrefix(after.Body, texts) || after.Version() != before.Version()+1 {
			t.Errorf("a new price turned\n%.1000s\ninto\n%.1000s", before.Body, after.Body)
		}
		if !strings.Contains(texts, "BY-HAND") { // The release would not take that body back either.
			c.Do(t, "PUT", path, after.Body).Want(200, texts)
		}
	}
	created := c.Do(t, "POST", "/products", `{"sku":"GONE","name":"Back","price_minor":1,"currency":"USD"}`).Want(201)
	if path := created.Header.Get("Location"); path == deleted {
		t.Errorf("%s was used again", path)
	}
}

type page struct {
	Items []struct {
		ID int64 `json:"id"`
	} `json:"items"`
	NextCursor string `json:"next_cursor"`
}

// readPage uses encoding/json, which lets the duplicate key in oddRows pass.
func readPage(t *testing.T, c *apitest.Client, path string) (p page) {
	t.Helper()
	stacktest.OK(t, json.Unmarshal([]byte(c.Get(t, path).Want(200, `"id":`).Body), &p))
	return p
}

// readPages walks each order and some searches, and returns the pages by path. The paths hold cursors, which clients keep.
func readPages(t *testing.T, c *apitest.Client) map[string]page {
	t.Helper()
	pages := map[string]page{}
	for _, query := range []string{"sort=id", "sort=-name", "sort=price", "sort=-updated_at", "q=mug", "q=strasse", "q=%E8%8C%B6", "active=false", "sku=042"} {
		for cursor, more := "", true; more; {
			path := "/products?limit=7&" + query + cursor
			p := readPage(t, c, path)
			pages[path], cursor, more = p, "&cursor="+p.NextCursor, p.NextCursor != ""
		}
	}
	return pages
}
