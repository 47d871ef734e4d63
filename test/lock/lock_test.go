// Package lock_test runs internal/lock against real Redis. It lives here so
// that the folder people copy depends on nothing else.
package lock_test

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"example.com/shelflife/internal/lock"
	"example.com/shelflife/internal/redisconn"
	"example.com/shelflife/internal/stack/stacktest"
)

func TestMain(m *testing.M) { os.Exit(stacktest.Main(m)) }

var (
	lasting = lock.Options{Timeout: time.Minute}
	brief   = lock.Options{Timeout: time.Minute, Lease: 2 * time.Second}
)

type take func(ctx context.Context, name string) (lock.Unlock, error)

// dial returns a client of its own, which stands for a process.
func dial(t *testing.T) redis.UniversalClient {
	t.Helper()
	server := stacktest.Shared(t).Redis
	client, err := redisconn.Open(redisconn.Options{URL: server.URL(), CAFile: server.CAFile(), Timeout: time.Minute})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = client.Close() })
	return client
}

func mustTake(t *testing.T, take take, name string) lock.Unlock {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel() // The context bounds the wait, and must not end the hold.
	unlock, err := take(ctx, name)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(unlock)
	return unlock
}

func wantBusy(t *testing.T, take take, name string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	if _, err := take(ctx, name); !errors.Is(err, lock.ErrBusy) {
		t.Fatalf("got %v, want ErrBusy", err)
	}
}

// eachExclusive runs a test on the mutex and on the write lock.
func eachExclusive(t *testing.T, test func(t *testing.T, name string, open func(redis.UniversalClient, lock.Options) take)) {
	t.Parallel()
	for kind, open := range map[string]func(redis.UniversalClient, lock.Options) take{
		"mutex":      func(c redis.UniversalClient, o lock.Options) take { return lock.NewMutex(c, o).Lock },
		"write lock": func(c redis.UniversalClient, o lock.Options) take { return lock.NewRWMutex(c, o).Lock },
	} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			test(t, rand.Text(), open)
		})
	}
}

func TestHoldersNeverOverlap(t *testing.T) {
	eachExclusive(t, func(t *testing.T, name string, open func(redis.UniversalClient, lock.Options) take) {
		counter, client := name+":counter", dial(t)
		var workers sync.WaitGroup
		for range 2 {
			take := open(dial(t), lasting)
			for range 20 {
				workers.Go(func() {
					unlock, err := take(t.Context(), name)
					if err != nil {
						t.Error(err)
						return
					}
					defer unlock()
					n, _ := client.Get(t.Context(), counter).Int() // An overlap would lose an increment.
					client.Set(t.Context(), counter, n+1, time.Minute)
				})
			}
		}
		workers.Wait()
		if n, err := client.Get(t.Context(), counter).Int(); n != 40 {
			t.Errorf("counted %d of 40: %v", n, err)
		}
	})
}

func TestLivingHolderOutlastsItsLease(t *testing.T) {
	eachExclusive(t, func(t *testing.T, name string, open func(redis.UniversalClient, lock.Options) take) {
		client := dial(t)
		mustTake(t, open(client, brief), name)
		client.Set(t.Context(), name+":clock", "", brief.Lease*5/4)
		stacktest.Eventually(t, "the first lease to pass", func() bool { return client.Exists(t.Context(), name+":clock").Val() == 0 })

		wantBusy(t, open(dial(t), lasting), name)
	})
}

func TestDeadHolderExpires(t *testing.T) {
	eachExclusive(t, func(t *testing.T, name string, open func(redis.UniversalClient, lock.Options) take) {
		doomed := dial(t)
		mustTake(t, open(doomed, brief), name)
		_ = doomed.Close()

		mustTake(t, open(dial(t), lasting), name)
	})
}

func TestOnlyTheOwnerReleases(t *testing.T) {
	eachExclusive(t, func(t *testing.T, name string, open func(redis.UniversalClient, lock.Options) take) {
		client := dial(t)
		unlockLost := mustTake(t, open(client, lasting), name)
		client.Del(t.Context(), name)
		mustTake(t, open(dial(t), lasting), name)

		unlockLost()

		wantBusy(t, open(dial(t), lasting), name)
	})
}

func TestUnlockFreesAtOnceAndMayBeRepeated(t *testing.T) {
	eachExclusive(t, func(t *testing.T, name string, open func(redis.UniversalClient, lock.Options) take) {
		take := open(dial(t), lasting)
		unlock := mustTake(t, take, name)
		wantBusy(t, take, name)
		unlock()
		mustTake(t, take, name)
		unlock()
		wantBusy(t, take, name)
	})
}

func TestFailingRedisEndsTheWaitAndIsNamed(t *testing.T) {
	eachExclusive(t, func(t *testing.T, name string, open func(redis.UniversalClient, lock.Options) take) {
		client := dial(t)
		take := open(client, lasting)
		_ = client.Close()
		for range 2 { // The second try would hang if the first kept its place in the process.
			if _, err := take(t.Context(), name); !errors.Is(err, redis.ErrClosed) {
				t.Fatalf("got %v, want the client's error", err)
			}
		}
	})
}

func TestLockUnlessStopsWhenTheResultAppears(t *testing.T) {
	t.Parallel()
	name, mutex := rand.Text(), lock.NewMutex(dial(t), lasting)
	mustTake(t, mutex.Lock, name)

	var looks atomic.Int32
	_, err := mutex.LockUnless(t.Context(), name, func() bool { return looks.Add(1) == 3 })

	if !errors.Is(err, lock.ErrNeedless) || looks.Load() != 3 {
		t.Errorf("got %v after %d looks", err, looks.Load())
	}
}
