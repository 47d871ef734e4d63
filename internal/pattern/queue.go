// A queue for each key fixes every race between the readers and writers of one
// instance, since they take turns.
//
// It leaves open the same races between two instances, and a lagging replica.
// One slow key also holds up the others in its queue.

package pattern

import (
	"context"
	"errors"
	"hash/crc32"

	"example.com/shelflife/internal/cache"
)

func queuePattern() Pattern {
	return Pattern{
		Name:       "queue",
		How:        "Writes and misses are hashed by key onto queues in the process, and each queue runs one at a time.",
		LeavesOpen: "With a second instance, a lagging replica or a lost delete, an old row can stay cached until its TTL.",
		open: func(env Env) (Strategy, error) {
			q := &queue{cacheAside: cacheAside{newEntries(env)}}
			for i := range q.turns {
				q.turns[i] = make(chan struct{}, 1)
			}
			return q, nil
		},
	}
}

type queue struct {
	cacheAside
	// A channel serves its waiting senders in order, so each is a queue that needs no worker.
	turns [64]chan struct{}
}

func (q *queue) awaitTurn(ctx context.Context, key string) (done func(), err error) {
	turn := q.turns[crc32.ChecksumIEEE([]byte(key))%uint32(len(q.turns))]
	select {
	case turn <- struct{}{}:
		return func() { <-turn }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (q *queue) Read(ctx context.Context, key string) (cache.Result, error) {
	if hit, err := q.get(ctx, key); !errors.Is(err, errMiss) {
		return hit, err
	}
	done, err := q.awaitTurn(ctx, key)
	if err != nil {
		return cache.Result{}, err
	}
	defer done()
	if hit, err := q.getAgain(ctx, key); !errors.Is(err, errMiss) {
		return hit, err
	}
	return q.rebuild(ctx, key)
}

func (q *queue) Write(ctx context.Context, key string, commit cache.Commit) (bool, error) {
	if key != "" {
		done, err := q.awaitTurn(ctx, key)
		if err != nil {
			return false, err
		}
		defer done()
	}
	return q.cacheAside.Write(ctx, key, commit)
}
