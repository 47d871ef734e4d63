package shelflifetest

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"example.com/shelflife"
)

const (
	laggingLoader = "the loader is behind the write. Read the primary, outside any older transaction, or use pg.One"
	unreported    = "the write changes nothing that the value depends on. See that the loader reads only through its Querier, " +
		"that a pg.Trigger has the right Key and Watch, or that the write touches the key"
	lateCommit = "the cache was told before the commit. Commit inside Hub.Write"
)

func (r *run[K, V]) loadAfterWrite(ctx context.Context) error {
	rounds := 50
	if r.PauseReplica != nil {
		resume, err := r.PauseReplica(ctx)
		if err != nil {
			return err
		}
		defer resume()
		rounds = 2
	}
	for range rounds {
		if err := r.write(ctx); err != nil {
			return err
		}
		values, err := r.Load(ctx, []K{r.Key})
		if err != nil {
			return err
		}
		value, found := values[r.Key]
		if err := r.judge(value, found, laggingLoader); err != nil {
			return err
		}
		if r.Shows(value, r.written+1) {
			return errors.New("Subject.Shows accepts a write that has not been made, so no race could fail")
		}
	}
	return nil
}

func (r *run[K, V]) cachedElsewhere(ctx context.Context) error {
	for tries := 0; ; tries++ {
		item, err := r.reader.cache.Read(ctx, r.Key)
		if err != nil {
			return err
		}
		if item.Tier == shelflife.Near || item.Tier == shelflife.Redis {
			break
		}
		if tries == 10 {
			return fmt.Errorf("the value is never cached:\n%v", r.reader.hub.Report())
		}
	}
	if err := r.write(ctx); err != nil {
		return err
	}
	return r.readLast(ctx, unreported)
}

func (r *run[K, V]) readBeforeAcknowledgement(ctx context.Context) error {
	// If this read fails it caches nothing, and the last one reports the failure.
	r.writer.beforeSync = func() { _, _ = r.reader.cache.Read(ctx, r.Key) }
	if err := r.write(ctx); err != nil {
		return err
	}
	return r.readLast(ctx, lateCommit)
}

// overlappingLoad writes after a reader has loaded the value, and before it stores it.
func (r *run[K, V]) overlappingLoad(ctx context.Context) error {
	written := make(chan error, 1)
	r.reader.afterLoad = sync.OnceFunc(func() { written <- r.write(ctx) })
	if _, err := r.reader.cache.Read(ctx, r.Key); err != nil {
		return err
	}
	select {
	case err := <-written:
		if err != nil {
			return err
		}
		return r.readLast(ctx, unreported)
	default:
		return errors.New("the cache did not call the loader that Open was given")
	}
}
