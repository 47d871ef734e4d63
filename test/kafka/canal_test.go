//go:build kafka

package kafka_test

import (
	"context"
	"database/sql"
	"os"
	"regexp"
	"strings"
	"testing"

	_ "github.com/go-sql-driver/mysql"

	"example.com/shelflife"
	"example.com/shelflife/internal/stack"
	"example.com/shelflife/internal/stack/stacktest"
	"example.com/shelflife/internal/testkit"
	"example.com/shelflife/kafka"
	"example.com/shelflife/relay"
)

func TestCanal(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	maria, err := servers.MariaDB(w.patiently())
	w.OK(err)
	t.Cleanup(func() { w.OK(maria.Kill()) })
	db, err := sql.Open("mysql", maria.DSN())
	w.OK(err)
	defer db.Close()
	exec := func(statement string) {
		t.Helper()
		_, err := db.ExecContext(t.Context(), statement)
		w.OK(err)
	}
	exec(`CREATE TABLE orders (id int PRIMARY KEY, buyer varchar(20), total decimal(9, 1))`)
	schema, err := os.ReadFile("../../examples/mysql/schema.sql")
	w.OK(err)
	for statement := range strings.Lines(string(schema)) {
		exec(statement)
	}
	w.createTopic(w.ID, 1)
	canal, err := broker.Canal(w.patiently(), maria, w.ID)
	w.OK(err)
	t.Cleanup(func() { w.OK(canal.Kill()) })

	printed := testkit.Run(t, ".", append(broker.Env(), "MYSQL_DSN="+maria.DSN(), "REDIS_URL="+w.Redis.URL(), "KAFKA_TOPIC="+w.ID), example)
	if !regexp.MustCompile(`(?s)after a write +\w+ +Hanoi\n.*after raw SQL +\w+ +Huế\n`).MatchString(printed) {
		t.Errorf("examples/mysql printed:\n%s", printed)
	}

	hub, err := shelflife.New(w.DialRedis(), shelflife.Options{Prefix: w.ID})
	w.OK(err)
	defer hub.Close()
	spent := shelflife.Define(hub, "spent", func(ctx context.Context, buyers []string) (map[string]float64, error) {
		var sum float64
		err := db.QueryRowContext(ctx, `SELECT coalesce(sum(total), 0) FROM orders WHERE buyer = ?`, buyers[0]).Scan(&sum)
		return map[string]float64{buyers[0]: sum}, err
	})
	source, _ := w.source()
	source.Format, source.Topics, source.MaxDelay = kafka.Canal{Database: stack.Database}, []string{w.ID}, 0
	source.Heartbeat = func(ctx context.Context) error {
		_, err := db.ExecContext(ctx, `REPLACE INTO example_heartbeat VALUES (1, now(3))`)
		return err
	}
	relay, _ := hub.Follow(t.Context(), source, spent.From("orders", "buyer"))
	w.awaitStatus(relay, "a heartbeat", func(s relay.Status) bool { return s.Healthy() && s.Backlog != nil })

	heals := func(statement, buyer string, want float64) {
		t.Helper()
		read := func() shelflife.Item[float64] {
			item, err := spent.Read(t.Context(), buyer)
			w.OK(err)
			return item
		}
		w.awaitCommitted(w.ID)
		stacktest.Eventually(t, "the old value to be cached", func() bool { item := read(); return item.Tier == shelflife.Near && item.Value != want })
		exec(statement)
		stacktest.Eventually(t, "the cache to follow "+statement, func() bool { return read().Value == want })
	}
	heals(`INSERT INTO orders VALUES (1, 'Lan', 1.5), (2, 'Lan', 2), (3, NULL, 4)`, "Lan", 3.5)
	heals(`UPDATE orders SET buyer = 'Thảo' WHERE id > 1`, "Lan", 1.5)
	heals(`UPDATE orders SET total = 5 WHERE id = 3`, "Thảo", 7)
	heals(`DELETE FROM orders WHERE id = 2`, "Thảo", 5)
	if purges := relay.Status().Purges; purges[relay.Unreadable] > 0 {
		t.Errorf("the purges are %v", purges)
	}

	w.OK(canal.Kill())
	w.awaitStatus(relay, "Canal to be missed", func(s relay.Status) bool {
		return s.State == relay.Blind && strings.Contains(s.Err.Error(), "Canal has stopped")
	})
}
