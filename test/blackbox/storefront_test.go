package blackbox_test

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"example.com/shelflife/internal/httpapi/apitest"
)

func skuPath(sku string) string { return "/products/by-sku/" + url.PathEscape(sku) }

func shelfPath(category string) string {
	return "/categories/" + url.PathEscape(category) + "/products"
}

func (d *deployment) bySKU(t *testing.T) {
	for _, odd := range []string{"", "/A/", "%2F 100%", "?#+&;", " кружка 杯"} {
		sku := unique() + odd
		d.b.AwaitCacheStatus(t, skuPath(sku), "hit").Want(404, "SKU")
		created := d.post(t, body(sku)).Want(201)
		d.b.Get(t, skuPath(sku)).Want(200, created.Body)
		d.b.AwaitCacheStatus(t, skuPath(" "+sku+"\u200b")+"/", "hit").Want(200, created.Body)
	}

	// The SKU passes to a product that is at the same version.
	first, second := d.create(t), d.create(t)
	d.a.Do(t, "PATCH", first.path(), `{"stock":1}`).Want(200)
	held := "If-None-Match: " + d.b.Do(t, "HEAD", skuPath(first.SKU), "").Want(200).Header.Get("ETag")
	d.b.Get(t, skuPath(first.SKU), held).Want(304)
	d.a.Do(t, "DELETE", first.path(), "").Want(204)
	d.b.Get(t, skuPath(first.SKU), held).Want(404)
	d.a.Do(t, "PATCH", second.path(), fmt.Sprintf(`{"sku":%q}`, first.SKU)).Want(200)
	d.b.Get(t, skuPath(first.SKU), held).Want(200, fmt.Sprintf(`{"id":%d,`, second.ID))
	d.b.Get(t, skuPath(second.SKU)).Want(404)

	for path, cause := range map[string]string{
		skuPath(" "): "must not be empty", skuPath("\x00"): "NUL", skuPath("\xff"): "UTF-8",
		skuPath(strings.Repeat("é", 256)): "the limit is 255", skuPath("A") + "?x=1": "takes none",
	} {
		d.a.Get(t, path).Want(400, cause)
	}
	d.a.Get(t, "/products/by-sku/A/B").Want(404, "%2F")
}

func (d *deployment) putBySKU(t *testing.T) {
	const mug = `{"name":"Mug","price_minor":100,"currency":"usd","attributes":{"a": 1}}`
	sku := unique() + "/1"
	put := func(body string, headers ...string) apitest.Response {
		return d.a.Do(t, "PUT", skuPath(sku), body, headers...)
	}
	put(mug, "If-Match: *").Want(412, "no such product")
	put(body(sku, `"id":1`)).Want(422, "leave it out")
	put(body("another")).Want(422, "by its id")
	put(`{"name":"Mug"}`).Want(422, "price_minor is required")
	d.a.Do(t, "PUT", skuPath("\u200b"), mug).Want(422, "invisible")
	d.a.Do(t, "PUT", skuPath(sku), mug, "Authorization: Bearer wrong").Want(401)
	d.b.Get(t, skuPath(sku)).Want(404)

	created := put(mug, "If-None-Match: *").Want(201)
	p, tag := apitest.Decode[product](created), created.Header.Get("ETag")
	created.WantHeader("Location", p.path())
	d.b.Get(t, skuPath(sku)).Want(200, created.Body).WantHeader("ETag", tag)
	put(mug, "If-None-Match: *").Want(412).WantHeader("ETag", tag)
	put(mug).Want(200, created.Body)
	put(created.Body).Want(200, created.Body)
	put(body(sku, fmt.Sprint(`"id":`, p.ID+1))).Want(422, "belongs to product")

	replaced := put(body(sku, `"stock":3`), "If-Match: "+tag).Want(200, `"stock":3,`, `"attributes":{}`)
	d.b.Get(t, p.path()).Want(200, replaced.Body)
	put(mug, "If-Match: "+tag).Want(412)
	put(created.Body).Want(412)

	// Of those that race to create one, the others replace it.
	contested, creators := unique(), 0
	for _, answer := range d.together(8, func(i int, c *apitest.Client) apitest.Response {
		return c.Do(t, "PUT", skuPath(contested), body(contested, fmt.Sprint(`"stock":`, i)))
	})() {
		if answer.Status == 201 {
			creators++
		} else {
			answer.Want(200)
		}
	}
	if creators != 1 {
		t.Errorf("%d requests created the product", creators)
	}
}

