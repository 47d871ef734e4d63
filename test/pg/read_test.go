package pg_test

import (
	"context"
	"errors"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"example.com/shelflife/internal/stack"
	"example.com/shelflife/internal/stack/stacktest"
	"example.com/shelflife/internal/testkit"
	"example.com/shelflife/pg"
)

func TestMain(m *testing.M) { os.Exit(stacktest.Main(m)) }

func openPool(w *testkit.World, url string) *pgxpool.Pool {
	w.Helper()
	pool, err := pgxpool.New(w.Context(), url)
	w.OK(err)
	w.Cleanup(pool.Close)
	return pool
}

func selectOne(ctx context.Context, q pg.Querier) error {
	_, err := q.Exec(ctx, `SELECT 1`)
	return err
}

// A counter is one row, and what its fresh reads have to see.
type counter struct {
	*pg.DB

	w       *testkit.World
	primary *pgxpool.Pool
	written int
	reason  pg.Reason // of the last read
}

func newCounter(w *testkit.World) *counter {
	w.Helper()
	w.Exec(`CREATE TABLE counter AS SELECT 0 AS n`)
	return openCounter(w, w.PrimaryURL, w.ReplicaURL)
}

func openCounter(w *testkit.World, primaryURL, replicaURL string) *counter {
	w.Helper()
	c := &counter{w: w, primary: openPool(w, primaryURL)}
	var err error
	c.DB, err = pg.New(w.Context(), c.primary, pg.Options{Replica: openPool(w, replicaURL), OnFallback: func(r pg.Reason) { c.reason = r }})
	w.OK(err)
	w.Cleanup(c.Close)
	return c
}

// raise does not go through pg, as an adopter's writes need not.
func (c *counter) raise() {
	c.w.Helper()
	c.w.OK(c.primary.QueryRow(c.w.Context(), `UPDATE counter SET n = n + 1 RETURNING n`).Scan(&c.written))
}

func (c *counter) read(route pg.Route) (n int, source pg.Source) {
	c.w.Helper()
	c.reason = ""
	source, err := route(c.w.Context(), func(ctx context.Context, q pg.Querier) error {
		return q.QueryRow(ctx, `SELECT n FROM counter`).Scan(&n)
	})
	c.w.OK(err)
	return n, source
}

func (c *counter) readFresh() pg.Source {
	c.w.Helper()
	n, source := c.read(c.Fresh)
	if n != c.written {
		c.w.Fatalf("stale read: the %s gave %d after the write of %d", source, n, c.written)
	}
	return source
}

// awaitReplica and awaitFallback repeat the read, as on a busy machine the replica can seem down for a moment.
func (c *counter) awaitReplica() {
	c.w.Helper()
	stacktest.Eventually(c.w, "the replica to serve", func() bool { return c.readFresh() == pg.Replica })
}

func (c *counter) awaitFallback(reason pg.Reason) {
	c.w.Helper()
	stacktest.Eventually(c.w, "a fallback for: "+reason.Error(), func() bool {
		return c.readFresh() == pg.Primary && c.reason == reason
	})
}

func TestFreshUsesTheReplicaOnlyOnceItHasCaughtUp(t *testing.T) {
	w := testkit.New(t)
	c := newCounter(w)
	c.awaitReplica()

	w.PauseReplay()
	c.raise()
	c.awaitFallback(pg.ReplicaBehind)
	stacktest.Eventually(t, "the old row, marked unverified, and the lag", func() bool {
		n, source := c.read(c.OnReplica)
		lag, _ := c.ReplicaLag(t.Context())
		return n == 0 && source == pg.Unverified && lag > 0
	})

	w.OK(w.Replica.ResumeReplay(t.Context()))
	c.awaitReplica()
}

// Each way of asking is tried just after a write, when the probe still takes the replica for current.
func TestNoKindOfStatementSeesALaggingReplica(t *testing.T) {
	const sql = `SELECT n FROM counter`
	w := testkit.New(t)
	c := newCounter(w)
	for name, ask := range map[string]func(context.Context, pg.Querier, *int) error{
		"Query": func(ctx context.Context, q pg.Querier, n *int) error {
			rows, _ := q.Query(ctx, sql)
			_, err := pgx.ForEachRow(rows, []any{n}, func() error { return nil })
			return err
		},
		"an option of pgx": func(ctx context.Context, q pg.Querier, n *int) error {
			return q.QueryRow(ctx, sql, pgx.QueryExecModeSimpleProtocol).Scan(n)
		},
		"a batch": func(ctx context.Context, q pg.Querier, n *int) error {
			var batch pgx.Batch
			batch.Queue(sql).QueryRow(func(row pgx.Row) error { return row.Scan(n) })
			return q.SendBatch(ctx, &batch).Close()
		},
		"an error that is swallowed": func(ctx context.Context, q pg.Querier, n *int) error {
			_ = q.QueryRow(ctx, sql).Scan(n)
			return nil
		},
		"a second statement": func(ctx context.Context, q pg.Querier, n *int) error {
			_, _ = q.Exec(ctx, `SELECT 1`)
			return q.QueryRow(ctx, sql).Scan(n)
		},
	} {
		from := func() pg.Source {
			source, err := c.Fresh(t.Context(), func(ctx context.Context, q pg.Querier) error {
				n := -1
				err := ask(ctx, q, &n)
				if n != c.written && n != -1 {
					t.Errorf("stale read: %s gave %d after the write of %d", name, n, c.written)
				}
				return err
			})
			w.OK(err)
			return source
		}
		stacktest.Eventually(t, name+" on the replica", func() bool { return from() == pg.Replica })
		w.PauseReplay()
		c.raise()
		if from() != pg.Primary {
			t.Errorf("stale read: %s was answered by a paused replica", name)
		}
		w.OK(w.Replica.ResumeReplay(t.Context()))
	}
}

