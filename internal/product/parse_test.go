package product_test

import (
	"testing"

	"example.com/shelflife/internal/product"
)

// A body that is refused gets an Error, which a client can act on, and never a panic or a plain error.
func FuzzParse(f *testing.F) {
	f.Add([]byte(`{"sku":"A","name":"a","price_minor":1,"currency":"usd","images":["a"],"attributes":{"a":[{"b":null}]}}`))
	f.Add([]byte(`{"delta":-1,"stock":null} {`))
	f.Add([]byte("{\"\\ud800\":\"\xff\"}"))
	f.Fuzz(func(t *testing.T, body []byte) {
		_, inputErr := product.ParseInput(body)
		_, patchErr := product.ParsePatch(body)
		_, adjustmentErr := product.ParseAdjustment(body)
		for _, err := range []error{inputErr, patchErr, adjustmentErr} {
			if err != nil && product.CodeOf(err) == 0 {
				t.Errorf("%q: %v", body, err)
			}
		}
	})
}
