package pg

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"example.com/shelflife"
	"example.com/shelflife/changes"
	"example.com/shelflife/internal/cache"
)

// One makes a cache's loader of a function that reads one key. The value depends on what the function's
// statements read through q, and on what it gets from other caches with ctx. Anything else that it
// reads is unknown to the cache. It says "not found" with pgx.ErrNoRows or shelflife.ErrNotFound.
//
// The function may run on the replica and then again on the primary. Each statement is a transaction of its own.
func One[K comparable, V any](db *DB, load func(ctx context.Context, q Querier, key K) (V, error)) shelflife.Loader[K, V] {
	return func(ctx context.Context, keys []K) (values map[K]V, err error) {
		scope, inLoad := cache.ScopeOf(ctx)
		// If another loader has chosen these keys, their places say nothing about the cache's.
		asGiven := inLoad && len(keys) == scope.Keys && scope.FirstKey == &keys[0]
		err = db.load(ctx, func(ctx context.Context, s *session) error {
			values = make(map[K]V, len(keys))
			for i, key := range keys {
				scope, ctx := scope, ctx
				if asGiven {
					scope.Key = i
					ctx = scope.Into(ctx)
				}
				switch value, err := load(ctx, querier{s, scope}, key); {
				case err == nil:
					values[key] = value
				case !errors.Is(err, pgx.ErrNoRows) && !errors.Is(err, shelflife.ErrNotFound):
					return err
				}
			}
			return nil
		})
		return values, err
	}
}

// Loader is [One] for a function that reads many keys at once. A key that it leaves out is "not found".
// Each value depends on all that the batch read, unless the cache has a Spec.KeyColumn.
func Loader[K comparable, V any](db *DB, load func(ctx context.Context, q Querier, keys []K) (map[K]V, error)) shelflife.Loader[K, V] {
	return func(ctx context.Context, keys []K) (values map[K]V, err error) {
		scope, _ := cache.ScopeOf(ctx)
		err = db.load(ctx, func(ctx context.Context, s *session) (err error) {
			values, err = load(ctx, querier{s, scope}, keys)
			return err
		})
		return values, err
	}
}

// Tx is the transaction of a [Write]. It serves wherever a pgx.Tx is wanted.
type Tx struct {
	pgx.Tx

	hub     *shelflife.Hub
	touch   shelflife.Touch
	touched *[]changes.Dependency
}

// Touch names keys and tags that the transaction changes, where no trigger reports them.
// They enter the log with the commit. It fails as a shelflife.Touch does.
func (tx Tx) Touch(keys ...shelflife.Key) error {
	if err := tx.touch(); err != nil {
		return err
	}
	for _, key := range keys {
		if key.Hub() != tx.hub {
			return tx.touch(key)
		}
		*tx.touched = append(*tx.touched, key.Dependencies()...)
	}
	return nil
}

// Commit is refused: Write commits once its function has returned nil, and adds what was touched first.
func (Tx) Commit(context.Context) error {
	return errors.New("pg: Write commits its transaction itself, once the function has returned nil")
}

// Write runs work in a transaction within [shelflife.Hub.Write], whose result and lock these are.
// A write to watched tables does not need it: any transaction followed by Sync will do.
func Write(ctx context.Context, hub *shelflife.Hub, pool Pool, work func(Tx) error, lock ...shelflife.Key) error {
	return hub.Write(ctx, func(ctx context.Context, touch shelflife.Touch) error {
		return pool.AcquireFunc(ctx, func(conn *pgxpool.Conn) error {
			tx, err := conn.Begin(ctx)
			if err != nil {
				return err
			}
			defer func() { _ = tx.Rollback(ctx) }() // If it fails, pgx closes the connection.
			var touched []changes.Dependency
			if err := cmp.Or(work(Tx{tx, hub, touch, &touched}), touch()); err != nil {
				return err
			}
			if touched != nil {
				if _, err := tx.Exec(ctx, appendSQL, signed(touched)); err != nil {
					return fmt.Errorf("pg: add the touched keys to the log: %w", explainLog(err))
				}
			}
			return commitOutcome(tx.Commit(ctx))
		})
	}, lock...)
}
