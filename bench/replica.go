package main

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"

	"example.com/shelflife/internal/stack"
)

// replica measures who serves lists and misses while the replica lags, at 200 writes a second.
func (b *bench) replica(ctx context.Context) (err error) {
	delay := func(lag string) error {
		return b.stack.Replica.Session(ctx, stack.Database, func(conn *pgx.Conn) error {
			return execute(ctx, conn, "ALTER SYSTEM SET recovery_min_apply_delay = '"+lag+"'", "SELECT pg_reload_conf()")
		})
	}
	defer func() { err = errors.Join(err, delay("0"), b.stack.CatchUp(ctx)) }()

	b.table("A lagging replica, at 200 writes a second", "Lag", "Lists on the replica", "List p50", "Misses on the replica", "Miss p50")
	for _, lag := range []string{"0ms", "20ms", "1s"} {
		if err := delay(lag); err != nil {
			return err
		}
		err := b.with(ctx, setups([]contender{guarded}), func(instances []instance) error {
			length := time.Duration(b.Rounds) * b.Turn
			var unread atomic.Int64
			var lists, misses sources
			var list, miss turn
			err := together(
				load{clients: 8, length: length, pace: 40 * time.Millisecond, request: func(c *conn, _ int) error {
					_, err := c.reprice(1 + c.random.IntN(catalogSize/2))
					return err
				}}.job(ctx, nil, instances...),
				lists.load(length, func() string { return "/products?limit=20" }).job(ctx, &list, instances...),
				misses.load(length, func() string { return productPath(catalogSize/2 + int(unread.Add(1))) }).job(ctx, &miss, instances...),
			)
			row(lag, lists.share(), ms(list.p50), misses.share(), ms(miss.p50))
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// sources counts the answers that came from the replica.
type sources struct{ replica, all atomic.Int64 }

func (s *sources) share() string { return share(s.replica.Load(), s.all.Load()) }

func (s *sources) load(length time.Duration, path func() string) load {
	return load{clients: 4, length: length, pace: 80 * time.Millisecond, request: func(c *conn, _ int) error {
		answer, err := c.do("GET", path(), "")
		s.all.Add(1)
		if strings.Contains(answer.CacheStatus(), "detail=replica") {
			s.replica.Add(1)
		}
		return err
	}}
}
