package product

import (
	"context"

	"example.com/shelflife"
	"example.com/shelflife/pg"
	"example.com/shelflife/relay"
)

// Caches is all that the catalog keeps on a hub. Only Products holds a product's data. The
// others hold ids and counts, so a change of stock or description leaves them alone.
type Caches struct {
	Products *shelflife.Cache[int64, Rendered]
	// SKUs leads from the TextKey of a SKU to the id of its product.
	SKUs     *shelflife.Cache[string, int64]
	Listings *shelflife.Cache[listingKey, listing]
	Menu     *shelflife.Cache[struct{}, string]

	// The trigger announce names these two and SKUs for raw SQL, by the rules of keysOf.
	orders *shelflife.Tag[orderKey]
	counts *shelflife.Tag[struct{}]

	hub       *shelflife.Hub
	store     *Store
	upgrading func() bool
}

// orderKey stands for which active products a category has, and how they rank by one field.
type orderKey struct{ Category, Field string }

// Define adds the catalog's caches to a hub. Entries of another format are misses.
// upgrading is the hub's Options.Upgrading, and may be nil.
func Define(hub *shelflife.Hub, store *Store, format string, upgrading func() bool) *Caches {
	c := &Caches{hub: hub, store: store, upgrading: upgrading}
	c.orders = shelflife.DefineTag[orderKey](hub, "order")
	c.counts = shelflife.DefineTag[struct{}](hub, "counts")
	rows, lists := store.counted(store.db.Fresh), store.counted(store.db.Lists.Fresh)

	// Without a name, its keys are bare ids, as the first release has them.
	c.Products = shelflife.Define(hub, "", loader(rows, store.byID), Spec(format))
	c.SKUs = shelflife.Define(hub, "sku", loader(rows, store.idsBySKU), shelflife.Spec[string, int64]{Format: format})
	c.Listings = shelflife.Define(hub, "listing", loader(lists, store.listings), shelflife.Spec[listingKey, listing]{
		Format: format, Codec: asIs[listing]{},
		KeyTags: func(k listingKey) []shelflife.Key {
			o, _ := parseOrder(k.Sort)
			return []shelflife.Key{c.orders.Key(orderKey{k.Category, o.field()})}
		},
	})
	c.Menu = shelflife.Define(hub, "menu", loader(lists, store.menus), shelflife.Spec[struct{}, string]{
		Format: format, Codec: asIs[string]{},
		KeyTags: func(struct{}) []shelflife.Key { return []shelflife.Key{c.counts.Key(struct{}{})} },
	})
	return c
}

// Spec is how products are cached.
func Spec(format string) shelflife.Spec[int64, Rendered] {
	return shelflife.Spec[int64, Rendered]{Format: format, Codec: renderedCodec{}, Version: func(r Rendered) int64 { return r.Version }}
}

// Service returns the catalog on these caches.
func (c *Caches) Service() *Service { return &Service{store: c.store, products: c, caches: c} }

// Table leads from a row in the primary's log to its product's key.
func (c *Caches) Table() relay.Table {
	return c.Products.From("products", "id").Versioned("version")
}

func (c *Caches) read(ctx context.Context, id int64) (Item, error) { return c.Products.Read(ctx, id) }

func (c *Caches) readMany(ctx context.Context, ids []int64) ([]Item, error) {
	return c.Products.ReadMany(ctx, ids)
}

func (c *Caches) write(ctx context.Context, lock int64, commit func(context.Context) ([]Change, error)) (deferred bool, err error) {
	var locks []shelflife.Key
	if lock != 0 {
		locks = append(locks, c.Products.Key(lock))
	}
	return c.hub.Write(ctx, func(ctx context.Context, touch shelflife.Touch) error {
		changes, err := commit(ctx)
		touched := map[shelflife.Key]bool{} // A batch has the same few tags many times.
		for _, change := range changes {
			for _, key := range c.keysOf(change) {
				if !touched[key] {
					touched[key] = true
					touch(key)
				}
			}
		}
		return err
	}, locks...)
}

// keysOf returns all that a change outdates, and no more.
func (c *Caches) keysOf(change Change) []shelflife.Key {
	before, after := change.before, change.after
	var keys []shelflife.Key
	switch key := c.Products.Key(after.ID); {
	case after.Version == 0:
		keys = append(keys, key.Deleted())
	case change.unchanged:
		keys = append(keys, key.Unchanged(after.Version))
	default:
		keys = append(keys, key.At(after.Version))
	}

	if before.Version == 0 {
		after.Active = true // This may be the retry of the write that took it off its shelf.
	}
	moved := before.shelf() != after.shelf()
	if moved || before.Version == 0 {
		keys = append(keys, c.counts.Key(struct{}{}))
	}
	for _, side := range []State{before, after} {
		if side.Version != 0 && (before.SKU != after.SKU || change.bySKU) {
			keys = append(keys, c.SKUs.Key(TextKey(side.SKU)))
		}
		reorder := func(field string, differs bool) {
			if category := TextKey(side.shelf()); category != "" && (moved || differs) {
				keys = append(keys, c.orders.Key(orderKey{category, field}))
			}
		}
		reorder("id", false)
		reorder("name", before.Name != after.Name)
		reorder("price", before.PriceMinor != after.PriceMinor)
	}
	return keys
}

// loader makes a cache's loader of a read that takes a route.
func loader[K comparable, V any](route pg.Route, read func(context.Context, pg.Route, []K) (map[K]V, pg.Source, error)) shelflife.Loader[K, V] {
	return func(ctx context.Context, keys []K) (map[K]V, error) {
		values, source, err := read(ctx, route, keys)
		shelflife.NoteSource(ctx, string(source))
		return values, err
	}
}

// asIs is the codec of text that needs no encoding.
type asIs[T ~string] struct{}

func (asIs[T]) Encode(text T) ([]byte, error) { return []byte(text), nil }
func (asIs[T]) Decode(data []byte) (T, error) { return T(data), nil }
