package product

import (
	"context"
	"strconv"

	"example.com/shelflife"
	"example.com/shelflife/pg"
)

// Caches is all that the catalog keeps on a hub. Only Products holds a product's data. The
// others hold ids and counts, so a change of stock or description leaves them alone.
type Caches struct {
	Products *shelflife.Cache[int64, Rendered]
	// SKUs leads from the TextKey of a SKU to the id of its product.
	SKUs     *shelflife.Cache[string, int64]
	Listings *shelflife.Cache[listingKey, listing]
	Menu     *shelflife.Cache[struct{}, string]
	// Blocks has the counts that the menu adds up, for each block of ids.
	Blocks *shelflife.Cache[int64, []categoryCount]

	hub   *shelflife.Hub
	store *Store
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
	return &Caches{
		hub: hub, store: store, Blocks: blocks,
		Products: shelflife.Define(hub, "product", pg.Loader(rows, loadProducts), Spec()),
		SKUs: shelflife.Define(hub, "sku", pg.Loader(rows, loadSKUOwners), shelflife.Spec[string, int64]{
			KeyTags: func(sku string) []shelflife.Key { return []shelflife.Key{skuTag.Key(sku)} },
		}),
		Listings: shelflife.Define(hub, "listing", pg.One(lists, loadListing), shelflife.Spec[listingKey, listing]{
			KeyTags: func(k listingKey) []shelflife.Key {
				o, _ := parseOrder(k.Sort)
				return []shelflife.Key{orderTags[o.field()].Key(k.Category)}
			},
		}),
		Menu: shelflife.Define(hub, "menu", pg.One(lists, menuOfBlocks(blocks.GetMany)), shelflife.Spec[struct{}, string]{
			KeyTags: func(all struct{}) []shelflife.Key { return []shelflife.Key{countsTag.Key(all)} },
		}),
	}
}

// Spec is how products are cached.
func Spec() shelflife.Spec[int64, Rendered] {
	return shelflife.Spec[int64, Rendered]{Format: strconv.Itoa(Format), KeyColumn: "products.id"}
}

// Service returns the catalog on these caches.
func (c *Caches) Service() *Service { return &Service{store: c.store, products: c, caches: c} }

func (c *Caches) read(ctx context.Context, id int64) (Item, error) { return c.Products.Read(ctx, id) }

func (c *Caches) readMany(ctx context.Context, ids []int64) ([]Item, error) {
	return c.Products.ReadMany(ctx, ids)
}

// write takes the write locks, commits, unlocks and syncs. It names nothing that has changed: triggers log that.
func (c *Caches) write(ctx context.Context, lock []ref, commit commit) error {
	unlock, err := c.hub.Lock(ctx, c.lockKeys(ctx, lock)...)
	if err != nil {
		return err
	}
	// A refusal syncs too. Else a client could learn of version 5 from a 412, and then read version 4.
	var refused error
	unsynced := c.hub.Write(ctx, func(ctx context.Context, _ shelflife.Touch) error {
		defer unlock()
		_, refused = commit(ctx)
		return nil
	})
	switch code := CodeOf(refused); {
	case unsynced == nil, code == Unavailable, code == Overloaded: // Those two reveal no row.
		return refused
	case refused != nil:
		return &Error{Code: Unavailable, Message: tooSlow + ", and the write was not made", cause: unsynced}
	default:
		return unconfirmed(unsynced)
	}
}

// lockKeys returns the keys of the products that refs name. The write lock only spares needless
// loads, and Postgres locks the rows, so a SKU whose product cannot be found goes without one.
func (c *Caches) lockKeys(ctx context.Context, refs []ref) (keys []shelflife.Key) {
	var named []ref
	var skus []string
	for _, r := range refs {
		if r.sku == "" {
			keys = append(keys, c.Products.Key(r.id))
		} else {
			named, skus = append(named, r), append(skus, TextKey(r.sku))
		}
	}
	if skus == nil {
		return keys
	}
	owners, _ := c.SKUs.ReadMany(ctx, skus)
	for i, owner := range owners {
		if owner.Value == twins {
			exact, _ := c.Service().fresh().find(ctx, named[i])
			owner = answer(exact.Value.ID(), exact)
		}
		if owner.Found {
			keys = append(keys, c.Products.Key(owner.Value))
		}
	}
	return keys
}
