// Package relay_test runs the relay on a replication slot of a real Postgres.
package relay_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"example.com/shelflife/internal/stack/stacktest"
	"example.com/shelflife/internal/testkit"
	"example.com/shelflife/internal/testkit/rig"
	"example.com/shelflife/pg"
	"example.com/shelflife/relay"
)

// Tests that change a setting of the shared servers, or keep a transaction open, are not parallel and so run alone.
func TestMain(m *testing.M) { os.Exit(stacktest.Main(m)) }

// A recorder is a sink that notes what it is given.
type recorder struct {
	down atomic.Bool

	mu      sync.Mutex
	keys    []string // such as "price:1", with "@2" for a version and "!" for a delete
	largest int      // batch
}

var errSinkDown = errors.New("the sink is down")

func (r *recorder) Purge(context.Context) error {
	if r.down.Load() {
		return errSinkDown
	}
	return nil
}

func (r *recorder) Invalidate(_ context.Context, changes ...relay.Change) error {
	if r.down.Load() {
		return errSinkDown
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, change := range changes {
		key := change.Keyspace + ":" + strings.Join(change.Key, "|")
		if change.Deleted {
			key += "!"
		} else if change.Version != 0 {
			key += fmt.Sprint("@", change.Version)
		}
		r.keys = append(r.keys, key)
	}
	r.largest = max(r.largest, len(changes))
	return nil
}

func (r *recorder) take() (keys []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	keys, r.keys = r.keys, nil
	return keys
}

// A listener is a database, a recorder, and the relay that was last started between them.
type listener struct {
	*testkit.World
	*instance

	sink    recorder
	slot    string
	options relay.Options // for its next relay
}

func newListener(w *testkit.World, schema string, tables []relay.Table) *listener {
	w.Helper()
	w.Exec(schema)
	l := &listener{World: w, slot: pg.SlotName(w.ID)}
	l.options = relay.Options{Plan: relay.Plan{Name: w.ID, Tables: tables}, Source: pg.Slot(w.PrimaryURL), Sink: &l.sink}
	return l
}

func listen(t *testing.T, schema string, state relay.State, tables []relay.Table) *listener {
	t.Helper()
	l := newListener(testkit.New(t), schema, tables)
	if l.start(state); state == relay.Streaming {
		l.wantPurges(relay.NewSlot)
	}
	return l
}

func from(keyspace, table string, columns ...string) []relay.Table {
	return []relay.Table{{Keyspace: keyspace, Name: table, Columns: columns}}
}

const products = `
	CREATE TABLE products (id int PRIMARY KEY, sku text NOT NULL UNIQUE, price int);
	INSERT INTO products SELECT i, i, 100 FROM generate_series(1, 3) AS i;`

var byID = from("price", "products", "id")

func listenToProducts(t *testing.T) *listener {
	t.Helper()
	return listen(t, products, relay.Streaming, byID)
}

// want runs SQL, which must lead to exactly these keys.
func (l *listener) want(sql string, keys ...string) {
	l.Helper()
	l.Exec(sql)
	l.AwaitRelayed()
	if got := l.sink.take(); !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(keys))) {
		l.Errorf("%s reached %.100q, want %.100q", sql, got, keys)
	}
}

// wantRelaying shows that a change to a product gets through now.
func (l *listener) wantRelaying() {
	l.Helper()
	l.awaitState(relay.Streaming)
	l.AwaitRelayed()
	l.sink.take()
	l.want(`UPDATE products SET price = price + 1 WHERE id = 3`, "price:3")
}

// slotHas is the SQL condition that the slot exists and meets this one.
func (l *listener) slotHas(condition string) string {
	return "EXISTS (SELECT FROM pg_replication_slots WHERE slot_name = '" + l.slot + "' AND " + condition + ")"
}

// An instance is a relay that remembers its log, and the error of its start.
type instance struct {
	relay *relay.Relay

	t        *testing.T
	startErr error
	log      rig.Log
	counted  map[relay.Cause]int
}

// start returns once a new relay is in this state.
func (l *listener) start(state relay.State) *instance {
	l.Helper()
	in := &instance{t: l.T, counted: map[relay.Cause]int{}}
	options := l.options
	options.Logger = slog.New(slog.NewTextHandler(&in.log, nil))
	if in.relay, in.startErr = relay.Start(l.Context(), options); in.relay == nil || state == relay.Streaming && in.startErr != nil {
		l.Fatal(in.startErr)
	}
	l.Cleanup(func() {
		in.relay.Close()
		l.Log(in.log.String())
	})
	in.awaitState(state)
	l.instance = in
	return in
}

func (in *instance) logged(text string) int { return strings.Count(in.log.String(), text) }

func (in *instance) awaitState(state relay.State) {
	in.t.Helper()
	stacktest.Eventually(in.t, "the relay to be "+string(state), func() bool { return in.relay.Status().State == state })
}

// awaitComplaint waits until the status and the log both give this cause, and then for the purge that any complaint must bring.
func (in *instance) awaitComplaint(state relay.State, cause string) {
	in.t.Helper()
	quoted := strconv.Quote(cause)
	stacktest.Eventually(in.t, "the relay to be "+string(state)+" for "+cause, func() bool {
		status := in.relay.Status()
		return status.State == state && !status.Healthy() && strings.Contains(status.Err.Error(), cause) && in.logged(quoted[1:len(quoted)-1]) > 0
	})
	in.awaitPurges(relay.Unhealthy, in.relay.Status().Purges[relay.Unhealthy]+1)
}

// wantPurges waits for the purges since its last call, which must be exactly these. Those of an
// unhealthy relay do not count, since their number depends on how long a new slot takes.
func (in *instance) wantPurges(want ...relay.Cause) {
	in.t.Helper()
	for _, cause := range want {
		in.counted[cause]++
		in.awaitPurges(cause, in.counted[cause])
	}
	got := in.relay.Status().Purges
	maps.DeleteFunc(got, func(cause relay.Cause, n int) bool { return n == 0 || cause == relay.Unhealthy })
	if !maps.Equal(got, in.counted) {
		in.t.Fatalf("the relay's purges are %v, want %v", got, in.counted)
	}
}

func (in *instance) awaitPurges(cause relay.Cause, n int) {
	in.t.Helper()
	stacktest.Eventually(in.t, "a purge for "+string(cause), func() bool { return in.relay.Status().Purges[cause] >= n })
}
