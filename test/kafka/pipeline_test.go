//go:build kafka

// Package kafka_test runs the relay at the end of real pipelines: Debezium, Canal and Kafka. It needs Java.
// It also has the tests of the log on MariaDB.
//
// All tests share one broker and one Connect worker. Those that break either are not parallel, and so run alone.
package kafka_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/shelflife/internal/app/apptest"
	"example.com/shelflife/internal/stack"
	"example.com/shelflife/internal/stack/stacktest"
	"example.com/shelflife/internal/testkit"
	"example.com/shelflife/internal/testkit/rig"
	"example.com/shelflife/relay"
)

var (
	servers *stack.Stack
	// programs is a folder for those that the tests build.
	programs string
	// These two are set by the first test that needs them.
	broker  *stack.Kafka
	connect *stack.Connect
)

func TestMain(m *testing.M) {
	if err := run(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(m *testing.M) (err error) {
	if programs, err = os.MkdirTemp("", "shelflife-programs-"); err != nil {
		return err
	}
	defer os.RemoveAll(programs)
	if servers, err = stack.Start(context.Background(), stack.Options{NoReplica: true}); err != nil {
		return err
	}
	m.Run()
	return servers.Close()
}

// once shares a slow start among the tests, so that a run of a few of them starts only what they need.
func once(start func(context.Context) error) func() error {
	return sync.OnceValue(func() error {
		ctx, cancel := context.WithTimeout(context.Background(), 10*time.Minute)
		defer cancel()
		return start(ctx)
	})
}

var (
	startBroker  = once(func(ctx context.Context) (err error) { broker, err = servers.Kafka(ctx); return err })
	startConnect = once(func(ctx context.Context) (err error) { connect, err = broker.Connect(ctx); return err })
	buildServer  = once(func(ctx context.Context) error {
		return rig.Build(ctx, "../..", "./cmd/server", filepath.Join(programs, "server"), testkit.Race())
	})
)

// A world is a database, and the topics whose names begin with its ID.
type world struct {
	*testkit.World
	client *kgo.Client
	admin  *kadm.Client
}

func newWorld(t *testing.T) *world {
	t.Helper()
	return worldOn(t, servers)
}

func worldOn(t *testing.T, servers *stack.Stack) *world {
	t.Helper()
	w := &world{World: testkit.On(t, servers)}
	w.OK(startBroker())
	var err error
	w.client, err = broker.Client(kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.MetadataMinAge(100*time.Millisecond))
	w.OK(err)
	t.Cleanup(w.client.Close)
	w.admin = kadm.NewClient(w.client)
	return w
}

// patiently bounds a call. Only a failing test gets to its end.
func (w *world) patiently() context.Context {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(w.Context()), 3*time.Minute)
	w.Cleanup(cancel)
	return ctx
}

func (w *world) createTopic(name string, partitions int32) {
	w.Helper()
	_, err := w.admin.CreateTopic(w.patiently(), partitions, 1, nil, name)
	w.OK(err)
}

func (w *world) produce(records ...*kgo.Record) {
	w.Helper()
	w.OK(w.client.ProduceSync(w.patiently(), records...).FirstErr())
}

// ends gives nothing while the broker does not answer.
func (w *world) ends(topics ...string) kadm.Offsets {
	listed, _ := w.admin.ListEndOffsets(w.Context(), topics...)
	return listed.Offsets()
}

func total(offsets kadm.Offsets) (sum int64) {
	offsets.Each(func(o kadm.Offset) { sum += max(o.At, 0) })
	return sum
}

// committed is how many of a topic's records the group ID has got past.
func (w *world) committed(topic string) int64 {
	fetched, _ := w.admin.FetchOffsets(w.Context(), w.ID)
	return total(kadm.Offsets{topic: fetched.Offsets()[topic]})
}

// awaitCommitted waits until the group has got past what the topic holds now.
func (w *world) awaitCommitted(topic string) {
	w.Helper()
	end := total(w.ends(topic))
	stacktest.Eventually(w, "the group to commit", func() bool { return w.committed(topic) >= end })
}

// A catalog is products at the price 100, in a world whose topics exist.
type catalog struct {
	*world
	topic string
	env   []string
}

func newCatalog(w *world, products int) *catalog {
	w.Helper()
	apptest.Migrate(w.World)
	w.AddProducts(1, products)
	w.OK(startConnect())
	c := &catalog{world: w, topic: w.ID + ".public.products"}
	c.createTopic(c.topic, 3)
	c.createTopic(w.ID+".message", 1)
	// Nothing expires, and a busy machine does not look like an outage of Redis.
	c.env = slices.Concat(w.Env(), broker.Env(), []string{"CACHE_STRATEGY=cdc-versioned", "KAFKA_TOPIC_PREFIX=" + w.ID, "KAFKA_GROUP=" + w.ID, "CACHE_TTL=1h", "REDIS_TIMEOUT=10s"})
	return c
}

// follow runs the shipped connector, with these settings changed.
func (c *catalog) follow(name string, settings map[string]string) {
	c.Helper()
	c.OK(connect.Follow(c.patiently(), c.Primary, c.ID, name, settings))
	c.Cleanup(func() { _ = connect.Remove(c.patiently(), name) }) // The test may have removed it.
}

// followed is a catalog whose connector streams. Its snapshot is left out, as that would bring a purge.
func followed(t *testing.T, products int, settings ...string) *catalog {
	t.Helper()
	c := newCatalog(newWorld(t), products)
	changed := map[string]string{"snapshot.mode": "no_data"}
	for _, setting := range settings {
		name, value, _ := strings.Cut(setting, "=")
		changed[name] = value
	}
	c.follow(c.ID, changed)
	return c
}

// An instance is a process of the server.
type instance struct {
	*testkit.Process
	t *testing.T
}

func (c *catalog) spawn(env ...string) instance {
	c.Helper()
	c.OK(buildServer())
	return instance{testkit.Spawn(c, filepath.Join(programs, "server"), slices.Concat(c.env, env), "serve").Serving(), c.T}
}

// start returns once the instance is in this state, and a heartbeat has gone through the whole pipeline.
func (c *catalog) start(state relay.State, env ...string) instance {
	c.Helper()
	in := c.spawn(env...)
	stacktest.Eventually(c, "a heartbeat", func() bool { return in.metric("shelflife_relay_delay_seconds") >= 0 })
	in.awaitState(state)
	return in
}

func (in instance) awaitState(state relay.State) {
	in.t.Helper()
	in.AwaitReadiness(fmt.Sprintf(`"relay":%q`, state))
}

// metric is -1 if there is none.
func (in instance) metric(series string) float64 {
	value, err := in.Client.Metric(in.t.Context(), series)
	if err != nil {
		return -1
	}
	return value
}

func (in instance) purges() float64 { return in.metric("shelflife_relay_purges_total") }

func (in instance) awaitPurge(cause relay.Cause, logged ...string) {
	in.t.Helper()
	stacktest.Eventually(in.t, fmt.Sprint("a purge for ", cause, ", and the log to say ", logged), func() bool {
		return in.metric(fmt.Sprintf("shelflife_relay_purges_total{cause=%q}", cause)) > 0 &&
			!slices.ContainsFunc(logged, func(text string) bool { return !strings.Contains(in.Log.String(), text) })
	})
}

func (in instance) get(path string) rig.Response {
	in.t.Helper()
	answer, err := in.Client.Do(in.t.Context(), "GET", path, "")
	stacktest.OK(in.t, err)
	return answer
}

func (in instance) warm(path string) (answer rig.Response) {
	in.t.Helper()
	stacktest.Eventually(in.t, path+" to be cached", func() bool { answer = in.get(path); return answer.Hit() })
	return answer
}

func (in instance) await(path, text string) {
	in.t.Helper()
	stacktest.Eventually(in.t, path+" to show "+text, func() bool { return strings.Contains(in.get(path).Body, text) })
}

func product(id int) string { return fmt.Sprint("/products/", id) }

func price(minor int) string { return fmt.Sprintf(`"price_minor":%d,`, minor) }

// heals caches a path, runs SQL, and waits until the path shows this text.
func (c *catalog) heals(in instance, sql, path, text string) {
	c.Helper()
	if strings.Contains(in.warm(path).Body, text) {
		c.Fatalf("%s shows %s before %s", path, text, sql)
	}
	c.Exec(sql)
	in.await(path, text)
}
