package shelflife

import (
	"context"
	"sync"

	"example.com/shelflife/internal/cache"
)

// Touch names keys and tags that a write affects. Call it before the commit, so
// that a commit of unknown outcome invalidates them too.
type Touch = func(...Key)

// Write runs commit, which must take one transaction to its end, and then
// invalidates what it touched, in any of the hub's caches. It does that after an
// error or a panic too. Once Write has returned, no read on any instance gives anything older.
//
// The error is commit's. If Redis could not be reached, the commit stands and
// deferred is true: other instances may be stale until a retry gets through.
//
// lock, if given, is the key that is most contended. Its writers then take
// turns, and its readers wait for the new value rather than load the old. No promise depends on it.
func (h *Hub) Write(ctx context.Context, commit func(ctx context.Context, touch Touch) error, lock ...Key) (deferred bool, err error) {
	var mu sync.Mutex
	var touched []cache.Row
	touch := func(keys ...Key) {
		mu.Lock()
		defer mu.Unlock()
		touched = append(touched, rowsOf(keys)...)
	}
	returned := false
	defer func() {
		if !returned {
			_, _ = h.cache.Write(ctx, "", func(context.Context) ([]cache.Row, error) { return touched, nil })
		}
	}()

	var lockKey string
	if len(lock) > 0 {
		lockKey = lock[0].name
	}
	deferred, err = h.cache.Write(ctx, lockKey, func(ctx context.Context) ([]cache.Row, error) {
		err := commit(ctx, touch)
		return touched, err
	})
	returned = true
	return deferred, err
}

// Invalidate is for a change that has been committed without Write. Once it
// has returned nil, no read gives anything older. After an error, call it again.
func (h *Hub) Invalidate(ctx context.Context, keys ...Key) error {
	defer h.cache.OutwaitCopies(ctx)
	return h.cache.Invalidate(ctx, rowsOf(keys)...)
}

func rowsOf(keys []Key) []cache.Row {
	rows := make([]cache.Row, len(keys))
	for i, key := range keys {
		rows[i] = key.row()
	}
	return rows
}
