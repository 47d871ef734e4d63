package product

import (
	"context"

	"example.com/shelflife"
)

// A Store is the database. Package productsql has the one on Postgres.
type Store interface {
	// Transact runs work in a transaction, perhaps several times, and returns what a Commit does.
	// A client that hangs up does not cancel it, as that would leave the outcome unknown.
	Transact(ctx context.Context, work func(context.Context, Tx) error) ([]Product, error)
	// Fresh reads past the caches.
	Fresh() Reader
}

// A Reader has the reads of a Service.
type Reader interface {
	Get(ctx context.Context, id int64) (Item, error)
	GetBySKU(ctx context.Context, sku string) (Item, error)
	GetMany(ctx context.Context, ids []int64) ([]Item, error)
	List(ctx context.Context, q Query) (shelflife.Item[Page], error)
	Categories(ctx context.Context) (shelflife.Item[string], error)
	CategoryPage(ctx context.Context, q CategoryQuery) (shelflife.Item[Page], error)
}

// A Tx is one transaction on the primary. Each write returns the product as the database then has it.
type Tx interface {
	// Read returns the product that r names, or the zero one.
	Read(ctx context.Context, r Ref) (Product, error)
	// Lock is Read for each of refs, after which nobody else can change those products.
	Lock(ctx context.Context, refs []Ref) ([]Product, error)

	Insert(ctx context.Context, f Fields) (Product, error)
	Update(ctx context.Context, locked Product, f Fields) (Product, error)
	Delete(ctx context.Context, locked Product) error
	// AddStock locks a product and adds to its stock, unless check refuses the product as it was.
	AddStock(ctx context.Context, id, delta int64, check func(Product) error) (Product, error)
	// AddStocks adds each item's delta to the product at the same place.
	AddStocks(ctx context.Context, locked []Product, items []Adjustment) ([]Product, error)

	// Recall waits for any request with the same idempotency key to end. It returns that
	// request's answer and fingerprint, which is nil if none has succeeded in the last 24 hours.
	Recall(ctx context.Context, key string) (answer Written, fingerprint []byte, err error)
	// Remember stores what Recall will return.
	Remember(key string, answer Written, fingerprint []byte)

	// MarkSeeded reports whether this is the first transaction to add the samples. It waits for one that is at it.
	MarkSeeded(ctx context.Context) (first bool, err error)
}
