package blackbox_test

import (
	"fmt"
	"strings"
	"testing"

	"example.com/shelflife/internal/httpapi/apitest"
)

func (d *deployment) replace(t *testing.T) {
	p := d.create(t, `"stock":5,"active":false,"images":["a.png"],"attributes":{"a":1}`)
	read := d.a.Get(t, p.path()).Body

	edited := strings.NewReplacer(`"name":"Mug"`, `"name":"Cup"`, `"created_at":"20`, `"created_at":"19`).Replace(read)
	d.b.Do(t, "PUT", p.path(), edited).Want(200, `"name":"Cup"`, `"stock":5`, `"version":2`, `"created_at":"20`)
	d.b.Do(t, "PUT", p.path(), edited).Want(412, `"current_version":2`)
	d.b.Do(t, "PUT", p.path(), edited, `If-Match: "2"`).Want(412)
	d.b.Do(t, "PUT", d.create(t).path(), read).Want(422, `"field":"id"`)
	d.post(t, read).Want(422, `"field":"id"`, `"field":"version"`, `"field":"created_at"`)

	d.b.Do(t, "PUT", p.path(), `{"name":"Cup"}`).Want(422, "sku is required", "price_minor is required")
	d.b.Do(t, "PUT", p.path(), body(p.SKU)).Want(200, `"stock":0,"active":true,"images":[],"attributes":{},"version":3`)
}

func (d *deployment) patch(t *testing.T) {
	p := d.create(t, `"description":"old","stock":5,"images":["a.png"],"attributes":{"z":1.0,"size":{"w":1,"h":2}}`)
	d.a.Do(t, "PATCH", p.path(), `{"description":null,"images":["b.png"],"attributes":{"size":{"h":null},"new":"<&>"}}`,
		"Content-Type: application/merge-patch+json").
		Want(200, `"name":"Mug","description":""`, `"stock":5`, `"images":["b.png"]`, `"attributes":{"z":1.0,"size":{"w":1},"new":"<&>"}`)

	d.a.Do(t, "PATCH", p.path(), `{"price_minor":null,"name":null}`).Want(422, `"field":"price_minor"`, `"field":"name"`)
	d.a.Do(t, "PATCH", p.path(), `{"stock":1,"colour":null}`).Want(422, `"field":"colour"`)
	d.a.Do(t, "PATCH", p.path(), `[{"op":"remove","path":"/stock"}]`).Want(400, "must be one JSON object")
	d.a.Do(t, "PATCH", p.path(), `{"stock":1,"version":1}`).Want(412)
	d.b.Get(t, p.path()).Want(200, `"stock":5`, `"version":2`)
}

func (d *deployment) duplicateSKU(t *testing.T) {
	owner, other := d.create(t), d.create(t)
	named := fmt.Sprintf(`"existing_id":%d,`, owner.ID)
	d.post(t, body(" "+owner.SKU)).Want(409, named)
	d.a.Do(t, "PUT", other.path(), body(owner.SKU)).Want(409, named)
	d.a.Do(t, "PATCH", other.path(), `{"sku":"`+owner.SKU+`"}`).Want(409, named)
	d.a.Do(t, "PATCH", other.path(), `{"sku":"`+unique()+`"}`).Want(200, `"version":2`)
}

func (d *deployment) stock(t *testing.T) {
	p := d.create(t, `"stock":2`)
	adjust := func(body string) apitest.Response { return d.a.Do(t, "POST", p.path()+"/stock-adjustments", body) }
	adjust(`{"delta":-3}`).Want(409, "has 2 in stock")
	adjust(`{"delta":9007199254740991}`).Want(409, "limit")
	for _, bad := range []string{`{}`, `{"delta":null}`, `{"delta":0.5}`, `{"delta":"1"}`, `{"Delta":1}`, `{"delta":-9223372036854775808}`} {
		adjust(bad).Want(422, `"field":"delta"`)
	}
	adjust(`{"delta":1,"reason":"return"}`).Want(422, `"field":"reason"`)
	adjust(`{"delta":-2}`).Want(200, `"stock":0`).WantHeader("ETag", `"2"`)
	adjust(`{"delta":7}`).Want(200, `"stock":7`)
}

