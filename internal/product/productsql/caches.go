package productsql

import (
	"strconv"

	"example.com/shelflife"
	"example.com/shelflife/internal/product"
	"example.com/shelflife/pg"
)

// Caches is the catalog's caches, and the one that only their loaders read.
type Caches struct {
	product.Caches

	// blocks has the counts that the menu adds up, for each block of ids.
	blocks *shelflife.Cache[int64, []categoryCount]
}

// shelfSQL is the category in whose pages a row is, or NULL for an inactive one.
const shelfSQL = `(CASE WHEN active::boolean THEN text_key(category::text) END)`

// Without these tags, each sale would outdate every SKU, listing and count, as their queries
// find rows by no plain column. A migration installs the triggers.
var (
	skuOwners   = pg.Trigger{Table: "products", Keyspace: "sku_owner", Key: []string{"(text_key(sku::text))"}}
	counts      = pg.Trigger{Table: "products", Keyspace: "counts", Watch: []string{"category", "active"}}
	blockCounts = pg.Trigger{Table: "products", Keyspace: "block_counts", Key: []string{blockSQL}, Watch: counts.Watch}
	// orders has a tag for each field by which a category's products can be sorted.
	orders = map[string]pg.Trigger{
		"id":    {Table: "products", Keyspace: "order_by_id", Key: []string{shelfSQL}},
		"name":  {Table: "products", Keyspace: "order_by_name", Key: []string{shelfSQL}, Watch: []string{"name"}},
		"price": {Table: "products", Keyspace: "order_by_price", Key: []string{shelfSQL}, Watch: []string{"price_minor"}},
	}
)

// Define adds the catalog's caches to a hub.
func Define(hub *shelflife.Hub, store *Store) *Caches {
	skuTag := shelflife.DefineTag[string](hub, skuOwners.Keyspace)
	countsTag := shelflife.DefineTag[struct{}](hub, counts.Keyspace)
	blockTag := shelflife.DefineTag[int64](hub, blockCounts.Keyspace)
	orderTags := map[string]*shelflife.Tag[string]{}
	for field, trigger := range orders {
		orderTags[field] = shelflife.DefineTag[string](hub, trigger.Keyspace)
	}

	rows, lists := store.db.DB, store.db.Lists
	blocks := shelflife.Define(hub, "block", pg.One(lists, loadBlock), shelflife.Spec[int64, []categoryCount]{
		KeyTags: func(block int64) []shelflife.Key { return []shelflife.Key{blockTag.Key(block)} },
	})
	return &Caches{blocks: blocks, Caches: product.Caches{
		Hub: hub, Store: store,
		Products: shelflife.Define(hub, "product", pg.Loader(rows, loadProducts), Spec()),
		SKUs: shelflife.Define(hub, "sku", pg.Loader(rows, loadSKUOwners), shelflife.Spec[string, int64]{
			KeyTags: func(sku string) []shelflife.Key { return []shelflife.Key{skuTag.Key(sku)} },
		}),
		Listings: shelflife.Define(hub, "listing", pg.One(lists, loadListing), shelflife.Spec[product.ListingKey, product.Listing]{
			KeyTags: func(k product.ListingKey) []shelflife.Key {
				o, _ := product.ParseOrder(k.Sort)
				return []shelflife.Key{orderTags[o.Field].Key(k.Category)}
			},
		}),
		Menu: shelflife.Define(hub, "menu", pg.One(lists, menuOfBlocks(blocks.GetMany)), shelflife.Spec[struct{}, string]{
			KeyTags: func(all struct{}) []shelflife.Key { return []shelflife.Key{countsTag.Key(all)} },
		}),
	}}
}

// Spec is how products are cached.
func Spec() shelflife.Spec[int64, product.Rendered] {
	return shelflife.Spec[int64, product.Rendered]{Format: strconv.Itoa(product.Format), KeyColumn: "products.id"}
}
