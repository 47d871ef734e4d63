// Package testkit is what tests are made of: a World of real servers, the processes that run on
// it, and judged traffic. It imports nothing of the cache or the service, so that their tests can
// use it. Package rig has the parts that torture runs and benchmarks share.
package testkit

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/redis/go-redis/v9"

	"example.com/shelflife/internal/redisconn"
	"example.com/shelflife/internal/stack"
	"example.com/shelflife/internal/stack/stacktest"
	"example.com/shelflife/internal/testkit/rig"
)

// patience bounds every wait. It is long because only a failing test reaches it.
const patience = time.Minute

// A World is one test's database on real servers. Its methods end the test if they fail.
type World struct {
	*testing.T
	*stack.Stack

	// ID is the test's alone, and fits a database, a table, a role, a slot or a key prefix.
	ID string
	// PrimaryURL is where the methods connect. Change it after a promotion, or list both hosts.
	PrimaryURL string
	ReplicaURL string // empty without a replica
}

// New returns an empty database on the servers that this binary's tests share: see stacktest.Main.
func New(t *testing.T) *World {
	t.Helper()
	return On(t, stacktest.Shared(t))
}

// On returns an empty database on these servers. Replay must be running.
func On(t *testing.T, servers *stack.Stack) *World {
	t.Helper()
	w := &World{T: t, Stack: servers, ID: "t" + strings.ToLower(rand.Text())}
	w.OK(w.Primary.CreateDatabase(t.Context(), w.ID))
	w.use(w.ID)
	w.AwaitReplica()
	t.Cleanup(w.dropSlots)
	return w
}

// Plain is New with the least that a schema must work with: the C locale, and an owner who is no superuser.
// The methods still connect as a superuser.
func Plain(t *testing.T) *World {
	t.Helper()
	w := &World{T: t, Stack: stacktest.Shared(t), ID: "t" + strings.ToLower(rand.Text())}
	w.use(stack.Database)
	w.Exec(fmt.Sprintf(`CREATE ROLE %s LOGIN PASSWORD '%[1]s'`, w.ID))
	w.Exec(fmt.Sprintf(`CREATE DATABASE %s OWNER %[1]s TEMPLATE template0 LOCALE 'C' ENCODING 'UTF8'`, w.ID))
	w.use(w.ID)
	w.AwaitReplica()
	return w
}

// AsOwner gives one of a Plain world's URLs the owner's login.
func (w *World) AsOwner(address string) string { return WithLogin(w, address, w.ID, w.ID) }

// WithLogin returns a URL with another user and password.
func WithLogin(t testing.TB, address, user, password string) string {
	t.Helper()
	u, err := url.Parse(address)
	stacktest.OK(t, err)
	u.User = url.UserPassword(user, password)
	return u.String()
}

// Private returns servers that the test has to itself, and may break. The database is stack.Database.
func Private(t *testing.T, opts stack.Options) *World {
	t.Helper()
	w := &World{T: t, Stack: stacktest.New(t, opts), ID: "t" + strings.ToLower(rand.Text())}
	w.use(stack.Database)
	return w
}

func (w *World) use(database string) {
	w.PrimaryURL = w.Primary.URL(database)
	if w.Replica != nil {
		w.ReplicaURL = w.Replica.URL(database)
	}
}

// dropSlots frees slots for the other tests on a shared server, which a test may also have killed.
func (w *World) dropSlots() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = w.Primary.Session(ctx, w.ID, func(conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, `SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE database = current_database()`)
		return err
	})
}

// OK ends the test if err is not nil.
func (w *World) OK(err error) {
	w.Helper()
	stacktest.OK(w.T, err)
}

// lasting is a context that also works in a cleanup.
func (w *World) lasting() context.Context { return context.WithoutCancel(w.Context()) }

// Env names the servers to a process.
func (w *World) Env() []string {
	return []string{"DATABASE_URL=" + w.PrimaryURL, "DATABASE_REPLICA_URL=" + w.ReplicaURL, "REDIS_URL=" + w.Redis.URL(), "REDIS_CA_FILE=" + w.Redis.CAFile()}
}

// Connect gives a new connection, as an old one may not have survived a fault. It lasts until the test ends.
func (w *World) Connect() *pgx.Conn {
	w.Helper()
	conn, err := pgx.Connect(w.lasting(), w.PrimaryURL+"&target_session_attrs=read-write&connect_timeout=10")
	w.OK(err)
	w.Cleanup(func() { _ = conn.Close(w.lasting()) })
	return conn
}

