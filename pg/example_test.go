package pg_test

import (
	"context"
	"fmt"
	"log"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/redis/go-redis/v9"

	"example.com/shelflife"
	"example.com/shelflife/internal/stack"
	"example.com/shelflife/pg"
)

func loadNames(ctx context.Context, q pg.Querier, ids []int64) (map[int64]string, error) {
	names := map[int64]string{}
	var id int64
	var name string
	rows, _ := q.Query(ctx, `SELECT id, name FROM users WHERE id = ANY($1)`, ids)
	_, err := pgx.ForEachRow(rows, []any{&id, &name}, func() error {
		names[id] = name
		return nil
	})
	return names, err
}

func Example() {
	ctx := context.Background()
	primary, replica, redisClient, stop := exampleServers(ctx)
	defer stop()

	db, err := pg.New(ctx, primary, pg.Options{Replica: replica})
	check(err)
	defer db.Close()
	hub, err := shelflife.New(redisClient, shelflife.Options{Prefix: "shop"})
	check(err)
	defer hub.Close()
	// However many misses there are, they leave the rest of each pool to other work.
	names := shelflife.Define(hub, "name", pg.Loader(db.With(pg.Limits{Conns: 2}), loadNames))
	fmt.Println(names.Get(ctx, 42))

	_, err = pg.Write(ctx, hub, primary, func(tx pg.Tx) error {
		tx.Touch(names.Key(42))
		_, err := tx.Exec(ctx, `UPDATE users SET name = $1 WHERE id = 42`, "Lan")
		return err
	})
	check(err)
	fmt.Println(names.Get(ctx, 42))

	// A read that is not cached can be fresh too, and wait a little for the replica.
	var count int
	_, err = db.With(pg.Limits{Patient: true}).Fresh(ctx, func(ctx context.Context, q pg.Querier) error {
		return q.QueryRow(ctx, `SELECT count(*) FROM users WHERE name = 'Lan'`).Scan(&count)
	})
	fmt.Println(count, err)

	// Output:
	// Mai <nil>
	// Lan <nil>
	// 1 <nil>
}

// exampleServers stands for the pools and the client that a service has already.
func exampleServers(ctx context.Context) (primary, replica *pgxpool.Pool, client *redis.Client, stop func()) {
	servers, err := stack.Start(ctx, stack.Options{})
	check(err)
	primary, err = pgxpool.New(ctx, servers.Primary.URL(stack.Database))
	check(err)
	replica, err = pgxpool.New(ctx, servers.Replica.URL(stack.Database))
	check(err)
	_, err = primary.Exec(ctx, `CREATE TABLE users AS SELECT 42::bigint AS id, 'Mai' AS name`)
	check(err)
	options, err := redis.ParseURL(servers.Redis.URL())
	check(err)
	client = redis.NewClient(options)
	return primary, replica, client, func() {
		primary.Close()
		replica.Close()
		check(client.Close())
		check(servers.Close())
	}
}

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}
