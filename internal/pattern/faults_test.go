package pattern_test

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"example.com/shelflife/internal/pattern"
	"example.com/shelflife/internal/postgres"
	"example.com/shelflife/internal/redisconn"
	"example.com/shelflife/internal/stack/stacktest"
	"example.com/shelflife/pg"
)

// table stands in for the database where a test is about Redis. Every key has the same row.
type table struct {
	version atomic.Int64
	loads   atomic.Int64
	// afterRead, if set, runs once a load has seen the version, and may fail it.
	afterRead func() error
}

func (tb *table) row(key string) pattern.Row {
	version := tb.version.Load() + 1
	return pattern.Row{Key: key, Version: version, Data: strconv.AppendInt(nil, version, 10)}
}

func (tb *table) load(_ context.Context, keys []string) ([]pattern.Row, error) {
	tb.loads.Add(1)
	var rows []pattern.Row
	for _, key := range keys {
		rows = append(rows, tb.row(key))
	}
	if tb.afterRead != nil {
		return rows, tb.afterRead()
	}
	return rows, nil
}

func (tb *table) commit(context.Context) ([]pattern.Row, error) {
	tb.version.Add(1)
	return []pattern.Row{tb.row("1")}, nil
}

func classics() []pattern.Pattern {
	return slices.DeleteFunc(pattern.All(), func(p pattern.Pattern) bool { return !p.Classic() })
}

func connect(t *testing.T) redis.UniversalClient {
	t.Helper()
	server := stacktest.Shared(t).Redis
	client, err := redisconn.Open(redisconn.Options{URL: server.URL(), CAFile: server.CAFile(), Timeout: time.Minute})
	stacktest.OK(t, err)
	t.Cleanup(func() { _ = client.Close() })
	return client
}

// open makes every wait too long to run out.
func open(t *testing.T, name string, client redis.UniversalClient, tb *table) pattern.Strategy {
	t.Helper()
	return openWithClock(t, name, client, tb, nil)
}

func openWithClock(t *testing.T, name string, client redis.UniversalClient, tb *table, clock pattern.Clock) pattern.Strategy {
	t.Helper()
	p, err := pattern.Find(name)
	stacktest.OK(t, err)
	strategy, err := p.Open(pattern.Env{
		Redis: client, DB: new(postgres.DB), Loader: func(pg.Route) pattern.Loader { return tb.load },
		Options: pattern.Options{
			Clock:  clock,
			Prefix: rand.Text(), Format: "1",
			ShortTTL: time.Hour, RebuildWait: time.Hour, LockLease: time.Hour, RedisTimeout: time.Minute,
		},
	})
	stacktest.OK(t, err)
	t.Cleanup(strategy.Close)
	return strategy
}

func read(t *testing.T, strategy pattern.Strategy) pattern.Result {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	result, err := strategy.Read(ctx, "1")
	if err != nil {
		t.Error(err)
	}
	return result
}

func TestEveryStrategyWorksWithoutRedis(t *testing.T) {
	for _, p := range classics() {
		t.Run(p.Name, func(t *testing.T) {
			client, tb := connect(t), new(table)
			strategy := open(t, p.Name, client, tb)
			if err := client.Close(); err != nil {
				t.Fatal(err)
			}
			if err := strategy.Write(t.Context(), "1", tb.commit); err != nil {
				t.Errorf("the write got %v", err)
			}
			batch, err := strategy.ReadMany(t.Context(), []string{"1", "2"})
			stacktest.OK(t, err)
			for _, got := range append(batch, read(t, strategy)) {
				if got.Version != 2 || got.Tier != pattern.Bypass {
					t.Errorf("got %+v, want version 2 by bypass", got)
				}
			}
		})
	}
}

func TestAFailedLoadLeavesNothingBehind(t *testing.T) {
	client, down := connect(t), errors.New("the database is down")
	for _, p := range classics() {
		t.Run(p.Name, func(t *testing.T) {
			tb := &table{afterRead: func() error { return down }}
			strategy := open(t, p.Name, client, tb)
			if _, err := strategy.Read(t.Context(), "1"); !errors.Is(err, down) {
				t.Errorf("got %v, want %v", err, down)
			}
			tb.afterRead = nil
			if got := read(t, strategy); !got.Stored {
				t.Errorf("the next read got %+v, want it stored", got)
			}
		})
	}
}

func TestABatchLoadsItsMissesTogether(t *testing.T) {
	client := connect(t)
	for _, p := range classics() {
		t.Run(p.Name, func(t *testing.T) {
			tb := new(table)
			strategy := open(t, p.Name, client, tb)
			read(t, strategy)
			got, err := strategy.ReadMany(t.Context(), []string{"3", "1", "2"})
			stacktest.OK(t, err)
			if got[0].Key != "3" || got[1].Tier != pattern.InRedis || got[2].Key != "2" || tb.loads.Load() != 2 {
				t.Errorf("got %+v after %d loads, want a hit between two misses, after 2", got, tb.loads.Load())
			}
		})
	}
}

// A stoppedClock sleeps as the system's does, but its time moves only by hand.
type stoppedClock struct {
	pattern.Clock

	elapsed atomic.Int64
}

func (c *stoppedClock) Now() time.Time { return time.Unix(0, c.elapsed.Load()) }

// The lab wakes this worker by hand. Here it wakes by itself.
func TestTheSecondDeleteComesByItself(t *testing.T) {
	tb, clock := new(table), &stoppedClock{Clock: pattern.Defaults().Clock}
	strategy := openWithClock(t, "double-delete", connect(t), tb, clock)
	// A write in mid-load makes the reader store an old row.
	tb.afterRead = func() error {
		return strategy.Write(t.Context(), "1", tb.commit)
	}
	read(t, strategy)
	tb.afterRead = nil
	if got := read(t, strategy); got.Version != 1 || got.Tier != pattern.InRedis {
		t.Fatalf("before the delay, got %+v, want a hit on version 1", got)
	}

	clock.elapsed.Add(int64(pattern.Defaults().Delay))
	stacktest.Eventually(t, "the old row to be deleted", func() bool { return read(t, strategy).Version == 2 })
}

func TestAQueueMakesAWriteWaitForAMissOnItsOwnInstance(t *testing.T) {
	tb := new(table)
	strategy := open(t, "queue", connect(t), tb)
	tb.afterRead = func() error {
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		for range 20 { // A write that found the turn free would take it half of the time.
			if err := strategy.Write(ctx, "1", tb.commit); !errors.Is(err, context.Canceled) {
				t.Errorf("a write in mid-load got %v, want it to wait until it was cancelled", err)
			}
		}
		return nil
	}
	read(t, strategy)
	if err := strategy.Write(t.Context(), "1", tb.commit); err != nil || tb.version.Load() != 1 {
		t.Errorf("after the read: %v, with %d commits, want 1", err, tb.version.Load())
	}
}
