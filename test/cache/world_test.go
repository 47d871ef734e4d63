// Package cache_test forces the schedules of the protocol, on real servers and through the public API.
package cache_test

import (
	"context"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/redis/go-redis/v9"

	"example.com/shelflife"
	"example.com/shelflife/changes"
	"example.com/shelflife/internal/stack"
	"example.com/shelflife/internal/stack/stacktest"
	"example.com/shelflife/internal/testkit"
	"example.com/shelflife/pg"
)

func TestMain(m *testing.M) { os.Exit(stacktest.Main(m)) }

const priceSQL = `SELECT price FROM prices WHERE id = $1`

// A world is a database with a watched table of prices. The keys 1 to 9 cost 1.
type world struct {
	*testkit.World
	loads atomic.Int64
}

func newWorld(t *testing.T) *world {
	t.Parallel()
	return furnish(testkit.New(t))
}

func newPrivateWorld(t *testing.T, opts stack.Options) *world {
	t.Parallel()
	return furnish(testkit.Private(t, opts))
}

func furnish(servers *testkit.World) *world {
	w := &world{World: servers}
	w.Exec(`CREATE TABLE prices (id bigint PRIMARY KEY, price bigint); INSERT INTO prices SELECT i, 1 FROM generate_series(1, 9) i`)
	w.Exec(pg.Watch("prices"))
	w.Exec(`SELECT shelflife_begin_era(0); UPDATE shelflife_era SET began_at = began_at - interval '1 hour'`)
	w.AwaitReplica()
	return w
}

// commit is a write by another program.
func (w *world) commit(id, price int64) {
	w.Helper()
	w.Exec(`INSERT INTO prices VALUES ($1, $2) ON CONFLICT (id) DO UPDATE SET price = $2`, id, price)
}

// A setup says how an instance differs from the default.
type setup struct {
	shelflife.Options
	spec       shelflife.Spec[int64, int64]
	redis      redis.UniversalClient
	primaryURL string
	noRedis    bool
	replica    bool
}

// An instance has gates at which a test can hold its steps.
type instance struct {
	*world
	hub    *shelflife.Hub
	db     *pg.DB
	log    *gatedLog
	prices *shelflife.Cache[int64, int64]

	afterLoad gate
	steps     sync.Map // a *gate for each shelflife.Step, before that begins
	mu        sync.Mutex
	events    []shelflife.Event
}

func (w *world) pool(url string) *pgxpool.Pool {
	pool, err := pgxpool.New(w.Context(), url)
	w.OK(err)
	w.Cleanup(pool.Close)
	return pool
}

func (w *world) start(setups ...setup) *instance {
	w.Helper()
	s := append(setups, setup{})[0]
	in := &instance{world: w}
	var servers pg.Options
	if s.replica {
		servers.Replica = w.pool(w.ReplicaURL)
	}
	if s.primaryURL == "" {
		s.primaryURL = w.PrimaryURL
	}
	var err error
	in.db, err = pg.New(w.Context(), w.pool(s.primaryURL), servers)
	w.OK(err)
	w.Cleanup(in.db.Close)
	if s.redis == nil && !s.noRedis {
		s.redis = w.DialRedis()
	}

	// No passing test waits these out, however busy the machine is.
	for _, limit := range []*time.Duration{&s.RedisTimeout, &s.LoadTimeout, &s.RebuildWait, &s.LockWait, &s.ShortTTL} {
		if *limit == 0 {
			*limit = time.Minute
		}
	}
	if s.Prefix == "" {
		s.Prefix = w.ID
	}
	in.log = &gatedLog{Log: in.db}
	s.Log, s.Logger, s.Observe = in.log, slog.New(slog.NewTextHandler(w.Output(), nil)), in.observe
	s.Trace = func(ctx context.Context, step shelflife.Step) (context.Context, func()) {
		in.before(step).pass(w.Context())
		return ctx, func() {}
	}
	in.hub, err = shelflife.New(s.redis, s.Options)
	w.OK(err)
	w.Cleanup(in.hub.Close)

	load := pg.One(in.db, func(ctx context.Context, q pg.Querier, id int64) (price int64, err error) {
		err = q.QueryRow(ctx, priceSQL, id).Scan(&price)
		return price, err
	})
	in.prices = shelflife.Define(in.hub, "price", func(ctx context.Context, ids []int64) (map[int64]int64, error) {
		w.loads.Add(1)
		defer in.afterLoad.pass(ctx)
		return load(ctx, ids)
	}, s.spec)
	return in
}

func (in *instance) before(step shelflife.Step) *gate {
	g, _ := in.steps.LoadOrStore(step, &gate{})
	return g.(*gate)
}

