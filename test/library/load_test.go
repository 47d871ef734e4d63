package library_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"example.com/shelflife"
	"example.com/shelflife/internal/stack/stacktest"
	"example.com/shelflife/pg"
)

// bothReads gives the errors of a Get and a GetMany.
func bothReads(ctx context.Context, c *shelflife.Cache[int, int]) []error {
	_, one := c.Get(ctx, 1)
	_, many := c.GetMany(ctx, []int{1, 2})
	return []error{one, many}
}

func TestLoadSeesTheTraceAndNoOtherValueOfItsCaller(t *testing.T) {
	s := newShop(t)
	type userKey struct{}
	type spanKey struct{}
	hub := s.hub(func(o *shelflife.Options) {
		o.Trace = func(ctx context.Context, step shelflife.Step) (context.Context, func()) {
			if name, hits := shelflife.CacheOf(ctx); step == shelflife.StepLoad {
				ctx = context.WithValue(ctx, spanKey{}, fmt.Sprint(ctx.Value(spanKey{}), "/", name, "/", hits))
			}
			return ctx, func() {}
		}
	})
	c := shelflife.Define(hub, "who", each(func(ctx context.Context, _ int) (string, error) {
		return fmt.Sprintf("%v %v", ctx.Value(userKey{}), ctx.Value(spanKey{})), nil
	}))
	ctx := context.WithValue(context.WithValue(t.Context(), userKey{}, "Lan"), spanKey{}, "request")
	_, err := c.Get(ctx, 1)
	s.OK(err)
	got, err := c.GetMany(ctx, []int{1, 2, 3})
	if s.OK(err); !maps.Equal(got, map[int]string{1: "<nil> request/who/0", 2: "<nil> request/who/1", 3: "<nil> request/who/1"}) {
		t.Errorf("the loads saw %v", got)
	}
}

func TestTransactionInTheCallersContextIsNotRead(t *testing.T) {
	s := newShop(t)
	type txKey struct{}
	c := shelflife.Define(s.hub(), "title", pg.One(s.db, func(ctx context.Context, q pg.Querier, id int) (title string, err error) {
		if tx, ok := ctx.Value(txKey{}).(pgx.Tx); ok {
			q = tx
		}
		err = q.QueryRow(ctx, titleSQL, id).Scan(&title)
		return title, err
	}))
	tx, err := s.Connect().Begin(t.Context())
	s.OK(err)
	_, err = tx.Exec(t.Context(), `UPDATE books SET title = 'rolled back'`)
	s.OK(err)
	if got, err := c.Get(context.WithValue(t.Context(), txKey{}, tx), 1); got != "Emma" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestPanicIsAnErrorFromEveryRead(t *testing.T) {
	s := newShop(t)
	hub := s.hub()
	for _, c := range []*shelflife.Cache[int, int]{
		shelflife.Define(hub, "loader", each(func(context.Context, int) (int, error) { panic("boom") })),
		shelflife.Define(hub, "tag", constant[int](1), shelflife.Spec[int, int]{KeyTags: func(int) []shelflife.Key { panic("boom") }}),
	} {
		for _, err := range bothReads(t.Context(), c) {
			s.wantError(err, c.Name()+" panicked: boom")
		}
	}
}

func TestLoaderThatReadsItsOwnKeyFailsOnce(t *testing.T) {
	s := newShop(t)
	hub := s.hub()
	var outer, inner *shelflife.Cache[int, int]
	outer = shelflife.Define(hub, "outer", each(func(ctx context.Context, key int) (int, error) { return inner.Get(ctx, key) }))
	inner = shelflife.Define(hub, "inner", each(func(ctx context.Context, key int) (int, error) { return outer.Get(ctx, key) }))
	for _, err := range bothReads(t.Context(), outer) {
		s.wantError(err, "reads that same key")
	}
	hub.Close()
	if loads := reportOf(hub, "outer").Loads; loads != 2 {
		t.Errorf("two reads made %d loads", loads)
	}
}

func TestLoaderThatReadsItsOwnKeyInAnotherContextFailsToo(t *testing.T) {
	s := newShop(t)
	s.redis = nil
	hub := s.hub(func(o *shelflife.Options) { o.LoadTimeout, o.RebuildWait, o.LockWait = 50*time.Millisecond, 1, 1 })
	var c *shelflife.Cache[int, int]
	var loads atomic.Int64
	ended := make(chan struct{})
	c = shelflife.Define(hub, "n", each(func(_ context.Context, key int) (int, error) {
		if loads.Add(1) > 1 {
			return int(loads.Load()), nil
		}
		defer close(ended)
		return c.Get(t.Context(), key)
	}))
	_, err := c.Get(t.Context(), 1)
	s.wantError(err, "not read its own key")
	<-ended
	// A load for the inner read, which has left, would have cached the value by now.
	s.OK(hub.Sync(t.Context()))
	if loads.Load() != 1 {
		t.Errorf("one read made %d loads", loads.Load())
	}
}

func untilCancelled(ctx context.Context, _ int) (int, error) {
	<-ctx.Done()
	return 0, ctx.Err()
}

func TestOnlyLoadTimeoutAndTheCallerBoundALoad(t *testing.T) {
	s := newShop(t)
	patient := s.hub(func(o *shelflife.Options) {
		o.LoadTimeout, o.ShortTTL, o.TTL = time.Hour, time.Millisecond, time.Millisecond
	})
	want(s, shelflife.Define(patient, "left", each(func(ctx context.Context, _ int) (time.Duration, error) {
		deadline, _ := ctx.Deadline()
		return time.Until(deadline).Round(10 * time.Minute), nil
	})), 1, time.Hour)

	hasty := s.hub(func(o *shelflife.Options) { o.LoadTimeout = time.Millisecond })
	for _, err := range bothReads(t.Context(), shelflife.Define(hasty, "slow", each(untilCancelled))) {
		if s.wantError(err, "Options.LoadTimeout"); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("past LoadTimeout, got %v", err)
		}
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	for _, err := range bothReads(ctx, shelflife.Define(patient, "slower", each(untilCancelled))) {
		if !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("past the caller's deadline, got %v", err)
		}
	}
}

