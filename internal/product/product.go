// Package product is the catalog: what a product is, the rules it follows, its SQL, and the
// Service that joins the store to a cache. It knows nothing of HTTP.
package product

import (
	"fmt"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"example.com/shelflife/internal/cache"
)

// Format numbers the encoding of a cached product. Raise it whenever the JSON of Product
// changes, so that instances of a rolling deploy never serve each other's bytes.
const Format = 1

// Product is one row of the catalog.
type Product struct {
	ID int64 `json:"id"`
	Fields
	Version   int64     `json:"version"`
	CreatedAt time.Time `json:"created_at"`
	UpdatedAt time.Time `json:"updated_at"`
}

// Fields are the parts of a product that a client sets.
type Fields struct {
	SKU         string         `json:"sku"`
	Name        string         `json:"name"`
	Description string         `json:"description"`
	Category    string         `json:"category"`
	PriceMinor  int64          `json:"price_minor"`
	Currency    string         `json:"currency"`
	Stock       int64          `json:"stock"`
	Active      bool           `json:"active"`
	Images      []string       `json:"images"`
	Attributes  jsontext.Value `json:"attributes"`
}

// defaults returns the fields of a product about which nothing has been said.
func defaults() Fields {
	return Fields{Active: true, Images: []string{}, Attributes: jsontext.Value("{}")}
}

// Key returns the cache key of the product with this id.
func Key(id int64) string {
	return strconv.FormatInt(id, 10)
}

// Decode reads a product back from the Data of a cache.Row.
func Decode(data []byte) (Product, error) {
	var p Product
	if err := json.Unmarshal(data, &p, verbatim()); err != nil {
		return Product{}, fmt.Errorf("decode product: %w", err)
	}
	return p, nil
}

// row encodes the product. It is the only encoder, so the bytes of a version are the same
// whether they come from a write, the primary or the replica.
func (p Product) row() (cache.Row, error) {
	data, err := json.Marshal(p, verbatim())
	if err != nil {
		return cache.Row{}, fmt.Errorf("encode product %d: %w", p.ID, err)
	}
	return cache.Row{Key: Key(p.ID), Version: p.Version, Data: data}, nil
}

func absent(id int64) cache.Row {
	return cache.Row{Key: Key(id), Version: cache.Absent}
}

// verbatim passes stored attributes through as they are. Raw SQL can store JSON that the API
// refuses, such as a duplicate key, and one such row must not break every list that it is in.
func verbatim() json.Options {
	return json.JoinOptions(
		jsontext.PreserveRawStrings(true),
		jsontext.AllowDuplicateNames(true),
		jsontext.AllowInvalidUTF8(true),
	)
}
