package postgres_test

import (
	"context"
	"errors"
	"net"
	"os"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"

	"example.com/shelflife/internal/postgres"
	"example.com/shelflife/internal/stack"
	"example.com/shelflife/internal/stack/stacktest"
	"example.com/shelflife/internal/testkit"
	"example.com/shelflife/pg"
)

func TestMain(m *testing.M) { os.Exit(stacktest.Main(m)) }

func open(w *testkit.World, url string) *postgres.DB {
	w.Helper()
	db, err := postgres.Open(w.Context(), postgres.Options{PrimaryURL: url})
	w.OK(err)
	w.Cleanup(db.Close)
	return db
}

func TestUnescapedPasswordStaysOutOfErrors(t *testing.T) {
	t.Parallel()
	addr := stacktest.Shared(t).Primary.Addr()
	for _, login := range []string{"shop:P@secret", "shop:P%zzsecret", "127.0.0.1:1/secret"} {
		_, err := postgres.Open(t.Context(), postgres.Options{PrimaryURL: "postgres://" + login + "@" + addr + "/shop"})
		if err == nil || strings.Contains(err.Error(), "secret") || !strings.Contains(err.Error(), "percent-encoded") {
			t.Errorf("%s: got %v", login, err)
		}
	}
}

func TestOpenRefusesAReplicaForThePrimary(t *testing.T) {
	t.Parallel()
	_, err := postgres.Open(t.Context(), postgres.Options{PrimaryURL: stacktest.Shared(t).Replica.URL(stack.Database)})
	if err == nil || !strings.Contains(err.Error(), "read only") {
		t.Fatalf("got %v, want an error that says the server is read only", err)
	}
}

func TestSilentHostDoesNotUseUpTheTimeForTheNext(t *testing.T) {
	t.Parallel()
	w := testkit.New(t)
	silent, err := net.Listen("tcp", "127.0.0.1:0") // The kernel accepts, and nobody answers.
	w.OK(err)
	defer silent.Close()
	db := open(w, strings.Replace(w.PrimaryURL, "@", "@"+silent.Addr().String()+",", 1)+"&connect_timeout=3600")
	w.OK(db.Primary.Ping(t.Context()))
}

// port tells which server a pool's next write goes to, or is 0 if that fails.
func port(ctx context.Context, pool pg.Pool) (port int) {
	err := pool.AcquireFunc(ctx, func(conn *pgxpool.Conn) error {
		return conn.QueryRow(ctx, `SELECT inet_server_port() FROM pg_current_xact_id() WHERE current_setting('transaction_read_only') = 'off'`).Scan(&port)
	})
	if err != nil {
		return 0
	}
	return port
}

// No call here has a deadline, so a connection that stays on a silent server fails the test.
func TestPoolsFollowAnAddressThatMoves(t *testing.T) {
	t.Parallel()
	w := testkit.Private(t, stack.Options{NoReplica: true})
	next, err := w.Snapshot(t.Context())
	w.OK(err)
	want := port(t.Context(), open(w, next.URL(stack.Database)).Writes)

	for _, fate := range []string{"still takes writes", "is silent", "is read only"} {
		t.Run("the old primary "+fate, func(t *testing.T) {
			t.Parallel()
			w := testkit.On(t, w.Stack)
			w.OK(next.CreateDatabase(t.Context(), w.ID))
			address, url := testkit.Proxy(t, w.PrimaryURL)
			db := open(w, url+"&pool_max_conns=1")
			if got := port(t.Context(), db.Writes); got == 0 || got == want {
				t.Fatalf("the first write went to port %d", got)
			}
			switch fate {
			case "is silent":
				address.Strand()
			case "is read only":
				w.Exec(`ALTER DATABASE ` + w.ID + ` SET default_transaction_read_only = on`)
				stacktest.Eventually(t, "writes to stop", func() bool { return port(t.Context(), db.Writes) == 0 })
			}
			address.PointAt(next.Addr())
			stacktest.Eventually(t, "writes to move", func() bool { return port(t.Context(), db.Writes) == want })
			if port(t.Context(), db.Control) != want {
				t.Error("the other pool stayed behind")
			}
		})
	}
}

func TestNoKindOfWorkTakesTheConnectionsOfAnother(t *testing.T) {
	t.Parallel()
	w := testkit.New(t)
	db := open(w, w.PrimaryURL+"&pool_max_conns=8")
	read := func(db *pg.DB) func(func() error) error {
		return func(hold func() error) error {
			_, err := db.Fresh(t.Context(), func(context.Context, pg.Querier) error { return hold() })
			return err
		}
	}
	use := func(pool pg.Pool) func(func() error) error {
		return func(hold func() error) error {
			return pool.AcquireFunc(t.Context(), func(*pgxpool.Conn) error { return hold() })
		}
	}
	miss, list, write, bulk := read(db.DB), read(db.Lists), use(db.Writes), use(db.Bulk)

	// exhaust holds all of a share's connections while it calls next.
	var exhaust func(share func(func() error) error, next func() error) error
	exhaust = func(share func(func() error) error, next func() error) error {
		err := share(func() error { return exhaust(share, next) })
		if errors.Is(err, pg.ErrBusy) {
			return next()
		}
		return err
	}
	w.OK(exhaust(bulk, func() error {
		return exhaust(list, func() error {
			nothing := func() error { return nil }
			if err := exhaust(write, func() error { return miss(nothing) }); err != nil {
				t.Error("a miss, while all else is stuck:", err)
			}
			if err := exhaust(miss, func() error { return write(nothing) }); err != nil {
				t.Error("a write, while all else is stuck:", err)
			}
			return nil
		})
	}))
}
