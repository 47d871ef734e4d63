package lock_test

import (
	"context"
	"crypto/rand"
	"slices"
	"sync"
	"testing"

	"github.com/redis/go-redis/v9"

	"example.com/shelflife/internal/lock"
	"example.com/shelflife/internal/stack/stacktest"
)

func TestReadersShareAndExcludeWriters(t *testing.T) {
	t.Parallel()
	name := rand.Text()
	a, b := lock.NewRWMutex(dial(t), lasting), lock.NewRWMutex(dial(t), lasting)

	first, second := mustTake(t, a.RLock, name), mustTake(t, b.RLock, name)
	first()
	wantBusy(t, a.Lock, name)
	mustTake(t, a.RLock, name)() // The writer that gave up holds nobody back.
	second()

	mustTake(t, a.Lock, name)
	wantBusy(t, b.RLock, name)
}

func TestCallersAreServedInOrder(t *testing.T) {
	t.Parallel()
	name, client := rand.Text(), dial(t)
	unlock := mustTake(t, lock.NewRWMutex(client, lasting).RLock, name)

	arrivals := []string{"write", "read", "write", "read"}
	served := make(chan int, len(arrivals))
	var callers sync.WaitGroup
	for i, mode := range arrivals {
		rw := lock.NewRWMutex(client, lasting)
		take := map[string]take{"read": rw.RLock, "write": rw.Lock}[mode]
		callers.Go(func() {
			if unlock, err := take(t.Context(), name); err == nil {
				served <- i
				unlock()
			}
		})
		stacktest.Eventually(t, "the caller to join the line", func() bool { return client.HLen(t.Context(), name).Val() == int64(i+2) })
	}
	unlock()
	callers.Wait()
	close(served)

	var order []int
	for i := range served {
		order = append(order, i)
	}
	if !slices.Equal(order, []int{0, 1, 2, 3}) {
		t.Errorf("%v were served in the order %v", arrivals, order)
	}
}

func TestDeadReaderExpiresBesideALivingOne(t *testing.T) {
	t.Parallel()
	name, doomed, client := rand.Text(), dial(t), dial(t)
	mustTake(t, lock.NewRWMutex(doomed, brief).RLock, name)
	mustTake(t, lock.NewRWMutex(client, brief).RLock, name)
	_ = doomed.Close()

	stacktest.Eventually(t, "one reader to be left", func() bool { return client.HLen(t.Context(), name).Val() == 1 })
	wantBusy(t, lock.NewRWMutex(client, lasting).Lock, name)
}

func TestWritersOfOneProcessQueueInMemory(t *testing.T) {
	t.Parallel()
	name, client := rand.Text(), dial(t)
	rw := lock.NewRWMutex(client, lasting)
	mustTake(t, rw.Lock, name)
	client.Del(t.Context(), name) // Redis would now let a second writer in.

	wantBusy(t, rw.Lock, name)
}

func TestRepeatedScriptTakesOnePlace(t *testing.T) {
	t.Parallel()
	name, client := rand.Text(), dial(t)
	client.AddHook(twice{})

	mustTake(t, lock.NewRWMutex(client, lasting).Lock, name)()

	if line := client.HGetAll(t.Context(), name).Val(); len(line) > 0 {
		t.Errorf("left behind: %v", line)
	}
}

// twice sends each command again, as a client does after a timeout.
type twice struct{}

func (twice) DialHook(next redis.DialHook) redis.DialHook { return next }

func (twice) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}

func (twice) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		_ = next(ctx, cmd)
		return next(ctx, cmd)
	}
}
