package product

import (
	"bytes"
	"context"
	"crypto/sha256"
)

// MaxIdempotencyKey is the longest idempotency key, in characters.
const MaxIdempotencyKey = 255

// once makes write happen once for each key, and answers repeats as it answered the first.
// request says what is being asked, to tell a retry from a reused key. A refused write stores
// nothing, so that its retry is judged afresh. With no key, once changes nothing.
func once(key string, request []byte, write step) step {
	if key == "" {
		return write
	}
	fingerprint := sha256.Sum256(request)
	return func(ctx context.Context, t tx) (Written, error) {
		var faults FieldErrors
		if faults.checkLine("Idempotency-Key", key, MaxIdempotencyKey); faults != nil {
			return Written{}, faults.Err(Malformed)
		}
		first, asked, err := t.Recall(ctx, key)
		switch {
		case err != nil:
			return Written{}, err
		case bytes.Equal(asked, fingerprint[:]):
			first.Replayed = true
			return first, nil
		case asked != nil:
			faults.Add("Idempotency-Key", "was used for a different request in the last 24 hours")
			return Written{}, faults.Err(Invalid)
		}
		written, err := write(ctx, t)
		if err == nil {
			t.Remember(key, written, fingerprint[:])
		}
		return written, err
	}
}