func (d *deployment) ifMatch(t *testing.T) {
	for _, write := range []struct {
		method, suffix, body string
		status               int
	}{
		{"PUT", "", body("%s"), 200},
		{"PATCH", "", `{"name":"%s"}`, 200},
		{"POST", "/stock-adjustments", `{"delta":1}`, 200},
		{"DELETE", "", "", 204},
	} {
		for _, good := range []string{`"2"`, `2`, `"1", "2"`, `*`} {
			p := d.create(t)
			send := func(tags string) apitest.Response {
				return d.b.Do(t, write.method, p.path()+write.suffix, strings.ReplaceAll(write.body, "%s", p.SKU), "If-Match: "+tags)
			}
			d.b.Get(t, p.path())
			d.sql(t, fmt.Sprint("UPDATE products SET stock = 1 WHERE id = ", p.ID)) // the cache may not know yet

			if good == `"2"` {
				for _, stale := range []string{`"1"`, `3`, `"abc"`, ``} {
					send(stale).Want(412, `"current_version":2`).WantHeader("ETag", `"2"`)
				}
				send(`W/"2"`).Want(412, "weak", `"current_version":2`)
			}
			send(good).Want(write.status)
		}
	}
}

func (d *deployment) idempotency(t *testing.T) {
	sku, key := unique(), "Idempotency-Key: "+unique()
	first := d.post(t, body(sku), key).Want(201).WantHeader("Idempotent-Replayed", "")
	p := apitest.Decode[product](first)
	d.a.Do(t, "PATCH", p.path(), `{"name":"Cup"}`).Want(200)

	respelled := `{ "currency": "usd", "price_minor": 100, "name": "Mug", "sku": "` + sku + `" }`
	d.b.Do(t, "POST", "/products", respelled, key).
		Want(201, first.Body).WantHeader("Location", p.path()).WantHeader("Idempotent-Replayed", "true")
	d.post(t, body(unique()), key).Want(422, "Idempotency-Key")

	adjust := func(p product, delta int, headers ...string) apitest.Response {
		return d.b.Do(t, "POST", p.path()+"/stock-adjustments", fmt.Sprintf(`{"delta":%d}`, delta), headers...)
	}
	adjust(p, 1, key).Want(422)

	key = "Idempotency-Key: " + unique()
	adjust(p, -1, key).Want(409) // a refusal does not use up the key
	adjust(p, 5).Want(200)
	sold := adjust(p, -1, key, "If-Match: 3").Want(200, `"stock":4`)
	adjust(p, -1, key, "If-Match: 3").Want(200, sold.Body)
	adjust(p, -2, key).Want(422)
	adjust(d.create(t), -1, key).Want(422)
	d.a.Get(t, p.path()).Want(200, sold.Body)

	d.a.Do(t, "DELETE", p.path(), "").Want(204)
	adjust(p, -1, key).Want(200, sold.Body)
	d.a.Get(t, p.path()).Want(404)

	for _, bad := range []string{"", strings.Repeat("k", 256), "\xff"} {
		d.post(t, body(unique()), "Idempotency-Key: "+bad).Want(400, "Idempotency-Key")
	}
}

func (d *deployment) bearerToken(t *testing.T) {
	p := d.create(t)
	for _, credentials := range []string{"", "Bearer", "Bearer wrong", "Bearer " + d.a.Token + "x", "Basic " + d.a.Token, d.a.Token} {
		header := "Authorization: " + credentials
		d.post(t, body(unique()), header).Want(401)
		d.a.Do(t, "PUT", p.path(), body(p.SKU), header).Want(401)
		d.a.Do(t, "PATCH", p.path(), `{}`, header).Want(401)
		d.a.Do(t, "DELETE", p.path(), "", header).Want(401)
		d.a.Do(t, "POST", p.path()+"/stock-adjustments", `{"delta":1}`, header).Want(401)
		d.a.Get(t, p.path(), header).Want(200, `"version":1`)
	}
	d.a.Do(t, "DELETE", p.path(), "", "Authorization: bearer  "+d.a.Token, "Origin: https://admin.example").Want(204)
}
