package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5"

	"example.com/shelflife/internal/stack"
)

func (o overload) purge(ctx context.Context) error {
	return o.on(ctx, 1, catalogSize, func(instances []instance) error {
		return o.stack.Primary.Session(ctx, stack.Database, func(db *pgx.Conn) error {
			in := instances[0]
			updates := load{clients: 1, limit: 21, request: func(c *conn, n int) error { return relayed(ctx, db, c, 1+n) }}
			rest, err := updates.on(ctx, in)
			if err != nil {
				return err
			}
			if err := o.startPurge(ctx, db); err != nil {
				return err
			}

			start, slowest, made := time.Now(), time.Duration(0), 0
			_, err = load{clients: 1, length: time.Minute, pace: 50 * time.Millisecond, request: func(c *conn, n int) error {
				before, began := o.scans(ctx), time.Now()
				if err := relayed(ctx, db, c, 1+n); err != nil {
					return err
				}
				slowest, made = max(slowest, time.Since(began)), made+1
				if time.Sleep(100 * time.Millisecond); o.scans(ctx) == before {
					return errDone
				}
				return nil
			}}.on(ctx, in)
			if err != nil {
				return err
			}
			compare("A purge, among 2 million other keys", fmt.Sprint("Until an SQL update shows, the slowest of ", made), slowest, time.Since(start), "for the purge")
			compare("", "The same", slowest, rest.p50, "at rest")
			return nil
		})
	})
}

// relayed caches a product, changes it by SQL, and returns once the change is served.
func relayed(ctx context.Context, db *pgx.Conn, c *conn, id int) error {
	if err := c.get(productPath(id)); err != nil {
		return err
	}
	var version int64
	if err := db.QueryRow(ctx, `UPDATE products SET stock = stock + 1 WHERE id = $1 RETURNING version`, id).Scan(&version); err != nil {
		return err
	}
	return await(ctx, "the relay", func() (bool, error) {
		answer, err := c.do("GET", productPath(id), "")
		return answer.Version() >= version, err
	})
}

// startPurge fills Redis, and takes the relay's temporary slot away. It returns once the purge that follows is scanning.
func (o overload) startPurge(ctx context.Context, db *pgx.Conn) error {
	redis := o.stack.Redis.Nodes()[0].Client()
	for i := range 40 { // In pieces, as a long pause would look like an outage.
		if err := redis.Do(ctx, "DEBUG", "POPULATE", 50_000, fmt.Sprint("session", i)).Err(); err != nil {
			return err
		}
	}
	before := o.scans(ctx)
	if err := execute(ctx, db, `SELECT pg_terminate_backend(active_pid) FROM pg_replication_slots WHERE database = current_database()`); err != nil {
		return err
	}
	return await(ctx, "a purge", func() (bool, error) { return o.scans(ctx) != before, nil })
}

// scans returns a text that changes whenever Redis runs a SCAN.
func (o overload) scans(ctx context.Context) string {
	return o.stack.Redis.Nodes()[0].Client().InfoMap(ctx, "commandstats").Item("Commandstats", "cmdstat_scan")
}

func await(ctx context.Context, what string, done func() (bool, error)) error {
	for start := time.Now(); ctx.Err() == nil && time.Since(start) < time.Minute; time.Sleep(time.Millisecond) {
		if is, err := done(); is || err != nil {
			return err
		}
	}
	return errors.New("gave up waiting for " + what)
}

// drain stops one of two instances behind a balancer, which asks /readyz every second and never retries.
func (o overload) drain(ctx context.Context) error {
	return o.on(ctx, 2, catalogSize, func(instances []instance) error {
		leaving, staying := instances[0], instances[1]
		var unready, gone atomic.Bool
		var requests, failures atomic.Int64
		clients := load{clients: 32, length: time.Minute, request: func(c *conn, _ int) error {
			method, body := "GET", ""
			if c.random.IntN(20) == 0 {
				method, body = "PATCH", c.newPrice()
			}
			answer, err := c.do(method, productPath(1+c.random.IntN(1000)), body)
			if requests.Add(1); err != nil {
				failures.Add(1)
			}
			next := leaving
			if unready.Load() {
				next = staying
			}
			switch there := strings.HasSuffix(next.URL, c.RemoteAddr().String()); {
			case gone.Load():
				return errDone
			case err != nil || !there || answer.Header.Get("Connection") == "close":
				_ = c.Close()
				return redial(c, &failures, next, staying)
			}
			return nil
		}}

		var took time.Duration
		var code int
		balancer := load{clients: 1, length: time.Minute, pace: time.Second, request: func(*conn, int) error {
			ready, _ := leaving.Do(ctx, "GET", "/readyz", "")
			if ready.Status != http.StatusOK {
				unready.Store(true)
				return errDone
			}
			return nil
		}}
		err := together(clients.job(ctx, nil, leaving), balancer.job(ctx, nil, staying), func() (err error) {
			defer gone.Store(true)
			time.Sleep(1100 * time.Millisecond) // Just after a check, which is the worst time.
			start := time.Now()
			if err := leaving.process.Signal(syscall.SIGTERM); err != nil {
				return err
			}
			code, err = leaving.process.Wait(ctx)
			took = time.Since(start)
			return err
		})
		count("SIGTERM under load, behind a balancer", "Requests that fail", share(failures.Load(), requests.Load()))
		count("", "Time to exit", fmt.Sprintf("%.1f s, with code %d", took.Seconds(), code))
		return err
	})
}

// redial counts a refused connection as a failure, and goes on with the other instance.
func redial(c *conn, failures *atomic.Int64, chosen, other instance) error {
	next, err := chosen.Dial()
	if err != nil {
		failures.Add(1)
		next, err = other.Dial()
	}
	if err == nil {
		c.Conn = next
	}
	return err
}
