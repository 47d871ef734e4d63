//go:build kafka

package kafka_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/shelflife/internal/stack/stacktest"
	"example.com/shelflife/relay"
)

func TestOffsetsThatRetentionHasPassed(t *testing.T) {
	t.Parallel()
	c := followed(t, 1)
	in := c.start(relay.Streaming)
	in.warm(product(1))
	in.Stop()

	c.Exec(`UPDATE products SET price_minor = 250`)
	stacktest.Eventually(t, "the event", func() bool { return total(c.ends(c.topic)) == 1 })
	deleted, err := c.admin.DeleteRecords(c.patiently(), c.ends(c.topic))
	c.OK(err)
	c.OK(deleted.Error())

	in = c.start(relay.Streaming)
	in.awaitPurge(relay.OffsetLost, "Kafka has only 1 to 1")
	in.await(product(1), price(250))
	c.heals(in, `UPDATE products SET price_minor = 300`, product(1), price(300))
}

func TestEventsThatCannotBeRead(t *testing.T) {
	t.Parallel()
	for name, bad := range map[string]struct{ value, cause string }{
		"cut short": {`{"before":null,"after":{"id":1,"na`, "at offset 0: its 34 bytes are not the JSON of an event"},
		"no key":    {`{"op":"c","after":{"sku":"1"},"source":{"table":"products"}}`, "lacks the new value"},
		"Avro":      {"\x00\x00\x00\x00\x01\x00\x02\x02", "JsonConverter"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := followed(t, 1)
			elsewhere := c.ID + ".elsewhere.products" // No real event heals the product.
			c.createTopic(elsewhere, 1)
			in := c.start(relay.Streaming, "KAFKA_TOPIC="+elsewhere)
			in.warm(product(1))
			c.Exec(`UPDATE products SET stock = 25`)

			c.produce(&kgo.Record{Topic: elsewhere, Value: []byte(bad.value)})
			if name == "Avro" {
				in.AwaitReadiness("the events are binary, as Avro")
			}
			in.awaitPurge(relay.Unreadable, bad.cause)
			in.await(product(1), `"stock":25`)
			c.awaitCommitted(elsewhere)
			in.awaitState(relay.Streaming)
		})
	}
}

func TestWhatDebeziumCannotSayComesFromTheDatabase(t *testing.T) {
	t.Parallel()
	c := followed(t, 1)
	in := c.start(relay.Streaming)
	c.heals(in, `ALTER TABLE products ALTER price_minor TYPE bigint USING price_minor * 2`, product(1), price(200))
	in.awaitPurge(relay.SchemaChange)

	c.Exec(`ALTER PUBLICATION shelflife_debezium SET (publish = 'insert')`)
	in.AwaitReadiness("no publication passes on every change")
	c.heals(in, `UPDATE products SET price_minor = 250`, product(1), price(250))
	c.Exec(`ALTER PUBLICATION shelflife_debezium SET (publish = 'insert, update, delete')`)
	in.awaitState(relay.Streaming)
	c.heals(in, `UPDATE products SET price_minor = 300`, product(1), price(300))
}
