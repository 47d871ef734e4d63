package pg_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"example.com/shelflife"
	"example.com/shelflife/internal/stack/stacktest"
	"example.com/shelflife/internal/testkit"
	"example.com/shelflife/internal/testkit/rig"
	"example.com/shelflife/pg"
)

// dbtx is what sqlc generates for pgx, with every option.
type dbtx interface {
	Exec(context.Context, string, ...any) (pgconn.CommandTag, error)
	Query(context.Context, string, ...any) (pgx.Rows, error)
	QueryRow(context.Context, string, ...any) pgx.Row
	CopyFrom(ctx context.Context, tableName pgx.Identifier, columnNames []string, rowSrc pgx.CopyFromSource) (int64, error)
	SendBatch(context.Context, *pgx.Batch) pgx.BatchResults
}

func raiseCounter(ctx context.Context, db dbtx) error {
	_, err := db.Exec(ctx, `UPDATE counter SET n = n + 1`)
	return err
}

func readCounter(ctx context.Context, db dbtx) (n int, err error) {
	err = db.QueryRow(ctx, `SELECT n FROM counter`).Scan(&n)
	return n, err
}

func (c *counter) cached() (*shelflife.Hub, *shelflife.Cache[int, int]) {
	hub, err := shelflife.New(c.w.DialRedis(), shelflife.Options{Prefix: c.w.ID, RedisTimeout: time.Minute})
	c.w.OK(err)
	c.w.Cleanup(hub.Close)
	return hub, shelflife.Define(hub, "counter", pg.Loader(c.DB, func(ctx context.Context, q pg.Querier, _ []int) (map[int]int, error) {
		n, err := readCounter(ctx, q)
		return map[int]int{1: n}, err
	}))
}

func TestWriteIsSeenThroughAPoolThatCommitsAsynchronously(t *testing.T) {
	t.Parallel()
	w, ctx := testkit.New(t), t.Context()
	w.PrimaryURL += "&synchronous_commit=off"
	c := newCounter(w)
	hub, cache := c.cached()
	stacktest.Eventually(t, "a miss from the replica", func() bool {
		w.OK(hub.Invalidate(ctx, cache.Key(1)))
		item, err := cache.Read(ctx, 1)
		w.OK(err)
		return item.Source == string(pg.Replica)
	})
	for want := 1; want <= 20; want++ {
		var err error
		if want%2 == 0 {
			_, err = pg.Write(ctx, hub, c.primary, func(tx pg.Tx) error {
				tx.Touch(cache.Key(1))
				return raiseCounter(ctx, tx)
			})
		} else {
			_, err = hub.Write(ctx, func(ctx context.Context, touch shelflife.Touch) error {
				touch(cache.Key(1))
				return raiseCounter(ctx, c.primary)
			})
		}
		w.OK(err)
		if got, err := cache.Get(ctx, 1); got != want {
			t.Fatalf("stale read: got %d (%v) after the write of %d", got, err, want)
		}
	}
}

func TestCommitOfUnknownOutcomeInvalidates(t *testing.T) {
	t.Parallel()
	w, ctx := testkit.New(t), t.Context()
	c := newCounter(w)
	hub, cache := c.cached()
	proxy, url := testkit.Proxy(t, w.PrimaryURL)
	pool := openPool(w, url+"&default_query_exec_mode=exec")
	w.AwaitReplica()
	_, err := cache.Get(ctx, 1)
	w.OK(err)

	result := make(chan error)
	go func() {
		_, err := pg.Write(ctx, hub, pool, func(tx pg.Tx) error {
			tx.Touch(cache.Key(1))
			defer proxy.Delay(rig.Replies, time.Hour, 0)
			return raiseCounter(ctx, tx)
		})
		result <- err
	}()
	w.Await(`(SELECT n = 1 FROM counter)`)
	proxy.Delay(rig.Replies, 0, 0)
	proxy.Sever()
	if err := <-result; !errors.Is(err, pg.ErrOutcomeUnknown) {
		t.Errorf("got %v, want ErrOutcomeUnknown", err)
	}
	if got, err := cache.Get(ctx, 1); got != 1 {
		t.Errorf("stale read: got %d (%v) after the commit of 1", got, err)
	}
}