func (in *instance) observe(e shelflife.Event) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.events = append(in.events, e)
}

func (in *instance) count(step shelflife.Step, outcome shelflife.Outcome) (n int) {
	in.mu.Lock()
	defer in.mu.Unlock()
	for _, e := range in.events {
		if e.Step == step && e.Outcome == outcome {
			n++
		}
	}
	return n
}

func (in *instance) await(n int, step shelflife.Step, outcome shelflife.Outcome) {
	in.Helper()
	in.eventually(string(step)+" to end as "+string(outcome), func() bool { return in.count(step, outcome) >= n })
}

func (w *world) eventually(what string, holds func() bool) {
	w.Helper()
	stacktest.Eventually(w.T, what, holds)
}

// write is an acknowledged write.
func (in *instance) write(id, price int64) {
	in.Helper()
	in.commit(id, price)
	in.OK(in.hub.Sync(in.Context()))
}

// want reads a price. 0 stands for "not found".
func (in *instance) want(id, price int64) shelflife.Item[int64] {
	in.Helper()
	item, err := in.prices.Read(in.Context(), id)
	in.check(result{item, err}, price)
	return item
}

// warm has a price in memory and in Redis.
func (in *instance) warm(id, price int64) {
	in.Helper()
	stored := in.count(shelflife.StepStore, shelflife.OK)
	if in.want(id, price).Stored {
		in.await(stored+1, shelflife.StepStore, shelflife.OK)
	}
	in.wantTier(id, price, shelflife.Near)
}

func (in *instance) wantTier(id, price int64, tier shelflife.Tier) {
	in.Helper()
	if item := in.want(id, price); item.Tier != tier {
		in.Fatalf("the key %d was answered by the tier %s, not %s", id, item.Tier, tier)
	}
}

func (w *world) wantLoads(n int64) {
	w.Helper()
	if loads := w.loads.Load(); loads != n {
		w.Fatalf("%d loads, not %d", loads, n)
	}
}

type result struct {
	shelflife.Item[int64]
	err error
}

func (in *instance) beginRead(id int64) <-chan result {
	done := make(chan result, 1)
	go func() {
		item, err := in.prices.Read(in.Context(), id)
		done <- result{item, err}
	}()
	return done
}

func (w *world) check(r result, price int64) {
	w.Helper()
	if w.OK(r.err); r.Value != price || r.Found != (price != 0) {
		w.Fatalf("wrong read: got %d from the tier %s, want %d", r.Value, r.Tier, price)
	}
}

// A gate lets all pass, until a test shuts it.
type gate struct{ shut atomic.Pointer[stop] }

type stop struct {
	arrived, opened chan struct{}
	once            bool
}

// holdNext stops the next that comes, and no other.
func (g *gate) holdNext() *stop { return g.hold(true) }

func (g *gate) holdAll() *stop { return g.hold(false) }

func (g *gate) hold(once bool) *stop {
	s := &stop{make(chan struct{}, 1000), make(chan struct{}), once}
	g.shut.Store(s)
	return s
}

func (s *stop) open() { close(s.opened) }

func (g *gate) pass(ctx context.Context) {
	s := g.shut.Load()
	if s == nil || s.once && !g.shut.CompareAndSwap(s, nil) {
		return
	}
	select {
	case s.arrived <- struct{}{}:
	default:
	}
	select {
	case <-s.opened:
	case <-ctx.Done():
	}
}

// A gatedLog can hold a poll on its way to the primary, or its answer on the way back.
type gatedLog struct {
	changes.Log
	request, answer, join gate
	redials               atomic.Int64
}

func (l *gatedLog) Poll(ctx context.Context, era uint64, since changes.Snapshot) (changes.Poll, error) {
	l.request.pass(ctx)
	defer l.answer.pass(ctx)
	return l.Log.Poll(ctx, era, since)
}

func (l *gatedLog) Join(ctx context.Context, name string, lease time.Duration) error {
	l.join.pass(ctx)
	return l.Log.Join(ctx, name, lease)
}

func (l *gatedLog) Redial() {
	l.redials.Add(1)
	l.Log.Redial()
}

// wantAfter checks a read that must wait for a poll. It opens the gate once the read is waiting, or has wrongly answered.
func (in *instance) wantAfter(held *stop, id, price int64) {
	in.Helper()
	waiting := in.before(shelflife.StepPoll).holdNext()
	waiting.open()
	read := in.beginRead(id)
	select {
	case r := <-read:
		held.open()
		in.check(r, price)
	case <-waiting.arrived:
		held.open()
		in.check(<-read, price)
	}
}
