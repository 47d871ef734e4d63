// Blog is a small service on sqlc's generated code. Its reads are cached, by
// cache.go, and its writes know nothing of that.
//
// It takes DATABASE_URL, and optionally REDIS_URL and ADDR.
package main

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"log"
	"net/http"
	"os"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/redis/go-redis/v9"

	"example.com/shelflife"
	"example.com/shelflife/examples/blog/store"
	"example.com/shelflife/pg"
)

//go:embed schema.sql
var schema string

func main() { log.Fatal(run(context.Background())) }

func run(ctx context.Context) error {
	pool, err := pgxpool.New(ctx, os.Getenv("DATABASE_URL"))
	if err != nil {
		return err
	}
	defer pool.Close()
	if _, err := pool.Exec(ctx, schema+watch); err != nil { // A real service does this in a migration.
		return err
	}
	var client redis.UniversalClient
	if url := os.Getenv("REDIS_URL"); url != "" {
		options, err := redis.ParseURL(url)
		if err != nil {
			return err
		}
		client = redis.NewClient(options)
		defer client.Close()
	}
	handler, stop, err := open(ctx, pool, client)
	if err != nil {
		return err
	}
	defer stop()
	server := http.Server{Addr: cmp.Or(os.Getenv("ADDR"), "127.0.0.1:8090"), Handler: handler, ReadHeaderTimeout: 10 * time.Second}
	log.Print("listening on ", server.Addr)
	return server.ListenAndServe()
}

func open(ctx context.Context, pool *pgxpool.Pool, client redis.UniversalClient) (handler http.Handler, stop func(), err error) {
	db, err := pg.New(ctx, pool, pg.Options{})
	if err != nil {
		return nil, nil, err
	}
	hub, err := shelflife.New(client, shelflife.Options{Prefix: "blog", Log: db})
	if err != nil {
		db.Close()
		return nil, nil, err
	}
	mux := routes(defineCaches(hub, db), store.New(pool))
	mux.HandleFunc("GET /report", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, hub.Report()) })
	return hub.Middleware(mux), func() { hub.Close(); db.Close() }, nil
}
