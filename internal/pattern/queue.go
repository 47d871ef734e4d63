// A queue for each key fixes every race between the readers and writers of one
// instance, since they take turns.
//
// It leaves open the same races between two instances, and a lagging replica.
// One slow key also holds up the others in its queue.

package pattern

import (
	"context"
	"errors"
)

func queuePattern() Pattern {
	return Pattern{
		Name:       "queue",
		How:        "Writes and misses are hashed by key onto queues in the process, and each queue runs one at a time.",
		LeavesOpen: "With a second instance, a lagging replica or a lost delete, an old row can stay cached until its TTL.",
		open:       func(env Env) (Strategy, error) { return queue{cacheAside{newEntries(env)}, newQueues()}, nil },
	}
}

type queue struct {
	cacheAside
	queues queues
}

func (q queue) Read(ctx context.Context, key string) (Result, error) {
	if hit, err := q.get(ctx, key); !errors.Is(err, errMiss) {
		return hit, err
	}
	done, err := q.queues.awaitTurn(ctx, key)
	if err != nil {
		return Result{}, err
	}
	defer done()
	if hit, err := q.getAgain(ctx, key); !errors.Is(err, errMiss) {
		return hit, err
	}
	return q.rebuild(ctx, key)
}

func (q queue) Write(ctx context.Context, key string, commit Commit) error {
	done, err := q.queues.awaitTurn(ctx, key)
	if err != nil {
		return err
	}
	defer done()
	return q.cacheAside.Write(ctx, key, commit)
}
