package httpapi_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
)

const (
	stocked = "sku,name,category,price,currency,stock,stock_policy\n" +
		"FEW,a,c,1,USD,1,\nOWED,b,c,1,USD,1,backorder\nFREE,c,c,1,USD,0,Uncounted\nNONE,d,c,1,USD,0,counted"
	takeThree = `{"delta":-3}`
)

func TestTheStockPolicyDecidesASale(t *testing.T) {
	_, c := shop(t)
	c.Do(t, "POST", importPath, stocked).Want(200)
	c.Do(t, "POST", "/products/1/stock-adjustments", takeThree).Want(409, `"available":1`)
	c.Do(t, "POST", "/products/2/stock-adjustments", takeThree).Want(200, `"stock":-2,"stock_policy":"backorder"`)
	c.Do(t, "POST", "/products/2/stock-adjustments", `{"delta":-9007199254740991}`).Want(409)
	for _, replayed := range []string{"", "true"} {
		c.Do(t, "POST", "/products/3/stock-adjustments", takeThree, "Idempotency-Key: k").
			Want(200, `"stock":0,"stock_policy":"uncounted"`).WantHeader("ETag", `"1"`).WantHeader("Idempotent-Replayed", replayed)
	}
	c.Do(t, "POST", "/products/3/stock-adjustments", takeThree, `If-Match: "7"`).Want(412)

	const basket = `{"items":[{"sku":"FREE","delta":-9},{"sku":"OWED","delta":-1},{"sku":"FEW","delta":%d}]}`
	c.Do(t, "POST", "/stock-adjustments", fmt.Sprintf(basket, -2)).Want(409, `"short":[{"id":1,"sku":"FEW","available":1}]`)
	c.Do(t, "POST", "/stock-adjustments", fmt.Sprintf(basket, -1)).Want(200, `"stock":0,"stock_policy":"uncounted"`, `"stock":-3,`, `"stock":0,"active"`)
	c.Do(t, "POST", importPath, export(t, c, "csv")).Want(200, counts(0, 0, 4, 0))
}

func TestOnlyAProductOnBackorderOwesStock(t *testing.T) {
	_, c := shop(t)
	const start = `{"sku":"A","name":"a","price_minor":5,"currency":"USD","stock":-2`
	c.Do(t, "POST", "/products", start+`}`).Want(422, "unless stock_policy is backorder")
	c.Do(t, "POST", "/products", start+`,"stock_policy":"never"}`).Want(422, "counted, backorder or uncounted")
	c.Do(t, "POST", "/products", start+`,"stock_policy":"backorder"}`).Want(201)
	c.Do(t, "PUT", "/products/1", start+`}`).Want(422, `"field":"stock"`)
	c.Do(t, "PATCH", "/products/1", `{"stock":-5}`).Want(200, `"stock":-5,`)
	c.Do(t, "PATCH", "/products/1", `{"stock_policy":null}`).Want(422, `"field":"stock"`)
	c.Do(t, "POST", importPath, "sku,stock_policy\nA,uncounted").Want(422, `"column":"stock"`)
	c.Do(t, "PATCH", "/products/1", `{"stock_policy":null,"stock":0}`).Want(200, `"stock":0,"active"`)
	c.Do(t, "PATCH", "/products/1", `{"stock":-1}`).Want(422, `"field":"stock"`)
}

func TestACompareAtPriceIsSetKeptAndRemoved(t *testing.T) {
	_, c := shop(t)
	const plain, none = `{"name":"a","price_minor":5,"currency":"USD"`, `"currency":"USD","stock"`
	for _, remove := range [][2]string{{"PATCH", `{"compare_at_minor":null}`}, {"PATCH", `{"compare_at_minor":0}`}, {"PUT", plain + `,"sku":"A"}`}} {
		c.Do(t, "PUT", "/products/by-sku/A", plain+`,"compare_at_minor":9}`)
		c.Do(t, "PATCH", "/products/1", `{"price_minor":6}`).Want(200, `"compare_at_minor":9,`)
		c.Do(t, "PUT", "/products/1", c.Get(t, "/products/1").Body).Want(200, `"compare_at_minor":9,`)
		c.Do(t, remove[0], "/products/1", remove[1]).Want(200, none)
	}
	c.Do(t, "PATCH", "/products/1", `{"compare_at_minor":9.99}`).Want(422, "minor units")
	c.Do(t, "PATCH", "/products/1", `{"compare_at_minor":-1}`).Want(422, "between 0 and")
}

func skusIn(list string) string {
	var skus []string
	for _, match := range regexp.MustCompile(`"sku":"(\w+)"`).FindAllStringSubmatch(list, -1) {
		skus = append(skus, match[1])
	}
	return strings.Join(skus, " ")
}

func TestListsFilterOnWhatCanBeBought(t *testing.T) {
	_, c := shop(t)
	c.Do(t, "POST", importPath, stocked).Want(200)
	want := func(query, skus string) {
		t.Helper()
		for _, path := range []string{"/products?", "/products?q=e&", "/categories/c/products?"} {
			if got := skusIn(c.Get(t, path+query).Want(200).Body); got != skus {
				t.Errorf("%s%s lists %v, want %s", path, query, got, skus)
			}
		}
	}
	want("in_stock=true", "FEW OWED FREE")
	want("in_stock=false", "NONE")
	c.Do(t, "POST", "/stock-adjustments", `{"items":[{"id":1,"delta":-1},{"id":2,"delta":-4}]}`).Want(200)
	want("in_stock=true&sort=-name", "FREE OWED")
	c.Get(t, "/products?in_stock=perhaps").Want(400, "true or false")
}

// The row and its key are as earlier releases stored them.
func TestARequestFromBeforeTheNewFieldsStillReplays(t *testing.T) {
	w, c := shop(t)
	const fields = `"sku":"A","name":"a","description":"","category":"","price_minor":5,"currency":"USD","stock":0,"active":true,"images":[],"attributes":{}`
	const answer = `{"id":1,` + fields + `,"version":1,"created_at":"2025-01-01T00:00:00Z","updated_at":"2025-01-01T00:00:00Z"}`
	w.Exec(`INSERT INTO products (sku, name, price_minor, currency, created_at, updated_at) VALUES ('A', 'a', 5, 'USD', '2025-01-01Z', '2025-01-01Z');
		INSERT INTO idempotency_keys (key, fingerprint, product_id, version, response) VALUES ('k', sha256('{` + fields + `}'), 1, 1, '` + answer + `')`)

	const request = `{"sku":"A","name":"a","price_minor":5,"currency":"USD"`
	c.Do(t, "POST", "/products", request+`}`, "Idempotency-Key: k").Want(201, answer).WantHeader("Idempotent-Replayed", "true")
	c.Do(t, "POST", "/products", request+`,"stock_policy":"uncounted"}`, "Idempotency-Key: k").Want(422, "a different request")
	c.Get(t, "/products/1").Want(200, answer).WantHeader("ETag", `"1"`)
}
