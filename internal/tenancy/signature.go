package tenancy

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/redis/go-redis/v9"

	"example.com/shelflife/internal/wait"
)

const (
	// Each instance signs once a pollInterval, while its primary answers.
	pollInterval = time.Second
	// After this long without a new signature, nobody is signing.
	silence = 3 * pollInterval
	// followTime is how long instances may go on signing for an old primary that still answers.
	followTime = 6 * time.Second
	// signatureLife lets a restore be noticed after all instances were stopped for it.
	signatureLife = 7 * 24 * time.Hour
)

// A signature says which database an instance fills the cache from.
type signature struct {
	Place    string `json:"place"`
	Era      string `json:"era"`
	Progress int64  `json:"progress"`
	// In Unix milliseconds: when the instance came to this place, and when it signed.
	Since int64 `json:"since"`
	At    int64 `json:"at"`
}

// signatureKey has no braces, so a purge leaves it.
func signatureKey(prefix string) string { return prefix + ":shelflife-database" }

// sign returns the signature that it replaced.
func sign(ctx context.Context, client redis.UniversalClient, prefix string, s signature) (signature, error) {
	text, err := json.Marshal(s)
	if err != nil {
		return signature{}, err
	}
	return parseSignature(client.SetArgs(ctx, signatureKey(prefix), text, redis.SetArgs{TTL: signatureLife, Get: true}).Result())
}

func lastSignature(ctx context.Context, client redis.UniversalClient, prefix string) (signature, error) {
	return parseSignature(client.Get(ctx, signatureKey(prefix)).Result())
}

// parseSignature gives the zero signature for none.
func parseSignature(text string, err error) (s signature, _ error) {
	if errors.Is(err, redis.Nil) {
		return s, nil
	}
	if err == nil {
		err = json.Unmarshal([]byte(text), &s)
	}
	return s, err
}

// watchSignatures returns the latest signature, and whether instances keep signing for another place than here.
func watchSignatures(ctx context.Context, client redis.UniversalClient, prefix string, here record) (last signature, rivals bool, err error) {
	last, err = lastSignature(ctx, client, prefix)
	if last == (signature{}) && (here.cachedEra == here.era || here.cachedEra == "") {
		return last, false, err // In a new era it is worth waiting, as Redis may just have been emptied.
	}
	for start, signed := time.Now(), time.Now(); err == nil && last.Place != here.place && time.Since(signed) < silence; {
		if time.Since(start) > followTime {
			return last, true, nil
		}
		if !wait.For(ctx, pollInterval/10) {
			return last, false, ctx.Err()
		}
		before := last
		if last, err = lastSignature(ctx, client, prefix); last != before {
			signed = time.Now()
		}
	}
	return last, false, err
}
