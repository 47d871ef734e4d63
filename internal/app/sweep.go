package app

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"example.com/shelflife/internal/product/productsql"
)

const sweepInterval = 10 * time.Minute

// sweepIdempotencyKeys frees the space of expired keys, now and from then on, until stop is called.
func sweepIdempotencyKeys(ctx context.Context, store *productsql.Store, log *slog.Logger) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var sweeper sync.WaitGroup
	sweeper.Go(func() {
		for {
			if _, err := store.DropExpiredKeys(ctx); err != nil && ctx.Err() == nil {
				log.Warn("could not drop expired idempotency keys", "cause", err)
			}
			select {
			case <-time.After(sweepInterval):
			case <-ctx.Done():
				return
			}
		}
	})
	return func() { cancel(); sweeper.Wait() }
}