// Exec runs SQL on a connection of its own. Without arguments it may be several statements.
func (w *World) Exec(sql string, args ...any) {
	w.Helper()
	conn := w.Connect()
	defer conn.Close(w.lasting())
	_, err := conn.Exec(w.lasting(), sql, args...)
	w.OK(err)
}

// Query returns the one value that an SQL query gives.
func Query[T any](w *World, sql string, args ...any) (value T) {
	w.Helper()
	conn := w.Connect()
	defer conn.Close(w.lasting())
	w.OK(conn.QueryRow(w.lasting(), sql, args...).Scan(&value))
	return value
}

// Await waits until an SQL condition holds.
func (w *World) Await(condition string) {
	w.Helper()
	conn := w.Connect()
	defer conn.Close(w.lasting())
	stacktest.Eventually(w.T, condition, func() (holds bool) {
		w.OK(conn.QueryRow(w.lasting(), "SELECT ("+condition+") IS TRUE").Scan(&holds))
		return holds
	})
}

// AwaitReplica waits until the replica has every commit so far.
func (w *World) AwaitReplica() {
	w.Helper()
	ctx, cancel := context.WithTimeout(w.Context(), patience)
	defer cancel()
	w.OK(w.CatchUp(ctx))
}

// AwaitRelayed waits until a slot of this database has confirmed every commit so far.
func (w *World) AwaitRelayed() {
	w.Helper()
	w.Await(fmt.Sprintf(`EXISTS (SELECT FROM pg_replication_slots WHERE database = current_database() AND confirmed_flush_lsn >= '%s')`,
		Query[string](w, `SELECT pg_current_wal_flush_lsn()::text`)))
}

// Lock runs a statement in a transaction, and keeps that open until release or the test's end.
func (w *World) Lock(sql string) (release func()) {
	w.Helper()
	conn := w.Connect()
	_, err := conn.Exec(w.Context(), "BEGIN; "+sql)
	w.OK(err)
	return func() { _ = conn.Close(w.lasting()) }
}

// Blocked counts this database's statements that wait for a lock. It leaves out the creation of a
// slot, which waits for every open transaction.
func (w *World) Blocked() int {
	w.Helper()
	return Query[int](w, `SELECT count(*) FROM pg_stat_activity
		WHERE datname = current_database() AND backend_type = 'client backend' AND wait_event_type = 'Lock'`)
}

// SetServer changes a setting of the whole primary until the test ends.
func (w *World) SetServer(name, value string) {
	w.Helper()
	change := func(how string) {
		w.Exec("ALTER SYSTEM " + how)
		w.Exec("SELECT pg_reload_conf()")
	}
	change("SET " + name + " = '" + value + "'")
	w.Cleanup(func() { change("RESET " + name) })
	w.Await("current_setting('" + name + "') = '" + value + "'")
}

// PauseReplay holds the whole replica back until the test ends.
func (w *World) PauseReplay() {
	w.Helper()
	w.OK(w.Replica.PauseReplay(w.Context()))
	w.Cleanup(func() { w.OK(w.Replica.ResumeReplay(w.lasting())) })
}

// AddProducts gives a migrated catalog the SKUs first to last, at the price 100. In a new catalog
// those are the ids too. It leaves them out of the search index, which would take most of the time.
// Disabling that trigger would be a change of schema, which outdates the cache, so its function idles for the moment.
func (w *World) AddProducts(first, last int) {
	w.Helper()
	w.Exec(fmt.Sprintf(`DO $$
		DECLARE original text := pg_get_functiondef('products_sync_search'::regproc);
		BEGIN
			CREATE OR REPLACE FUNCTION products_sync_search() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
			INSERT INTO products (sku, name, price_minor, currency)
			SELECT i, 'Stoneware mug', 100, 'USD' FROM generate_series(%d, %d) AS i;
			EXECUTE original;
		END $$`, first, last))
}

// DialRedis gives a new client of the whole topology, with timeouts that no passing test reaches.
func (w *World) DialRedis() redis.UniversalClient {
	w.Helper()
	client, err := redisconn.Open(redisconn.Options{URL: w.Redis.URL(), CAFile: w.Redis.CAFile(), Timeout: patience})
	w.OK(err)
	w.Cleanup(func() { _ = client.Close() })
	return client
}

// Proxy puts a proxy in front of the one server in a URL, and returns the URL that goes through it.
func Proxy(t testing.TB, serverURL string) (proxy *rig.Proxy, proxiedURL string) {
	t.Helper()
	proxy, proxiedURL, err := rig.OpenProxy(serverURL)
	stacktest.OK(t, err)
	t.Cleanup(proxy.Close)
	return proxy, proxiedURL
}
