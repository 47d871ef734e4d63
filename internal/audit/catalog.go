package audit

import (
	"fmt"

	"example.com/shelflife"
	"example.com/shelflife/internal/product"
)

// Catalog returns a subject for each of the catalog's caches.
func Catalog(c *product.Caches) []Subject {
	return []Subject{
		Of("product", c.Products, func(e shelflife.Entry) string { return fmt.Sprint("version ", e.Version) }),
		Of("SKU", c.SKUs, func(e shelflife.Entry) string { return "product " + string(e.Data) }),
		Of("category", c.Listings, func(shelflife.Entry) string { return "products in it" }),
		Of("categories", c.Menu, func(shelflife.Entry) string { return "counts" }),
	}
}
