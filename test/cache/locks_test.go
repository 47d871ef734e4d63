package cache_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"example.com/shelflife"
)

// awaitLine waits until so many hold the read/write lock of a key, or stand in line for it.
func (w *world) awaitLine(key string, length int64) {
	w.Helper()
	client := w.DialRedis()
	w.eventually("a line at the lock", func() bool { return client.HLen(w.Context(), w.ID+":{"+key+"}:rw").Val() == length })
}

func TestBrokenLoadFreesTheMutex(t *testing.T) {
	for name, breakLoad := range map[string]func() error{
		"error": func() error { return errors.New("broken load") },
		"panic": func() error { panic("broken load") },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			a, b := w.start(), w.start()
			var loading gate
			held, failure := loading.holdNext(), make(chan error, 1)
			broken := shelflife.Define(a.hub, "one", func(ctx context.Context, _ []int) (map[int]int, error) { loading.pass(ctx); return nil, breakLoad() })
			sound := shelflife.Define(b.hub, "one", func(context.Context, []int) (map[int]int, error) { return map[int]int{1: 1}, nil })
			go func() { _, err := broken.Get(t.Context(), 1); failure <- err }()
			<-held.arrived
			go func() {
				defer held.open()
				b.await(2, shelflife.StepLookup, shelflife.OK) // The second is made while it waits for the mutex.
			}()

			if one, err := sound.Get(t.Context(), 1); one != 1 || err != nil || b.count(shelflife.StepMutex, shelflife.Busy) > 0 {
				t.Errorf("the waiter got %d, %v, or sat out its whole wait", one, err)
			}
			if err := <-failure; !strings.Contains(fmt.Sprint(err), "broken load") {
				t.Errorf("the broken read ended with %v", err)
			}
		})
	}
}

func TestDeadHolderLosesTheMutex(t *testing.T) {
	w := newWorld(t)
	client := w.DialRedis()
	doomed, other := w.start(setup{redis: client, Options: shelflife.Options{RedisTimeout: 500 * time.Millisecond}}), w.start()
	loading := doomed.afterLoad.holdNext()
	doomed.beginRead(1)
	<-loading.arrived
	read := other.beginRead(1)
	w.OK(client.Close()) // It renews and releases nothing from now on.

	if w.check(<-read, 1); other.count(shelflife.StepMutex, shelflife.OK) != 1 {
		t.Error("the waiter never got the mutex")
	}
}

func TestStuckHolderDelaysOthersOnlyUpToTheBound(t *testing.T) {
	w := newWorld(t)
	stuck, other := w.start(), w.start(setup{Options: shelflife.Options{RebuildWait: 10 * time.Millisecond}})
	loading := stuck.afterLoad.holdNext()
	stuck.beginRead(1)
	<-loading.arrived
	if other.want(1, 1); other.count(shelflife.StepMutex, shelflife.Busy) != 1 {
		t.Error("the read did not wait for the mutex")
	}
}

func TestWriterWaitsForARebuildInProgress(t *testing.T) {
	w := newWorld(t)
	reader, writer := w.start(), w.start()
	loading := reader.afterLoad.holdNext()
	read := reader.beginRead(1)
	<-loading.arrived
	written := make(chan error, 1)
	go func() {
		written <- writer.hub.Write(t.Context(), func(context.Context, shelflife.Touch) error { w.commit(1, 2); return nil }, writer.prices.Key(1))
	}()
	w.awaitLine("price:1", 2)
	loading.open()

	w.check(<-read, 1)
	w.OK(<-written)
	if reader.want(1, 2); writer.count(shelflife.StepWriteLock, shelflife.OK) != 1 {
		t.Error("the writer went on without its lock")
	}
}

func TestRebuildWaitsForAWriteInProgress(t *testing.T) {
	w := newWorld(t)
	writer, reader := w.start(), w.start()
	var read <-chan result
	w.OK(writer.hub.Write(t.Context(), func(context.Context, shelflife.Touch) error {
		read = reader.beginRead(1)
		client := w.DialRedis()
		w.eventually("the reader to queue", func() bool {
			return client.HLen(t.Context(), w.ID+":{price:1}:rw").Val() == 2 || w.loads.Load() > 0
		})
		w.wantLoads(0)
		w.commit(1, 2)
		return nil
	}, writer.prices.Key(1)))
	w.check(<-read, 2)
}

func TestReaderThatWaitsForTheMutexTakesNoReadLock(t *testing.T) {
	w := newWorld(t)
	holder, waiter := w.start(), w.start()
	w.OK(holder.hub.CheckRedis(t.Context())) // Redis now knows the lock's script.
	loading := holder.afterLoad.holdNext()
	defer loading.open()
	holder.beginRead(1)
	<-loading.arrived
	waiter.beginRead(1)
	waiter.await(3, shelflife.StepLookup, shelflife.OK)
	if line := w.DialRedis().HLen(t.Context(), w.ID+":{price:1}:rw").Val(); line != 1 {
		t.Errorf("%d stand in line for the read lock, and a writer would wait for them all", line)
	}
}

func TestWritersOfSeveralKeysTakeTurns(t *testing.T) {
	w := newWorld(t)
	a, b := w.start(), w.start(setup{Options: shelflife.Options{LockWait: 20 * time.Millisecond}})
	unlock, err := a.hub.Lock(t.Context(), a.prices.Key(2), a.prices.Key(1), a.prices.Key(2))
	w.OK(err)
	defer unlock()
	for id, outcome := range map[int64]shelflife.Outcome{1: shelflife.Busy, 2: shelflife.Busy, 3: shelflife.OK} {
		before := b.count(shelflife.StepWriteLock, outcome)
		unlock, err := b.hub.Lock(t.Context(), b.prices.Key(id))
		w.OK(err)
		if unlock(); b.count(shelflife.StepWriteLock, outcome) != before+1 {
			t.Errorf("the lock of %d did not end as %s", id, outcome)
		}
	}
}

func TestWriteSyncsHoweverItsCommitEnds(t *testing.T) {
	lost := errors.New("connection lost")
	for name, end := range map[string]func(hangUp func()) error{
		"with an error":           func(func()) error { return lost },
		"after the caller's gone": func(hangUp func()) error { hangUp(); return nil },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			writer, reader := w.start(), w.start(deaf())
			reader.want(1, 1)
			polls := reader.log.request.holdAll()
			<-polls.arrived

			ctx, hangUp := context.WithCancel(t.Context())
			defer hangUp()
			var want error
			err := writer.hub.Write(ctx, func(context.Context, shelflife.Touch) error { w.commit(1, 2); want = end(hangUp); return want })
			if !errors.Is(err, want) {
				t.Errorf("Write returned %v", err)
			}
			reader.wantAfter(polls, 1, 2)
		})
	}
}
