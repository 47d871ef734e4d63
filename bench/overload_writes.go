package main

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"example.com/shelflife/internal/stack"
)

func (o overload) lockedRow(ctx context.Context) error {
	held := 4 * o.length
	return o.on(ctx, 1, catalogSize, func(instances []instance) error {
		in := instances[0]
		var blocked, others tally
		bystander := probe(others.writes(1, held, between(2, catalogSize)))
		rest, err := atRest(ctx, probe(others.writes(1, o.length, between(2, catalogSize))), in)
		if err != nil {
			return err
		}
		// Each client makes one write, so that they keep coming however long they wait.
		writers := blocked.writes(max(1, int(10*held.Seconds())), 0, always(1))
		writers.limit, writers.pace = 1, held
		write := writers.request
		writers.request = func(c *conn, n int) error {
			// The server hangs up on a connection that has been silent for as long as most of these.
			fresh, err := in.Dial()
			if err != nil {
				return err
			}
			_ = c.Close()
			c.Conn = fresh
			return write(c, n)
		}

		var waited, loaded turn
		err = o.stack.Primary.Session(ctx, stack.Database, func(conn *pgx.Conn) error {
			if err := execute(ctx, conn, "BEGIN", "SELECT FROM products WHERE id = 1 FOR UPDATE"); err != nil {
				return err
			}
			return together(writers.job(ctx, &waited, in), bystander.job(ctx, &loaded, in), func() error {
				time.Sleep(held)
				return execute(ctx, conn, "ROLLBACK")
			})
		})
		compare("One row locked for "+held.String()+", with 10 writes a second to it", "A write to another product, p50", loaded.p50, rest.p50, "at rest")
		compare("", "The same, p99", loaded.p99, rest.p99, "at rest")
		count("", "Those refused", others.share(&others.refused))
		compare("", "A write to the locked row, p99", waited.p99, held, "of lock")
		count("", "Those refused", blocked.share(&blocked.refused))
		return err
	})
}

func (o overload) crowdedProduct(ctx context.Context) error {
	return o.across(ctx, 5*time.Millisecond, func() error {
		return o.on(ctx, 1, catalogSize, func(instances []instance) error {
			in := instances[0]
			var reads, writes tally
			cold, err := load{clients: 1, limit: 21, request: func(c *conn, n int) error { return c.get(productPath(2 + n)) }}.on(ctx, in)
			if err != nil {
				return err
			}
			var read turn
			err = together(writes.writes(connections, o.length, always(1)).job(ctx, nil, in),
				probe(reads.reads(1, o.length, always(productPath(1)))).job(ctx, &read, in))
			compare("64 writers on one product, "+ms(o.latency)+" from each server", "Reading it, p50", read.p50, cold.p50, "for a cold miss")
			compare("", "The same, p99", read.p99, cold.p50, "for a cold miss")
			count("", "Reads refused", reads.share(&reads.refused))
			count("", "Writes refused", writes.share(&writes.refused))
			return err
		})
	})
}
