//go:build slow

package guards_test

const (
	movedProduct = "TestProductThatHasMovedIsNotServedInItsOldPlace"
	wrongAnswer  = "wrong read after"
)

var catalogGuards = []mutation{
	{
		"checking the SKU of the product that an id leads to", "internal/product/sku.go",
		[]edit{{" || TextKey(item.Value.sku()) != key", ""}},
		"internal/product", movedProduct, wrongAnswer,
	},
	{
		"checking the category of a page's products", "internal/product/category.go",
		[]edit{{"TextKey(p.shelf()) != category || ", ""}},
		"internal/product", movedProduct, wrongAnswer,
	},
	{
		"checking what a page's products are sorted by", "internal/product/category.go",
		[]edit{{" || from.Value.entry(i) != o.entry(p.ID, p.Name, p.PriceMinor)", ""}},
		"internal/product", movedProduct, wrongAnswer,
	},
	{
		"invalidating where a product was", "internal/product/caches.go",
		[]edit{{"[]State{before, after}", "[]State{after}"}},
		"internal/product", "TestStorefrontIsRightAfterEachWrite", wrongAnswer,
	},
	{
		"invalidating the tags of an unchanged row", "internal/product/change.go",
		[]edit{{"Change{after: s, unchanged: true}", "Change{before: s, after: s, unchanged: true}"}},
		"internal/product", "TestRetryInvalidatesForAWriterThatDied", wrongAnswer,
	},
	{
		"invalidating the SKU that a write went by", "internal/product/caches.go",
		[]edit{{" || change.bySKU", ""}},
		"internal/product", "TestWriteBySKUIsSeenByThatSKU", wrongAnswer,
	},
	{
		"leaving SKUs uncached beside the first release", "internal/product/sku.go",
		[]edit{{"!s.caches.upgrading()", "true"}},
		"internal/product", "TestStorefrontIsRightBesideTheFirstRelease", wrongAnswer,
	},
}
