//go:build kafka

package kafka_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/shelflife/internal/pattern"
	"example.com/shelflife/internal/stack"
	"example.com/shelflife/internal/stack/stacktest"
	"example.com/shelflife/relay"
)

const notFound = `"status":404`

func TestRawSQLIsHealed(t *testing.T) {
	t.Parallel()
	for shape, settings := range map[string][]string{
		"as shipped": nil,
		"wrapped":    {"key.converter.schemas.enable=true", "value.converter.schemas.enable=true", "skipped.operations=t"},
		"flattened":  {"transforms=flat", "transforms.flat.type=io.debezium.transforms.ExtractNewRecordState"},
	} {
		t.Run(shape, func(t *testing.T) {
			t.Parallel()
			c := followed(t, 3, settings...)
			c.Exec(`UPDATE products SET description = (SELECT string_agg(md5(i::text), '') FROM generate_series(1, 3000) AS i)`)
			in := c.start(relay.Streaming)
			atStart := in.purges()

			c.heals(in, `UPDATE products SET price_minor = 250 WHERE id = 1`, product(1), price(250))
			if body := in.get(product(1)).Body; len(body) < 96_000 || strings.Contains(body, "debezium") {
				t.Errorf("the large description that did not change is now %.200s", body)
			}
			c.heals(in, `DELETE FROM products WHERE id = 2`, product(2), notFound)
			if in.purges() != atStart {
				t.Error("a purge has done the work of the events")
			}

			c.heals(in, `TRUNCATE products CASCADE`, product(1), notFound)
			if settings == nil { // The others get no event, and notice that the table has a new file.
				in.awaitPurge(relay.Truncate)
			}
		})
	}
}

func TestEveryCDCStrategyIsFed(t *testing.T) {
	t.Parallel()
	c := followed(t, 1)
	c.Exec(`UPDATE products SET images = '{"/a b.png","/c,d.png"}', attributes = '{"b": 1e2, "a": "é"}'`)
	for i, p := range slices.DeleteFunc(pattern.All(), func(p pattern.Pattern) bool { return !p.NeedsRelay }) {
		in := c.start(relay.Streaming, "CACHE_STRATEGY="+p.Name)
		in.warm(product(1))
		c.Exec(`UPDATE products SET price_minor = $1`, 500+i)
		stacktest.Eventually(t, p.Name+" to heal", func() bool {
			answer := in.get(product(1))
			healed := strings.Contains(answer.Body, price(500+i))
			if stores := p.Name == "cdc-update" || p.Name == "cdc-payload"; healed && stores && !answer.Hit() {
				t.Errorf("%s did not store the new row", p.Name)
			}
			return healed
		})
		if cached, fresh := in.warm(product(1)).Body, in.get("/products").Body; !strings.Contains(fresh, strings.TrimSpace(cached)) {
			t.Errorf("%s serves %s, and the database has %s", p.Name, cached, fresh)
		}
		in.Stop()
	}
}

func TestDuplicatedAndReorderedEventsEndRight(t *testing.T) {
	t.Parallel()
	const products, partitions = 20, 6
	c := followed(t, products)
	shuffled := c.ID + ".shuffled.products"
	c.createTopic(shuffled, partitions)
	in := c.start(relay.Streaming, "KAFKA_TOPIC="+shuffled)
	atStart := in.purges()

	// Each round is cached before the next, so the cache holds all manner of old versions.
	for round := range 3 {
		for id := 1 + round; id <= products; id += 3 {
			in.warm(product(id))
		}
		c.Exec(`UPDATE products SET price_minor = price_minor + 1`)
	}
	c.Exec(`DELETE FROM products WHERE id <= 4`)
	c.Exec(`INSERT INTO products (id, sku, name, price_minor, currency) OVERRIDING SYSTEM VALUE VALUES (1, '1', 'Back again', 103, 'USD')`)

	reader, err := broker.Client(kgo.ConsumeTopics(c.topic))
	c.OK(err)
	defer reader.Close()
	random := rand.New(rand.NewPCG(1, 2))
	var events []*kgo.Record
	for ctx := c.patiently(); len(events) < 3*(3*products+2*4+1); {
		fetches := reader.PollFetches(ctx)
		c.OK(fetches.Err())
		for r := range fetches.RecordsAll() {
			for range 3 {
				events = append(events, &kgo.Record{Topic: shuffled, Partition: random.Int32N(partitions), Key: r.Key, Value: r.Value})
			}
		}
	}
	random.Shuffle(len(events), func(i, j int) { events[i], events[j] = events[j], events[i] })
	for some := range slices.Chunk(events, 10) {
		c.produce(some...)
		in.get(product(1 + random.IntN(products)))
	}
	c.awaitCommitted(shuffled)

	for id := 1; id <= products; id++ {
		want := price(103)
		if id >= 2 && id <= 4 {
			want = notFound
		}
		if body := in.get(product(id)).Body; !strings.Contains(body, want) {
			t.Errorf("product %d is %s, want %s", id, body, want)
		}
	}
	if in.purges() != atStart {
		t.Error("a purge has done the work of the events")
	}
}

func TestFirstSnapshotIsServedThroughInFlatMemory(t *testing.T) {
	t.Parallel()
	// Its events come to about 100 MB.
	const products, allowance = 100_000, 40 << 20
	// On the shared primary, its long transactions would hold up every other test's new slot.
	c := newCatalog(worldOn(t, stacktest.New(t, stack.Options{NoReplica: true})), products)
	in := c.spawn()
	in.AwaitReadiness("no publication passes on every change to products")
	in.awaitPurge(relay.NoOffset)

	const heap = "go_memstats_heap_inuse_bytes"
	before, most := in.metric(heap), 0.0
	started := make(chan error, 1)
	go func() { started <- connect.Follow(c.patiently(), c.Primary, c.ID, c.ID, nil) }()
	c.Cleanup(func() { c.OK(connect.Remove(c.patiently(), c.ID)) })
	for done := int64(0); done < products; {
		last := done
		stacktest.Eventually(t, fmt.Sprint("the relay to get past event ", done), func() bool {
			time.Sleep(100 * time.Millisecond) // A scrape is not cheap.
			if answer := in.get(product(1 + int(done))); answer.Status != 200 {
				t.Fatalf("a read gave %d: %s", answer.Status, answer.Body)
			}
			most, done = max(most, in.metric(heap)), c.committed(c.topic)
			return done > last
		})
	}
	c.OK(<-started)
	t.Logf("the heap went from %.0f MB to at most %.0f MB", before/1e6, most/1e6)
	if before <= 0 || most > before+allowance {
		t.Error("that is not flat")
	}
	in.awaitPurge(relay.Snapshot)
	in.awaitState(relay.Streaming)
	c.heals(in, `UPDATE products SET price_minor = 250 WHERE id = 1`, product(1), price(250))
}