func TestFreshWithUnhelpfulDefaultsAndAPlainRole(t *testing.T) {
	t.Parallel()
	w := testkit.New(t)
	w.Exec(`CREATE TABLE counter AS SELECT 0 AS n`)
	for i, defaults := range []string{
		"default_transaction_isolation = 'repeatable read'",
		"default_transaction_isolation = 'serializable'", // which a replica refuses
		"synchronous_commit = off",
	} {
		role := w.ID + string(rune('a'+i))
		w.Exec(strings.ReplaceAll(`CREATE ROLE {} LOGIN PASSWORD '{}'; GRANT ALL ON counter TO {}; ALTER ROLE {} SET `+defaults, "{}", role))
		w.AwaitReplica()
		as := func(superuserURL string) string {
			u, err := url.Parse(superuserURL)
			w.OK(err)
			u.User = url.UserPassword(role, role)
			return u.String()
		}
		c := openCounter(w, as(w.PrimaryURL), as(w.ReplicaURL))
		for range 5 {
			c.raise()
			c.awaitReplica()
			c.read(c.OnReplica)
		}
		var setting string
		name, value, _ := strings.Cut(defaults, " = ")
		w.OK(c.primary.QueryRow(t.Context(), "SHOW "+name).Scan(&setting))
		if setting != strings.Trim(value, "'") {
			t.Errorf("the caller's pool now has %s = %s", name, setting)
		}
	}
}

func TestFreshPassesOverAReplicaOfAnotherHistory(t *testing.T) {
	t.Parallel()
	own := testkit.Private(t, stack.Options{})
	c := newCounter(own)
	// By position alone, this replica is far ahead of the shared primary.
	for range 16 {
		own.Exec(`SELECT pg_logical_emit_message(false, '', ''); SELECT pg_switch_wal()`)
	}
	c.awaitReplica()

	elsewhere := testkit.New(t)
	elsewhere.ReplicaURL = own.ReplicaURL
	foreign := newCounter(elsewhere)
	foreign.raise()
	foreign.awaitFallback(pg.ReplicaDiverged)

	own.OK(own.Replica.Promote(t.Context()))
	c.raise()
	c.awaitFallback(pg.ReplicaDiverged)
	if _, err := c.ReplicaLag(t.Context()); !errors.As(err, new(pg.Reason)) {
		t.Errorf("the lag of a promoted replica has the error %v, want a Reason", err)
	}

	own.OK(own.Replica.Kill())
	c.awaitFallback(pg.ReplicaDown)
	own.OK(own.Primary.Kill())
	_, err := c.Fresh(t.Context(), selectOne)
	if !pg.Unavailable(err) {
		t.Errorf("with no server up, a read gave %v, want an error that is Unavailable", err)
	}
}

func TestNewRefusesAReplicaForThePrimary(t *testing.T) {
	t.Parallel()
	w := testkit.New(t)
	_, err := pg.New(t.Context(), openPool(w, w.ReplicaURL), pg.Options{})
	if err == nil || !strings.Contains(err.Error(), "target_session_attrs=read-write") {
		t.Fatalf("got %v, want an error that names the cure", err)
	}
}

func TestReplicaStuckBehindALockIsPassedOver(t *testing.T) {
	w := testkit.New(t)
	c := newCounter(w)
	c.awaitReplica()
	release := w.Lock(`LOCK counter`)
	w.Exec(`CREATE TABLE flushes_the_log ()`)
	w.AwaitReplica()
	w.PauseReplay()
	release()
	c.raise()
	if c.readFresh() != pg.Primary {
		t.Error("the locked replica answered")
	}
}

