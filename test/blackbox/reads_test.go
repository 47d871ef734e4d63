package blackbox_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"example.com/shelflife/internal/httpapi/apitest"
	"example.com/shelflife/internal/stack/stacktest"
)

func (d *deployment) lifecycle(t *testing.T) {
	sku := unique()
	created := d.post(t, body(sku)).Want(201, `"sku":"`+sku+`","name":"Mug","description":"","category":"",`+
		`"price_minor":100,"currency":"USD","stock":0,"active":true,"images":[],"attributes":{},"version":1,`)
	path := apitest.Decode[product](created).path()
	created.WantHeader("Location", path).WantHeader("ETag", `"1"`)

	d.b.Get(t, path).Want(200, created.Body).WantHeader("ETag", `"1"`)
	d.b.Do(t, "HEAD", path, "").Want(200).WantHeader("ETag", `"1"`).WantHeader("Content-Length", fmt.Sprint(len(created.Body)))
	for _, tags := range []string{`"1"`, `1`, `W/"1"`, `"7", "1"`, `*`} {
		d.b.Get(t, path, "If-None-Match: "+tags).Want(304).WantHeader("ETag", `"1"`)
	}

	changed := d.a.Do(t, "PATCH", path, `{"price_minor":0}`).Want(200, `"price_minor":0,`).WantHeader("ETag", `"2"`)
	d.b.Get(t, path, `If-None-Match: "1"`).Want(200, changed.Body).WantHeader("ETag", `"2"`)

	d.a.Do(t, "DELETE", path, "").Want(204)
	d.b.Get(t, path).Want(404, "there is no product")
	d.b.Do(t, "DELETE", path, "").Want(404)
	d.b.Do(t, "PUT", path, body(sku)).Want(404)
	d.b.Do(t, "PATCH", path, `{}`).Want(404)
	d.b.Do(t, "POST", path+"/stock-adjustments", `{"delta":1}`).Want(404)

	if again := apitest.Decode[product](d.post(t, body(sku)).Want(201)); again.path() == path {
		t.Errorf("%s was used again", path)
	}
}

func (d *deployment) cacheStatus(t *testing.T) {
	p := d.create(t)
	if first := d.a.Get(t, p.path()).Header.Get("Cache-Status"); !strings.HasPrefix(first, "shelflife; fwd=miss; stored; detail=") {
		t.Errorf("the first read says %q", first)
	}
	// The store follows the answer, so the other instance may have to wait for it, but it loads nothing.
	if second := d.b.Get(t, p.path()).CacheStatus(); !strings.HasSuffix(second, "detail=redis") {
		t.Errorf("the other instance's first read says %q", second)
	}
	d.b.AwaitCacheStatus(t, p.path(), "shelflife; hit; detail=near")

	// "Not found" is cached too, and a create ends it.
	next := product{ID: d.create(t).ID + 1}
	d.b.AwaitCacheStatus(t, next.path(), "hit").Want(404)
	created := d.create(t)
	d.b.Get(t, next.path()).Want(200, created.SKU)

	// With the replica caught up, it serves misses and lists.
	d.a.AwaitCacheStatus(t, "/products", "shelflife; fwd=bypass; detail=replica")
	unknown := product{ID: 1 << 40}
	stacktest.Eventually(t, "a miss from the replica", func() bool {
		unknown.ID++
		return strings.HasSuffix(d.a.Get(t, unknown.path()).Header.Get("Cache-Status"), "detail=replica")
	})
}

func (d *deployment) batch(t *testing.T) {
	x, y, z := d.create(t), d.create(t), d.create(t)
	d.a.Get(t, y.path())
	path := fmt.Sprintf("/products?ids=%d,999999999,%d,%d,%[1]d,0", z.ID, x.ID, y.ID)
	first := d.b.Get(t, path).Want(200)
	got := apitest.Decode[page](first)
	if !slices.Equal(got.Items, []product{z, x, y}) || !slices.Equal(got.Missing, []int64{999999999, 0}) {
		t.Errorf("got %+v", got)
	}
	if status := first.Header.Get("Cache-Status"); !strings.Contains(status, "fwd=miss") {
		t.Errorf("a batch with misses says %q", status)
	}
	d.a.AwaitCacheStatus(t, path, "hit").Want(200, first.Body)

	d.a.Get(t, fmt.Sprintf("/products?ids=%d,+%d,", x.ID, y.ID)).Want(200, x.SKU, y.SKU, `"missing":[]`)
	d.a.Get(t, "/products?ids="+count(100)).Want(200)
	d.a.Get(t, "/products?ids="+count(101)).Want(400, "ids", "100")
}

