// A local lock with a double check fixes the stampede within one instance.
//
// It leaves open one rebuild for each instance, and every race of cache-aside.

package pattern

import (
	"context"
	"sync"

	"example.com/shelflife/internal/cache"
)

func localDCLPattern() Pattern {
	return Pattern{
		Name:       "local-dcl",
		How:        "A miss takes a lock in its own process, looks again, and only then loads. Hits renew the TTL.",
		LeavesOpen: "A slow reader, a lagging replica or a lost delete leaves an old row cached for as long as it is read.",
		open:       func(env Env) (Strategy, error) { return &localDCL{hotKeys: newHotKeys(env)}, nil },
	}
}

type localDCL struct {
	hotKeys
	// held maps each locked key to a channel that closes when it is unlocked.
	held sync.Map
}

func (l *localDCL) Read(ctx context.Context, key string) (cache.Result, error) {
	return l.readRenewing(ctx, key, func(ctx context.Context, _ []string) ([]cache.Result, error) {
		unlock, err := l.lock(ctx, key)
		if err != nil {
			return nil, err
		}
		defer unlock()
		return l.recheck(ctx, key, l.rebuild)
	})
}

func (l *localDCL) lock(ctx context.Context, key string) (unlock func(), err error) {
	mine := make(chan struct{})
	for {
		theirs, taken := l.held.LoadOrStore(key, mine)
		if !taken {
			return func() { l.held.Delete(key); close(mine) }, nil
		}
		select {
		case <-theirs.(chan struct{}):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}
