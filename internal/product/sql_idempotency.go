package product

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
)

const (
	// MaxIdempotencyKey is the longest idempotency key, in characters.
	MaxIdempotencyKey = 255

	keyLifetime = 24 * time.Hour
)

// once makes write happen once for each key, and answers repeats as it answered the first.
// request says what is being asked, to tell a retry from a reused key. A refused write stores
// nothing, so that its retry is judged afresh. With no key, once changes nothing.
func once(key string, request []byte, write step) step {
	if key == "" {
		return write
	}
	fingerprint := sha256.Sum256(request)
	return func(ctx context.Context, t *tx) (Written, error) {
		var faults FieldErrors
		if faults.checkLine("Idempotency-Key", key, MaxIdempotencyKey); faults != nil {
			return Written{}, faults.Err(Malformed)
		}
		if first, err := t.replay(ctx, key, fingerprint[:]); err != nil || first.Replayed {
			return first, err
		}
		written, err := write(ctx, t)
		if err != nil {
			return Written{}, err
		}
		t.pg.Queue(`
			INSERT INTO idempotency_keys (key, fingerprint, product_id, version, response)
			VALUES ($1, $2, $3, $4, $5)`, key, fingerprint[:], written.ID, written.Version, written.Data)
		return written, nil
	}
}

// replay waits for any request with the same key to end, and returns its answer if it left one.
func (t *tx) replay(ctx context.Context, key string, fingerprint []byte) (Written, error) {
	var first Written
	var firstFingerprint []byte
	t.queued.Queue(`SELECT pg_advisory_xact_lock(hashtextextended($1, 0))`, key)
	t.queued.Queue(`DELETE FROM idempotency_keys WHERE key = $1 AND created_at < now() - $2::interval`, key, keyLifetime)
	t.queued.Queue(`SELECT fingerprint, product_id, version, response FROM idempotency_keys WHERE key = $1`, key).
		QueryRow(func(row pgx.Row) error {
			err := row.Scan(&firstFingerprint, &first.ID, &first.Version, &first.Data)
			if errors.Is(err, pgx.ErrNoRows) {
				return nil
			}
			return err
		})
	if err := t.flush(ctx); err != nil || firstFingerprint == nil {
		return Written{}, err
	}
	if !bytes.Equal(fingerprint, firstFingerprint) {
		var faults FieldErrors
		faults.Add("Idempotency-Key", "was used for a different request in the last 24 hours")
		return Written{}, faults.Err(Invalid)
	}
	first.Replayed = true
	return first, nil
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
