package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/redis/go-redis/v9"

	"example.com/shelflife"
	"example.com/shelflife/internal/stack"
	"example.com/shelflife/pg"
)

// countStatements, at the end of a URL, has Postgres count that connection's statements.
const countStatements = "&pg_stat_statements.track=top"

// usage is the work that the servers do in a second. Times are in milliseconds.
type usage struct {
	statements, statementTime       float64
	commands, redisTime, redisBytes float64
}

// usageDuring measures the servers while work runs.
func (b *bench) usageDuring(ctx context.Context, work func() error) (u usage, err error) {
	redisTotals := func() (totals [3]float64, err error) {
		info := b.stack.Redis.Nodes()[0].Client().InfoMap(ctx, "stats", "cpu")
		number := func(section, name string) float64 {
			n, failed := strconv.ParseFloat(info.Item(section, name), 64)
			err = errors.Join(err, info.Err(), failed)
			return n
		}
		totals = [3]float64{
			number("Stats", "total_commands_processed"),
			1000 * (number("CPU", "used_cpu_sys") + number("CPU", "used_cpu_user")),
			number("Stats", "total_net_output_bytes"),
		}
		return totals, err
	}
	err = b.stack.Primary.Session(ctx, stack.Database, func(conn *pgx.Conn) error {
		if err := execute(ctx, conn, "CREATE EXTENSION IF NOT EXISTS pg_stat_statements", "SELECT pg_stat_statements_reset()"); err != nil {
			return err
		}
		start := time.Now()
		before, beforeErr := redisTotals()
		workErr := work()
		after, afterErr := redisTotals()
		elapsed := time.Since(start).Seconds()
		u.commands, u.redisTime, u.redisBytes = (after[0]-before[0])/elapsed, (after[1]-before[1])/elapsed, (after[2]-before[2])/elapsed
		return errors.Join(beforeErr, workErr, afterErr, conn.QueryRow(ctx,
			`SELECT sum(calls) / $1::float8, sum(total_exec_time) / $1::float8 FROM pg_stat_statements`, elapsed).Scan(&u.statements, &u.statementTime))
	})
	return u, err
}

// polls counts the statements that reach the primary from an instance that only reads.
func (b *bench) polls(ctx context.Context) error {
	return b.with(ctx, []setup{{contender: guarded, counted: true}}, func(instances []instance) error {
		if err := warm(ctx, guarded, instances[0], b.small); err != nil {
			return err
		}
		full := gets(connections, b.spell(), pathOf(between(1, b.small)))
		for _, readers := range []load{probe(gets(1, b.spell(), pathOf(always(1)))), full} {
			var read turn
			u, err := b.usageDuring(ctx, readers.job(ctx, &read, instances...))
			if err != nil {
				return err
			}
			b.atMost(40, u.statements, fmt.Sprintf("Statements a second to the primary, at %.0f reads a second", read.rate))
		}
		return nil
	})
}

// withHubs runs use on n hubs of the small catalog, in this process. Each has its own
// connections for polls and for Redis, and they share one pool for everything else.
func (b *bench) withHubs(ctx context.Context, n int, use func(*pgxpool.Pool, *pg.DB, *shelflife.Hub) error) error {
	database, err := b.catalog(ctx, b.small, true)
	if err != nil {
		return err
	}
	pool, err := pgxpool.New(ctx, b.stack.Primary.URL(database)+countStatements)
	if err != nil {
		return err
	}
	defer pool.Close()
	options, err := redis.ParseURL(b.stack.Redis.URL())
	if err != nil {
		return err
	}
	var db *pg.DB
	var hub *shelflife.Hub
	for range n {
		if db, err = pg.New(ctx, pool, pg.Options{}); err != nil {
			return err
		}
		defer db.Close()
		client := redis.NewClient(new(*options))
		defer client.Close()
		if hub, err = shelflife.New(client, shelflife.Options{Prefix: "fleet", Log: db, Logger: slog.New(slog.DiscardHandler)}); err != nil {
			return err
		}
		defer hub.Close()
	}
	time.Sleep(shelflife.MaxLease) // Writes wait while the era is younger than this.
	if members := hub.Status().Members; members != n {
		return fmt.Errorf("%d hubs have %d members", n, members)
	}
	return use(pool, db, hub)
}

// fleet shows how the servers' load and a write's time grow with the number of instances.
func (b *bench) fleet(ctx context.Context) error {
	table("A fleet, per second", "Hubs", "Writes", "Statements", "Time in them", "Redis commands", "Redis CPU", "Redis output", "A write, p50", "p99")
	for _, hubs := range slices.Compact([]int{1, max(b.Hubs/10, 1), b.Hubs}) {
		err := b.withHubs(ctx, hubs, func(pool *pgxpool.Pool, _ *pg.DB, hub *shelflife.Hub) error {
			report := func(u usage, writes float64, p50, p99 string) {
				row(fmt.Sprint(hubs), whole(writes), whole(u.statements), whole(u.statementTime)+" ms",
					whole(u.commands), whole(u.redisTime)+" ms", whole(u.redisBytes/1000)+" kB", p50, p99)
			}
			idle, err := b.usageDuring(ctx, func() error { time.Sleep(b.spell() / 2); return nil })
			if err != nil {
				return err
			}
			report(idle, 0, "", "")

			var wrote turn
			busy, err := b.usageDuring(ctx, func() (err error) {
				wrote, err = repeat(b.spell(), 50*time.Millisecond, func(n int) error {
					if _, err := pool.Exec(ctx, `UPDATE products SET stock = stock + 1 WHERE id = $1`, 1+n%b.small); err != nil {
						return err
					}
					return hub.Sync(ctx)
				})
				return err
			})
			if err == nil {
				report(busy, wrote.rate, ms(wrote.p50), ms(wrote.p99))
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}
