package blackbox_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"example.com/shelflife/internal/httpapi/apitest"
)

func basket(items ...string) string { return `{"items":[` + strings.Join(items, ",") + `]}` }

func (p product) byID(delta int) string  { return fmt.Sprintf(`{"id":%d,"delta":%d}`, p.ID, delta) }
func (p product) bySKU(delta int) string { return fmt.Sprintf(`{"sku":%q,"delta":%d}`, p.SKU, delta) }

func (d *deployment) basket(t *testing.T) {
	mug, jug, cup := d.create(t, `"stock":5`), d.create(t, `"stock":1`), d.create(t)
	send := func(body string, headers ...string) apitest.Response {
		return d.a.Do(t, http.MethodPost, "/stock-adjustments", body, headers...)
	}
	send(basket(cup.byID(-1), mug.byID(-1), jug.bySKU(-2))).Want(409,
		fmt.Sprintf(`"short":[{"id":%d,"sku":%q,"available":0},{"id":%d,"sku":%q,"available":1}]`, cup.ID, cup.SKU, jug.ID, jug.SKU))
	d.a.Do(t, http.MethodPost, mug.path()+"/stock-adjustments", `{"delta":-6}`).Want(409, `"available":5`)
	for body, cause := range map[string]string{
		basket():                            "between 1 and 100",
		`{}`:                                "between 1 and 100",
		`{"items":{}}`:                      "must be an array",
		basket(mug.byID(-1), mug.byID(-1)):  "as items/0 does",
		basket(mug.byID(-1), mug.bySKU(-1)): "as items/0 does",
		basket(mug.byID(-1), `{"sku":"no such SKU","delta":1}`):      "items/1 is unknown",
		basket(mug.byID(-1), `{"id":9007199254740991,"delta":1}`):    "items/1 is unknown",
		basket(`{"id":1,"sku":"A","delta":1}`):                       "either id or sku",
		basket(`{"id":1,"qty":1}`):                                   "items/0/delta is required",
		basket(`{"sku":" ","delta":1}`):                              "items/0/sku must not be empty",
		basket(`{"id":1,"delta":1.5}`, `7`):                          "items/1 must be an object",
		basket(strings.Repeat(mug.byID(-1)+",", 100) + mug.byID(-1)): "not 101",
	} {
		send(body).Want(422, cause)
	}
	d.b.Get(t, mug.path()).Want(200, `"stock":5,`).WantHeader("ETag", fmt.Sprintf(`"%d"`, mug.Version))

	key, order := "Idempotency-Key: "+unique(), basket(jug.bySKU(-1), mug.byID(-2))
	first := send(order, key).Want(200)
	if got := apitest.Decode[page](first).Items; len(got) != 2 || got[0].ID != jug.ID || got[0].Stock != 0 || got[1].Stock != 3 {
		t.Errorf("the basket left %+v", got)
	}
	d.b.Do(t, http.MethodPost, "/stock-adjustments", order, key).Want(200, first.Body).WantHeader("Idempotent-Replayed", "true")
	send(basket(mug.byID(-2)), key).Want(422, "different request")
	d.b.Get(t, mug.path()).Want(200, `"stock":3,`)
}

// Baskets name their products in any order and either way, on both instances.
func (d *deployment) overlappingBaskets(t *testing.T) {
	const stock, buyers = 25, 60
	var products [4]product
	var sold [4]atomic.Int64
	for i := range products {
		products[i] = d.create(t, fmt.Sprint(`"stock":`, stock))
	}
	random := rand.New(rand.NewPCG(1, 2))
	var all sync.WaitGroup
	for buyer := range buyers {
		picked := random.Perm(len(products))[:2+buyer%2]
		var items []string
		for _, i := range picked {
			items = append(items, []string{products[i].byID(-1), products[i].bySKU(-1)}[random.IntN(2)])
		}
		all.Go(func() {
			switch answer := d.instance(buyer/2).Do(t, http.MethodPost, "/stock-adjustments", basket(items...)); answer.Status {
			case http.StatusOK:
				for _, i := range picked {
					sold[i].Add(1)
				}
			case http.StatusConflict:
			default:
				t.Errorf("a basket got %d: %s", answer.Status, answer.Body)
			}
		})
	}
	all.Wait()
	soldOut := false
	for i, p := range products {
		d.b.Get(t, p.path()).Want(200, fmt.Sprintf(`"stock":%d,`, stock-sold[i].Load()))
		soldOut = soldOut || sold[i].Load() == stock
	}
	if !soldOut {
		t.Error("demand exceeds the stock, and nothing sold out")
	}
}

func (d *deployment) ifNoneMatchOnWrites(t *testing.T) {
	p := d.create(t, `"stock":1`)
	current := fmt.Sprintf(`"%d"`, p.Version)
	for _, write := range [][3]string{
		{http.MethodPut, p.path(), body(p.SKU)}, {http.MethodPatch, p.path(), `{"stock":2}`},
		{http.MethodPost, p.path() + "/stock-adjustments", `{"delta":-1}`}, {http.MethodDelete, p.path(), ""},
	} {
		for _, tags := range []string{"*", current, `"0", W/` + current} {
			d.a.Do(t, write[0], write[1], write[2], "If-None-Match: "+tags).Want(412, "If-None-Match").WantHeader("ETag", current)
		}
	}
	d.a.Do(t, http.MethodDelete, p.path(), "", `If-None-Match: "0"`, "If-Match: "+current).Want(204)
	d.a.Do(t, http.MethodDelete, p.path(), "", "If-None-Match: *").Want(404)
}