// wantShelf walks a category in each order, beside the list that must give the same pages.
func (d *deployment) wantShelf(t *testing.T, category string, count int) {
	t.Helper()
	for _, sort := range []string{"id", "name", "-price"} {
		for cursor, more := "", true; more; more = cursor != "" {
			query := "sort=" + sort + "&limit=2&cursor=" + cursor
			want := d.a.Get(t, "/products?active=true&category="+url.QueryEscape(category)+"&"+query).Want(200)
			d.b.Get(t, shelfPath(category)+"?"+query).Want(200, want.Body)
			cursor = apitest.Decode[page](want).NextCursor
		}
	}
	menu := d.b.Get(t, "/categories").Want(200)
	if count > 0 {
		menu.Want(200, fmt.Sprintf(`{"name":%q,"products":%d}`, category, count))
	} else if strings.Contains(menu.Body, category) {
		t.Errorf("an empty category is in the menu: %s", menu.Body)
	}
}

func (d *deployment) categories(t *testing.T) {
	kitchen, garden := unique()+" Küche/100%", unique()
	d.wantShelf(t, kitchen, 0)
	in := fmt.Sprintf(`"category":%q`, kitchen)
	mug, jug, cup := d.create(t, in, `"stock":5`), d.create(t, in), d.create(t, in)
	d.wantShelf(t, kitchen, 3)

	menuTag := "If-None-Match: " + d.b.AwaitCacheStatus(t, "/categories", "hit").Header.Get("ETag")
	pageTag := "If-None-Match: " + d.b.AwaitCacheStatus(t, shelfPath(kitchen), "hit").Header.Get("ETag")
	d.a.Get(t, shelfPath(kitchen), pageTag).Want(304)
	d.a.Do(t, "POST", "/stock-adjustments", basket(mug.bySKU(-1))).Want(200)
	d.b.Get(t, shelfPath(kitchen), pageTag).Want(200, `"stock":4,`)
	if menu := d.b.Get(t, "/categories", menuTag).Want(304); !menu.Hit() {
		t.Errorf("after a sale the menu is %s", menu.CacheStatus())
	}

	d.a.Do(t, "PATCH", mug.path(), `{"price_minor":900,"name":"Zarf"}`).Want(200)
	d.wantShelf(t, kitchen, 3)
	d.a.Do(t, "PATCH", jug.path(), fmt.Sprintf(`{"category":%q}`, garden)).Want(200)
	d.wantShelf(t, kitchen, 2)
	d.wantShelf(t, garden, 1)
	d.b.Get(t, "/categories", menuTag).Want(200)
	d.a.Do(t, "PATCH", cup.path(), `{"active":false}`).Want(200)
	d.wantShelf(t, kitchen, 1)
	d.a.Do(t, "DELETE", jug.path(), "").Want(204)
	d.wantShelf(t, garden, 0)

	for query, cause := range map[string]string{
		"sort=updated_at": "must be id, name or price", "limit=101": "between 1 and 100", "cursor=x": "next_cursor", "active=false": "not a known",
	} {
		d.a.Get(t, shelfPath(kitchen)+"?"+query).Want(400, cause)
	}
	d.a.Get(t, shelfPath(" ")).Want(400, "must not be empty")
}

// Each change finds the entries cached, and one that only adds a product leaves no mismatch to notice.
func (d *deployment) rawSQLReachesTheStorefront(t *testing.T) {
	category, sku := unique(), unique()
	d.create(t, fmt.Sprintf(`"category":%q`, category))
	for _, path := range []string{"/categories", shelfPath(category), skuPath(sku)} {
		d.b.AwaitCacheStatus(t, path, "hit")
	}
	d.sql(t, fmt.Sprintf(`INSERT INTO products (sku, name, category, price_minor, currency) VALUES ('%s', 'By hand', '%s', 1, 'USD')`, sku, category))
	d.b.Get(t, skuPath(sku)).Want(200)
	d.wantShelf(t, category, 2)
}
