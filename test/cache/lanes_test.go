package cache_test

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"example.com/shelflife"
)

// A jam is a hook that holds each round trip to Redis which starts with this command.
type jam struct {
	gate
	life    context.Context
	command string
	count   atomic.Int64 // of all round trips
}

func (*jam) DialHook(next redis.DialHook) redis.DialHook          { return next }
func (*jam) ProcessHook(next redis.ProcessHook) redis.ProcessHook { return next }

func (j *jam) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) error {
		if j.count.Add(1); cmds[0].Name() == j.command {
			defer j.pass(j.life)
		}
		return next(ctx, cmds)
	}
}

func (w *world) jammed(command string) (redis.UniversalClient, *stop) {
	client, hook := w.DialRedis(), &jam{life: w.Context(), command: command}
	client.AddHook(hook)
	return client, hook.holdAll()
}

func TestMissWaitsForTwoRoundTripsToRedis(t *testing.T) {
	w := newWorld(t)
	client, trips := w.DialRedis(), &jam{life: w.Context()}
	client.AddHook(trips)
	in := w.start(setup{redis: client})
	// Other trips may count too: to load a script, or to finish an earlier miss.
	w.eventually("a miss that takes its locks and looks again in one round trip", func() bool {
		loading, id := in.afterLoad.holdNext(), 100+w.loads.Load()
		before := trips.count.Load()
		read := in.beginRead(id)
		<-loading.arrived
		made := trips.count.Load() - before
		loading.open()
		w.check(<-read, 0)
		return made == 2
	})
}

func TestMessagesDoNotWaitBehindLookupsOrLocks(t *testing.T) {
	for _, command := range []string{"get", "set"} {
		t.Run(command, func(t *testing.T) {
			w := newWorld(t)
			client, held := w.jammed(command)
			defer held.open()
			writer, busy := w.start(), w.start(setup{redis: client, Options: shelflife.Options{NearTTL: shelflife.MaxLease}})
			for id := range int64(300) {
				busy.beginRead(id)
			}
			<-held.arrived

			w.eventually("the busy member to answer a Sync", func() bool {
				writer.write(1, 2)
				return writer.count(shelflife.StepSync, shelflife.OK) > 0
			})
			if connections := 1 + len(held.arrived); connections > 12 { // four to each master
				t.Errorf("the reads hold %d connections", connections)
			}
		})
	}
}

func TestOurOwnQueueIsShedAndNeverBlamedOnRedis(t *testing.T) {
	w := newWorld(t)
	keys := make([]int64, 100)
	for i := range keys {
		keys[i] = int64(i)
	}
	client, held := w.jammed("get")
	in := w.start(setup{redis: client, Options: shelflife.Options{RedisTimeout: time.Second}})

	var batches []chan error
	w.eventually("a batch to be shed", func() bool { // By then the others have waited past the timeout.
		done := make(chan error, 1)
		batches = append(batches, done)
		go func() {
			items, err := in.prices.ReadMany(t.Context(), keys)
			if slices.ContainsFunc(items, func(item shelflife.Item[int64]) bool { return item.Tier == shelflife.Bypass }) {
				err = errors.New("it went past Redis")
			}
			done <- err
		}()
		<-time.After(200 * time.Millisecond) // A pace, to keep the line short.
		return in.count(shelflife.StepLookup, shelflife.Overloaded) > 0
	})
	held.open()
	for _, done := range batches {
		if err := <-done; err != nil && !errors.Is(err, shelflife.ErrOverloaded) {
			t.Errorf("a batch failed: %v", err)
		}
	}
}
