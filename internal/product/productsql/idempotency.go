package productsql

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"example.com/shelflife/internal/product"
)

const keyLifetime = 24 * time.Hour

func (t *tx) Recall(ctx context.Context, key string) (first product.Written, fingerprint []byte, err error) {
	t.queued.Queue(`SELECT pg_advisory_xact_lock(hashtextextended($1, 0))`, key)
	t.queued.Queue(`DELETE FROM idempotency_keys WHERE key = $1 AND created_at < now() - $2::interval`, key, keyLifetime)
	t.queued.Queue(`SELECT fingerprint, product_id, version, response FROM idempotency_keys WHERE key = $1`, key).
		QueryRow(func(row pgx.Row) error {
			err := row.Scan(&fingerprint, &first.ID, &first.Version, &first.Data)
			if errors.Is(err, pgx.ErrNoRows) {
				return nil
			}
			return err
		})
	err = t.flush(ctx)
	return first, fingerprint, err
}

func (t *tx) Remember(key string, answer product.Written, fingerprint []byte) {
	t.queued.Queue(`
		INSERT INTO idempotency_keys (key, fingerprint, product_id, version, response)
		VALUES ($1, $2, $3, $4, $5)`, key, fingerprint, answer.ID, answer.Version, answer.Data)
}

// DropExpiredKeys deletes the idempotency keys that are over 24 hours old, and counts them.
// They have stopped replaying already: this only frees their space.
func (s *Store) DropExpiredKeys(ctx context.Context) (int64, error) {
	tag, err := s.db.Primary.Exec(ctx, `DELETE FROM idempotency_keys WHERE created_at < now() - $1::interval`, keyLifetime)
	if err != nil {
		return 0, fmt.Errorf("drop expired idempotency keys: %w", err)
	}
	return tag.RowsAffected(), nil
}
