package pg

import (
	"context"
	"errors"

	"example.com/shelflife"
)

// Loader makes a cache's loader of a query, which it runs through [DB.Fresh].
func Loader[K comparable, V any](db *DB, load func(ctx context.Context, q Querier, keys []K) (map[K]V, error)) shelflife.Loader[K, V] {
	return func(ctx context.Context, keys []K) (values map[K]V, err error) {
		source, err := db.Fresh(ctx, func(ctx context.Context, q Querier) (err error) {
			values, err = load(ctx, q, keys)
			return err
		})
		shelflife.NoteSource(ctx, string(source))
		return values, err
	}
}

// Tx is the transaction of a Write.
type Tx struct {
	*Transaction

	touched *[]shelflife.Key
}

// Touch names keys and tags whose values the transaction changes.
func (tx Tx) Touch(keys ...shelflife.Key) { *tx.touched = append(*tx.touched, keys...) }

// Write is [Transact] within [shelflife.Hub.Write], whose results and lock these are. It
// invalidates what work touched, unless it is certain that nothing was committed.
func Write(ctx context.Context, hub *shelflife.Hub, pool Pool, work func(Tx) error, lock ...shelflife.Key) (deferred bool, err error) {
	return hub.Write(ctx, func(ctx context.Context, touch shelflife.Touch) error {
		var touched []shelflife.Key
		err := Transact(ctx, pool, func(t *Transaction) error { return work(Tx{t, &touched}) })
		if err == nil || errors.Is(err, ErrOutcomeUnknown) {
			touch(touched...)
		}
		return err
	}, lock...)
}