func TestSlowReadIsStoppedAndNotRepeated(t *testing.T) {
	t.Parallel()
	w := testkit.New(t)
	c := newCounter(w)
	brief := c.With(pg.Limits{Timeout: 1500 * time.Millisecond, Patient: true})
	stacktest.Eventually(t, "a slow read on the replica", func() bool {
		runs := 0
		source, err := brief.Fresh(t.Context(), func(ctx context.Context, q pg.Querier) error {
			runs++
			_, err := q.Exec(ctx, `SELECT pg_sleep(600)`)
			return err
		})
		if !pg.Unavailable(err) {
			t.Fatalf("got %v, want a timeout", err)
		}
		return source == pg.Replica && runs == 1
	})
	for _, url := range []string{w.PrimaryURL, w.ReplicaURL} {
		server := openPool(w, url)
		stacktest.Eventually(t, "the query to stop", func() (stopped bool) {
			w.OK(server.QueryRow(t.Context(), `SELECT count(*) = 0 FROM pg_stat_activity WHERE datname = $1 AND wait_event = 'PgSleep'`, w.ID).Scan(&stopped))
			return stopped
		})
	}
}

func TestFullShareRefusesItsOwnKindOnly(t *testing.T) {
	t.Parallel()
	w := testkit.New(t)
	c := newCounter(w)
	lists := c.With(pg.Limits{Conns: 1, Queue: time.Millisecond, Timeout: time.Minute})
	_, err := lists.OnPrimary(t.Context(), func(ctx context.Context, _ pg.Querier) error {
		c.read(c.OnPrimary)
		_, err := lists.OnPrimary(ctx, func(context.Context, pg.Querier) error { return nil })
		return err
	})
	if !errors.Is(err, pg.ErrBusy) || !pg.Unavailable(err) {
		t.Errorf("a read past its share gave %v, want ErrBusy", err)
	}
	c.read(lists.OnPrimary)
}

// tripCounter counts the batches that are sent for a context that holds it.
type tripCounter struct{ atomic.Int64 }

func (*tripCounter) TraceQueryStart(ctx context.Context, _ *pgx.Conn, _ pgx.TraceQueryStartData) context.Context {
	return ctx
}
func (*tripCounter) TraceQueryEnd(context.Context, *pgx.Conn, pgx.TraceQueryEndData)     {}
func (*tripCounter) TraceBatchQuery(context.Context, *pgx.Conn, pgx.TraceBatchQueryData) {}
func (*tripCounter) TraceBatchEnd(context.Context, *pgx.Conn, pgx.TraceBatchEndData)     {}
func (p *tripCounter) TraceBatchStart(ctx context.Context, _ *pgx.Conn, _ pgx.TraceBatchStartData) context.Context {
	if ctx.Value(p) != nil {
		p.Add(1)
	}
	return ctx
}

func TestWhoWaitsForTheReplica(t *testing.T) {
	t.Parallel()
	w := testkit.Private(t, stack.Options{PostgresSettings: map[string]string{"recovery_min_apply_delay": "30ms"}})
	w.Exec(`CREATE TABLE counter AS SELECT 0 AS n`)
	config, err := pgxpool.ParseConfig(w.ReplicaURL)
	w.OK(err)
	trips := &tripCounter{}
	config.ConnConfig.Tracer = trips
	replica, err := pgxpool.NewWithConfig(t.Context(), config)
	w.OK(err)
	defer replica.Close()
	c := &counter{w: w, primary: openPool(w, w.PrimaryURL)}
	c.DB, err = pg.New(t.Context(), c.primary, pg.Options{Replica: replica})
	w.OK(err)
	defer c.Close()

	// expect repeats a read until it has made that many round trips to the replica, and source has answered.
	expect := func(what string, db *pg.DB, write bool, source pg.Source, made func(trips int64) bool) {
		stacktest.Eventually(t, what, func() bool {
			if write {
				c.raise()
			}
			trips.Store(0)
			n, from := c.read(func(ctx context.Context, read func(context.Context, pg.Querier) error) (pg.Source, error) {
				return db.Fresh(context.WithValue(ctx, trips, true), read)
			})
			if n != c.written {
				t.Fatalf("stale read: %d after the write of %d", n, c.written)
			}
			return from == source && made(trips.Load())
		})
	}
	one, several := func(n int64) bool { return n == 1 }, func(n int64) bool { return n > 2 }
	lists, misses := c.With(pg.Limits{Patient: true}), c.With(pg.Limits{Conns: 1, Timeout: time.Minute})

	expect("a miss to check and read in one round trip", misses, false, pg.Replica, one)
	expect("a list to wait", lists, true, pg.Replica, several)
	expect("a miss not to wait", misses, true, pg.Primary, one)
	busy, done := make(chan struct{}), make(chan struct{})
	go misses.OnPrimary(t.Context(), func(context.Context, pg.Querier) error { close(busy); <-done; return nil }) //nolint:errcheck // It only holds the share.
	<-busy
	stacktest.Eventually(t, "a miss to wait while the primary's share is full", func() bool {
		c.raise()
		ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
		defer cancel()
		source, err := misses.Fresh(ctx, selectOne)
		return err == nil && source == pg.Replica
	})
	close(done)

	w.PauseReplay()
	expect("a list not to wait for a replica that is far behind", lists, true, pg.Primary, one)
}
