//go:build slow

package guards_test

const movedProduct = "TestProductThatHasMovedIsNotServedInItsOldPlace"

var catalogGuards = []mutation{
	{
		"checking the SKU of the product that an id leads to", "internal/product/sku.go",
		[]edit{{" || TextKey(item.Value.sku()) != key", ""}},
		"internal/product", movedProduct, wrongRead,
	},
	{
		"checking the category of a page's products", "internal/product/category.go",
		[]edit{{"TextKey(p.shelf()) != category || ", ""}},
		"internal/product", movedProduct, wrongRead,
	},
	{
		"checking what a page's products are sorted by", "internal/product/category.go",
		[]edit{{" || from.Value.entry(i) != o.entry(p.ID, p.Name, p.PriceMinor)", ""}},
		"internal/product", movedProduct, wrongRead,
	},
	{
		"the Sync after a write", "internal/product/caches.go",
		[]edit{{"c.Hub.Write(ctx, func", "func(ctx context.Context, commit func(context.Context, shelflife.Touch) error) error { return commit(ctx, nil) }(ctx, func"}},
		"internal/product", "TestRetrySyncsForAWriterThatDied", wrongRead,
	},
	{
		"the relay's wait for a commit to show", "pg/slot_stream.go",
		[]edit{{"len(xids) > 0; pause", "len(xids) < 0; pause"}},
		"test/relay", "TestRelayWaitsUntilTheCommitIsVisible", "came before the commit showed",
	},
}
