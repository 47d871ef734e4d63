package product

import (
	"context"

	"example.com/shelflife"
)

// Caches is all that the catalog keeps on a hub. Only Products holds a product's data. The
// others hold ids and counts, so a change of stock or description leaves them alone. productsql.Define makes them.
type Caches struct {
	Products *shelflife.Cache[int64, Rendered]
	// SKUs leads from the TextKey of a SKU to the id of its product.
	SKUs     *shelflife.Cache[string, int64]
	Listings *shelflife.Cache[ListingKey, Listing]
	Menu     *shelflife.Cache[struct{}, string]

	Hub   *shelflife.Hub
	Store Store
}

// Service returns the catalog on these caches.
func (c *Caches) Service() *Service { return &Service{store: c.Store, products: c, caches: c} }

func (c *Caches) read(ctx context.Context, id int64) (Item, error) { return c.Products.Read(ctx, id) }

func (c *Caches) readMany(ctx context.Context, ids []int64) ([]Item, error) {
	return c.Products.ReadMany(ctx, ids)
}

// write takes the write locks, commits, unlocks and syncs. It names nothing that has changed: triggers log that.
func (c *Caches) write(ctx context.Context, lock []Ref, commit Commit) error {
	unlock, err := c.Hub.Lock(ctx, c.lockKeys(ctx, lock)...)
	if err != nil {
		return err
	}
	// A refusal syncs too. Else a client could learn of version 5 from a 412, and then read version 4.
	var refused error
	unsynced := c.Hub.Write(ctx, func(ctx context.Context, _ shelflife.Touch) error {
		defer unlock()
		_, refused = commit(ctx)
		return nil
	})
	switch code := CodeOf(refused); {
	case unsynced == nil, code == Unavailable, code == Overloaded: // Those two reveal no row.
		return refused
	case refused != nil:
		return &Error{Code: Unavailable, Message: tooSlow + ", and the write was not made", Cause: unsynced}
	default:
		return unconfirmed(unsynced)
	}
}

// lockKeys returns the keys of the products that refs name. The write lock only spares needless
// loads, and Postgres locks the rows, so a SKU whose product cannot be found goes without one.
func (c *Caches) lockKeys(ctx context.Context, refs []Ref) (keys []shelflife.Key) {
	var named []Ref
	var skus []string
	for _, r := range refs {
		if r.SKU == "" {
			keys = append(keys, c.Products.Key(r.ID))
		} else {
			named, skus = append(named, r), append(skus, TextKey(r.SKU))
		}
	}
	if skus == nil {
		return keys
	}
	owners, _ := c.SKUs.ReadMany(ctx, skus)
	for i, owner := range owners {
		if owner.Value == Twins {
			exact, _ := c.Store.Fresh().GetBySKU(ctx, named[i].SKU)
			owner = answer(exact.Value.ID(), exact)
		}
		if owner.Found {
			keys = append(keys, c.Products.Key(owner.Value))
		}
	}
	return keys
}
