//go:build kafka

package kafka_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"example.com/shelflife"
	"example.com/shelflife/internal/stack"
	"example.com/shelflife/internal/stack/stacktest"
	"example.com/shelflife/internal/testkit"
	"example.com/shelflife/internal/testkit/rig"
	"example.com/shelflife/kafka"
	"example.com/shelflife/relay"
)

// withExampleTables is for a pipeline that carries the whole database, the log's tables included.
func withExampleTables(t *testing.T) *maria {
	t.Helper()
	m := newMaria(t)
	schema, err := os.ReadFile("../../examples/mysql/schema.sql")
	stacktest.OK(t, err)
	for statement := range strings.Lines(string(schema)) {
		m.exec(statement)
	}
	return m
}

func TestCanal(t *testing.T) {
	t.Parallel()
	w, m := newWorld(t), withExampleTables(t)
	w.createTopic(w.ID, 1)
	canal, err := broker.Canal(w.patiently(), m.server, w.ID)
	w.OK(err)
	t.Cleanup(func() { w.OK(canal.Kill()) })

	example := filepath.Join(programs, "example")
	w.OK(rig.Build(w.patiently(), "../..", "./examples/mysql", example, testkit.Race()))
	printed := testkit.Run(t, ".", append(broker.Env(), "MYSQL_DSN="+m.server.DSN(), "REDIS_URL="+w.Redis.URL(), "KAFKA_TOPIC="+w.ID), example)
	if !regexp.MustCompile(`(?s)after a write +\w+ +Hanoi\n.*after raw SQL +\w+ +Huế\n`).MatchString(printed) {
		t.Errorf("examples/mysql printed:\n%s", printed)
	}

	r, spent := m.follow(w, kafka.Canal{Database: stack.Database}, w.ID)
	w.OK(canal.Kill())
	w.awaitStatus(r, "Canal to be missed", func(s relay.Status) bool {
		return s.State == relay.Blind && strings.Contains(s.Err.Error(), "Canal has stopped")
	})
	m.heals(spent, `UPDATE orders SET total = 9`, "Thảo", 9)
}

func TestDebeziumOnMariaDB(t *testing.T) {
	t.Parallel()
	w, m := newWorld(t), withExampleTables(t)
	var topics []string
	for _, table := range []string{"orders", "example_heartbeat", "shelflife_log"} {
		topics = append(topics, w.ID+"."+stack.Database+"."+table)
		w.createTopic(topics[len(topics)-1], 1)
	}
	w.createTopic(w.ID, 1) // for DDL
	w.OK(startConnect())
	w.OK(connect.FollowMariaDB(w.patiently(), m.server, w.ID))
	t.Cleanup(func() { w.OK(connect.Remove(w.patiently(), w.ID)) })

	r, spent := m.follow(w, kafka.Debezium{Prefix: w.ID, Schema: stack.Database}, topics...)
	before := r.Status().Purges[relay.SchemaChange]
	m.heals(spent, `ALTER TABLE orders DROP total, ADD total int DEFAULT 9`, "Thảo", 9)
	w.awaitStatus(r, "a purge for the DDL", func(s relay.Status) bool { return s.Purges[relay.SchemaChange] > before })
}

// follow starts a relay, and shows that it heals raw SQL key by key. It leaves one order, of Thảo's.
func (m *maria) follow(w *world, format kafka.Format, topics ...string) (*relay.Relay, *shelflife.Cache[string, int]) {
	m.Helper()
	hub, _, spent := m.open()
	source, _ := w.source()
	source.Format, source.Topics, source.MaxDelay = format, topics, 0
	source.Heartbeat = func(ctx context.Context) error {
		_, err := m.db.ExecContext(ctx, `REPLACE INTO example_heartbeat VALUES (1, now(3))`)
		return err
	}
	r, _ := hub.Follow(m.Context(), source, spent.From("orders", "buyer"))
	w.awaitStatus(r, "a heartbeat", func(s relay.Status) bool { return s.Healthy() && s.Backlog != nil })
	atStart := fmt.Sprint(r.Status().Purges)

	// An offset is committed only after the event's second invalidation, which would else heal the next change too.
	heals := func(statement, buyer string, want int) {
		m.Helper()
		m.heals(spent, statement, buyer, want)
		w.awaitCommitted(topics[0])
	}
	heals(`INSERT INTO orders VALUES (1, 'Lan', 1), (2, 'Lan', 2), (3, NULL, 4)`, "Lan", 3)
	heals(`UPDATE orders SET buyer = 'Thảo' WHERE id > 1`, "Lan", 1)
	heals(`UPDATE orders SET total = 5 WHERE id = 3`, "Thảo", 7)
	heals(`DELETE FROM orders WHERE id <= 2`, "Thảo", 5)
	if purges := fmt.Sprint(r.Status().Purges); purges != atStart {
		m.Errorf("a purge has done the work of the events: %s, then %s", atStart, purges)
	}

	// A heartbeat that is sent now follows the relay's own rows through the pipeline.
	clock := m.number(`SELECT clock FROM shelflife_clock`)
	for _, topic := range topics {
		end := total(w.ends(topic))
		if strings.Contains(topic, "heartbeat") || len(topics) == 1 {
			stacktest.Eventually(m, "the next heartbeat", func() bool { return total(w.ends(topic)) > end })
		}
		w.awaitCommitted(topic)
	}
	if now := m.number(`SELECT clock FROM shelflife_clock`); now != clock {
		m.Errorf("with no writes, the log's clock went from %d to %d: the relay feeds on its own rows", clock, now)
	}
	return r, spent
}

func (m *maria) heals(spent *shelflife.Cache[string, int], statement, buyer string, want int) {
	m.Helper()
	if m.warm(spent, buyer) == want {
		m.Fatalf("%s has spent %d before %s", buyer, want, statement)
	}
	m.exec(statement)
	stacktest.Eventually(m, "the cache to follow "+statement, func() bool {
		item, err := spent.Read(m.Context(), buyer)
		return err == nil && item.Value == want
	})
}
