package shelflifetest

import (
	"context"
	"errors"

	"example.com/shelflife"
)

const (
	laggingLoader = "the loader is behind the write. Read the primary, outside any older transaction, or use pg.DB.Fresh"
	untouched     = "the write does not touch this key, nor a tag of its value"
	lateCommit    = "the cache was told before the commit. Commit inside Hub.Write"
	cachedLoader  = "the loader keeps or shares results of its own"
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
			return errors.New("the value is never cached: Redis is failing, or its version is below the one that the write names")
		}
	}
	if err := r.write(ctx); err != nil {
		return err
	}
	return r.readLast(ctx, untouched)
}

func (r *run[K, V]) readBeforeAcknowledgement(ctx context.Context) error {
	var readErr error
	r.writer.afterInvalidation.Store(new(func() { _, readErr = r.reader.cache.Read(ctx, r.Key) }))
	if err := errors.Join(r.write(ctx), readErr); err != nil {
		return err
	}
	return r.readLast(ctx, lateCommit)
}

func (r *run[K, V]) pausedReader(ctx context.Context) error {
	if err := r.whileALoadIsHeld(ctx, func() error {
		return errors.Join(r.write(ctx), r.writer.hub.Purge(ctx))
	}); err != nil {
		return err
	}
	return r.readLast(ctx, cachedLoader)
}

func (r *run[K, V]) olderLoad(ctx context.Context) error {
	if err := r.whileALoadIsHeld(ctx, func() error {
		if err := r.write(ctx); err != nil {
			return err
		}
		items, err := r.reader.cache.ReadMany(ctx, []K{r.Key})
		if err != nil {
			return err
		}
		return r.judge(items[0].Value, items[0].Found, cachedLoader)
	}); err != nil {
		return err
	}
	return r.readLast(ctx, untouched)
}

// whileALoadIsHeld runs meanwhile after a reader has loaded the value, and before it stores it.
func (r *run[K, V]) whileALoadIsHeld(ctx context.Context, meanwhile func() error) error {
	result := make(chan error, 1)
	r.reader.afterLoad.Store(new(func() { result <- meanwhile() }))
	if _, err := r.reader.cache.Read(ctx, r.Key); err != nil {
		return err
	}
	select {
	case err := <-result:
		return err
	default:
		return errors.New("the cache did not call the loader that Open was given")
	}
}