// count returns "1,2,...,n".
func count(n int) string {
	numbers := make([]string, n)
	for i := range numbers {
		numbers[i] = fmt.Sprint(i + 1)
	}
	return strings.Join(numbers, ",")
}

func (d *deployment) list(t *testing.T) {
	category := unique()
	for i, name := range []string{"cherry", "Apple 100%", "Банан", "damson"} {
		d.post(t, fmt.Sprintf(`{"sku":"%s-%d","name":%q,"category":%[1]q,"price_minor":%[4]d,"currency":"EUR","active":%t}`,
			category, i, name, 100*(4-i), i != 3)).Want(201)
	}
	for query, want := range map[string]string{
		"":                                      "cherry,Apple 100%,Банан,damson",
		"limit=1&sort=-id":                      "damson,Банан,Apple 100%,cherry",
		"limit=3&sort=name":                     "Apple 100%,cherry,damson,Банан",
		"limit=2&sort=price":                    "damson,Банан,Apple 100%,cherry",
		"limit=100&sort=-updated_at&active=1":   "Банан,Apple 100%,cherry",
		"active=false":                          "damson",
		"min_price=200&max_price=300":           "Apple 100%,Банан",
		"sku=" + category + "-2":                "Банан",
		"sku=":                                  "",
		"q=%D0%B1%D0%90%D0%9D":                  "Банан",
		"q=%25":                                 "Apple 100%",
		"q=" + strings.ToLower(category) + "-3": "damson",
		"q=no+such+thing":                       "",
	} {
		var names []string
		for cursor, more := "", true; more; more = cursor != "" {
			got := apitest.Decode[page](d.b.Get(t, "/products?category="+category+"&"+query+"&cursor="+cursor).Want(200))
			for _, p := range got.Items {
				names = append(names, p.Name)
			}
			cursor = got.NextCursor
		}
		if got := strings.Join(names, ","); got != want {
			t.Errorf("%s: got %q, want %q", query, got, want)
		}
	}

	first := apitest.Decode[page](d.a.Get(t, "/products").Want(200))
	if len(first.Items) != 20 {
		t.Errorf("the default page has %d products", len(first.Items))
	}
	d.a.Get(t, "/products?sort=name&cursor="+first.NextCursor).Want(400, "cursor belongs to sort=id")
}

func (d *deployment) routes(t *testing.T) {
	d.a.Get(t, "/healthz").Want(200)
	d.a.Do(t, "HEAD", "/healthz", "").Want(200)
	d.a.Get(t, "/readyz").Want(200, `"primary":"up"`, `"redis":"up"`, `"replica":"up"`)
	d.a.Get(t, "/metrics").Want(200, `route="/products/{id}"`)
	d.a.Get(t, "/openapi.yaml").Want(200, "openapi: 3")
	d.a.Get(t, "/").Want(302).WantHeader("Location", "/docs")

	// The page works offline if all that it loads comes from the instance.
	assets := regexp.MustCompile(`(?:src|href)="([^"]+)"`).FindAllStringSubmatch(d.a.Get(t, "/docs").Want(200).Body, -1)
	if len(assets) == 0 {
		t.Error("the docs page loads nothing")
	}
	for _, asset := range assets {
		d.a.Do(t, "HEAD", asset[1], "").Want(200)
	}

	for _, path := range []string{"/product", "/products/1/stock", "/docs/nothing.js"} {
		d.a.Get(t, path).Want(404, path)
	}
	d.a.Do(t, "BREW", "/coffee", "").Want(404)
	d.a.Do(t, "DELETE", "/products", "").Want(405).WantHeader("Allow", "GET, HEAD, POST")
	d.a.Do(t, "POST", "/products/1/", "").Want(405).WantHeader("Allow", "GET, HEAD, PUT, PATCH, DELETE")
	d.a.Get(t, "/products/1/stock-adjustments").Want(405).WantHeader("Allow", "POST")

	d.a.Get(t, "/nothing", "X-Request-Id: trace-7").Want(404, `"request_id":"trace-7"`).WantHeader("X-Request-Id", "trace-7")
	for _, id := range []string{"<script>", "two words", strings.Repeat("x", 129)} {
		if d.a.Get(t, "/healthz", "X-Request-Id: "+id).Header.Get("X-Request-Id") == id {
			t.Errorf("the request id %q was kept", id)
		}
	}
}
