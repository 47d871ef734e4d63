// Command profiles caches user profiles, with one Postgres and one Redis.
// It takes DATABASE_URL and REDIS_URL, and creates the table profiles.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/redis/go-redis/v9"

	"example.com/shelflife/internal/cache"
)

const (
	schema = `CREATE TABLE IF NOT EXISTS profiles (
		handle text PRIMARY KEY, bio text NOT NULL, version bigint NOT NULL DEFAULT 1)`
	asRow  = `handle AS key, version, to_json(profiles) AS data`
	load   = `SELECT ` + asRow + ` FROM profiles WHERE handle = ANY ($1)`
	setBio = `INSERT INTO profiles (handle, bio) VALUES ($1, $2)
		ON CONFLICT (handle) DO UPDATE SET bio = $2, version = profiles.version + 1 RETURNING ` + asRow
)

func main() {
	ctx := context.Background()
	db := must(pgxpool.New(ctx, os.Getenv("DATABASE_URL")))
	must(db.Exec(ctx, schema))
	options := must(redis.ParseURL(os.Getenv("REDIS_URL")))
	options.ContextTimeoutEnabled = true

	profiles := must(cache.New(redis.NewClient(options), func(ctx context.Context, handles []string) ([]cache.Row, error) {
		rows, _ := db.Query(ctx, load, handles)
		return pgx.CollectRows(rows, pgx.RowToStructByNameLax[cache.Row])
	}, cache.Options{Prefix: "profiles"}))
	defer profiles.Close()

	for _, bio := range []string{"Grows tomatoes", "Grows chillies"} {
		must(profiles.Write(ctx, "gardener", func(ctx context.Context) ([]cache.Row, error) {
			rows, _ := db.Query(ctx, setBio, "gardener", bio)
			written, err := pgx.CollectRows(rows, pgx.RowToStructByNameLax[cache.Row])
			if err != nil { // It may have committed all the same.
				return []cache.Row{{Key: "gardener"}}, err
			}
			return written, nil
		}))
		for range 2 {
			profile := must(profiles.Read(ctx, "gardener"))
			fmt.Printf("%-5s %s\n", profile.Tier, profile.Data)
		}
	}
	fmt.Println("nobody found:", must(profiles.Read(ctx, "nobody")).Found())
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
