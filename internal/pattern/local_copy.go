// A map in each process, in front of rwlock, fixes the load that one hot key puts on Redis.
//
// It leaves open all that rwlock does, and far more: a write reaches only its own
// instance's map. Guarded has copies too, but checks each against its log.

package pattern

import (
	"cmp"
	"context"
)

func localCopyPattern() Pattern {
	return Pattern{
		Name:       "local-copy",
		How:        "Like rwlock, with a map in each process that is asked first. A writer removes the key from its own map.",
		LeavesOpen: "After a write, every other instance serves its old copy until it restarts or its map fills.",
		open: func(env Env) (Strategy, error) {
			return localCopy{newRWLock(env), cmp.Or(env.Copies, new(Copies))}, nil
		},
	}
}

type localCopy struct {
	rwLock
	copies *Copies
}

func (l localCopy) Read(ctx context.Context, key string) (Result, error) {
	if row, ok := l.copies.Get(key); ok {
		return Result{Row: row, Tier: InMemory}, nil
	}
	result, err := l.rwLock.Read(ctx, key)
	if err == nil && result.Found() {
		l.copies.put(result.Row)
	}
	return result, err
}

func (l localCopy) Write(ctx context.Context, key string, commit Commit) error {
	defer l.copies.remove(key)
	return l.rwLock.Write(ctx, key, commit)
}
