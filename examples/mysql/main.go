// Command mysql caches users with database/sql, on MariaDB or MySQL. Its own write adds to the log, and Canal reports what raw SQL changes.
//
// It takes MYSQL_DSN, REDIS_URL, KAFKA_BROKERS and KAFKA_TOPIC, to which Canal writes the database's
// changes, and for SASL PLAIN KAFKA_USER and KAFKA_PASSWORD. Before
// you start Canal, run this folder's schema.sql and that of package mysql.
package main

import (
	"context"
	"database/sql"
	"fmt"
	"log"
	"os"
	"strings"
	"time"

	_ "github.com/go-sql-driver/mysql"
	"github.com/redis/go-redis/v9"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"example.com/shelflife"
	"example.com/shelflife/kafka"
	"example.com/shelflife/mysql"
)

func main() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	db := must(sql.Open("mysql", os.Getenv("MYSQL_DSN")))

	changeLog := mysql.NewLog(db)
	defer changeLog.Close()
	client := redis.NewClient(must(redis.ParseURL(os.Getenv("REDIS_URL"))))
	hub := must(shelflife.New(client, shelflife.Options{Prefix: "mysql-example", Log: changeLog}))
	defer hub.Close()
	cities := shelflife.Define(hub, "city", loadCities(db))

	// Canal's topic may not exist yet. The relay then says so, and keeps trying.
	relay, err := hub.Follow(ctx, canal(db), cities.From("example_users", "id"))
	if relay == nil {
		log.Panic(err)
	}
	await(ctx, func() bool { return relay.Status().Healthy() && relay.Status().Backlog != nil })

	show := func(step string) {
		item := must(cities.Read(ctx, 1))
		fmt.Printf("%-18s %-5s %s\n", step, item.Tier, item.Value)
	}
	tx := must(db.BeginTx(ctx, nil))
	must(tx.ExecContext(ctx, `REPLACE INTO example_users VALUES (1, 'Hanoi')`))
	check(changeLog.Touch(ctx, tx, cities.Key(1)))
	check(tx.Commit())
	check(hub.Sync(ctx))
	show("after a write")
	time.Sleep(2 * time.Second) // The relay hears of that write too, and invalidates it again.
	show("later")
	show("again")

	must(db.ExecContext(ctx, `UPDATE example_users SET city = 'Huế' WHERE id = 1`))
	await(ctx, func() bool { return must(cities.Read(ctx, 1)).Value != "Hanoi" })
	show("after raw SQL")
}

func loadCities(db *sql.DB) shelflife.Loader[int64, string] {
	return func(ctx context.Context, ids []int64) (map[int64]string, error) {
		args := make([]any, len(ids))
		for i, id := range ids {
			args[i] = id
		}
		rows, err := db.QueryContext(ctx, `SELECT id, city FROM example_users WHERE id IN (?`+strings.Repeat(", ?", len(ids)-1)+`)`, args...)
		if err != nil {
			return nil, err
		}
		defer rows.Close()
		cities := map[int64]string{}
		for rows.Next() {
			var id int64
			var city string
			if err := rows.Scan(&id, &city); err != nil {
				return nil, err
			}
			cities[id] = city
		}
		return cities, rows.Err()
	}
}

func canal(db *sql.DB) kafka.Source {
	source := kafka.Source{
		Brokers: strings.Split(os.Getenv("KAFKA_BROKERS"), ","),
		Format:  kafka.Canal{},
		Topics:  []string{os.Getenv("KAFKA_TOPIC")},
		// Without it, a Canal that has stopped would look like a database that nobody writes to.
		Heartbeat: func(ctx context.Context) error {
			_, err := db.ExecContext(ctx, `REPLACE INTO example_heartbeat VALUES (1, now(3))`)
			return err
		},
	}
	if user := os.Getenv("KAFKA_USER"); user != "" {
		source.SASL = plain.Auth{User: user, Pass: os.Getenv("KAFKA_PASSWORD")}.AsMechanism()
	}
	return source
}

func await(ctx context.Context, done func() bool) {
	for !done() {
		check(ctx.Err())
		time.Sleep(10 * time.Millisecond)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