func TestCloseEndsItsLoads(t *testing.T) {
	s := newShop(t)
	hub := s.hub(func(o *shelflife.Options) { o.LoadTimeout = time.Hour })
	var running atomic.Int64
	c := shelflife.Define(hub, "n", each(func(ctx context.Context, key int) (int, error) {
		running.Add(1)
		defer running.Add(-1)
		return untilCancelled(ctx, key)
	}))
	results := make(chan error)
	for _, keys := range [][]int{{1}, {2, 3}} {
		go func() {
			_, err := c.GetMany(t.Context(), keys)
			results <- err
		}()
	}
	stacktest.Eventually(t, "two loads", func() bool { return running.Load() == 2 })
	if hub.Close(); running.Load() != 0 {
		t.Error("a load has outlived Close")
	}
	for range 2 {
		if err := <-results; !errors.Is(err, shelflife.ErrClosed) {
			t.Errorf("got %v", err)
		}
	}
}

func TestBatchKeepsOrderAndLoadsItsMissesOnce(t *testing.T) {
	s := newShop(t)
	hub := s.hub()
	c := shelflife.Define(hub, "n", func(ctx context.Context, keys []int) (map[int]int, error) {
		shelflife.NoteSource(ctx, "here")
		values := map[int]int{}
		for _, key := range keys {
			values[key] = 10 * key
		}
		delete(values, 0)
		return values, nil
	})
	if item := read(s, c, 2); !item.Stored || item.Source != "here" {
		t.Errorf("the first read gave %+v", item)
	}
	keys := []int{3, 0, 2, 3}
	for i := range 700 {
		keys = append(keys, i)
	}
	for range 3 {
		items, err := c.ReadMany(t.Context(), keys)
		s.OK(err)
		for i, key := range keys {
			if items[i].Value != 10*key || items[i].Found != (key != 0) {
				t.Fatalf("the key %d gave %+v", key, items[i])
			}
		}
	}
	if loads := reportOf(hub, "n").Loads; loads != 2 {
		t.Errorf("the loader ran %d times, want once more than before the batch", loads)
	}
}
