// Package product is the catalog's rules: what a product is, what each request does to it, and
// the Service that joins a Store to its caches. caches.go has the steps of a write.
// It knows neither SQL, which is in package productsql, nor HTTP.
package product

import (
	"reflect"
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// Product is one row of the catalog. The zero Product stands for none.
type Product struct {
	ID int64 `json:"id"`
	Fields
	Version   int64     `json:"version"`
	CreatedAt time.Time `json:"created_at"`
	UpdatedAt time.Time `json:"updated_at"`
}

// Fields are the parts of a product that a client sets. Those that JSON leaves out when they are zero
// are younger than the others: stored ETags and idempotency keys stand for JSON that lacks them.
type Fields struct {
	SKU            string         `json:"sku"`
	Name           string         `json:"name"`
	Description    string         `json:"description"`
	Category       string         `json:"category"`
	PriceMinor     int64          `json:"price_minor"`
	Currency       string         `json:"currency"`
	CompareAtMinor int64          `json:"compare_at_minor,omitzero"` // the regular price during a sale, and else 0
	Stock          int64          `json:"stock"`
	StockPolicy    StockPolicy    `json:"stock_policy,omitzero"`
	Active         bool           `json:"active"`
	Images         []string       `json:"images"`
	Attributes     jsontext.Value `json:"attributes"`
}

// defaults returns the fields of a product about which nothing has been said.
func defaults() Fields {
	return Fields{Active: true, Images: []string{}, Attributes: jsontext.Value("{}")}
}

// Equal reports whether all the fields are the same.
func (f Fields) Equal(other Fields) bool { return reflect.DeepEqual(f, other) }

// Key returns the cache key of the product with this id.
func Key(id int64) string {
	return strconv.FormatInt(id, 10)
}

// Exists is false for the zero Product.
func (p Product) Exists() bool { return p.Version != 0 }

// A Ref names a product by its SKU or, if that is empty, by its id.
type Ref struct {
	ID  int64
	SKU string
}

func (r Ref) String() string {
	if r.SKU != "" {
		return "product with the SKU " + strconv.Quote(Excerpt(r.SKU))
	}
	return "product " + Key(r.ID)
}
