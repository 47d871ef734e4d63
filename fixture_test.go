package shelflife_test

import (
	"context"
	"log/slog"
	"os"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"example.com/shelflife"
	"example.com/shelflife/internal/stack/stacktest"
	"example.com/shelflife/internal/testkit"
)

func TestMain(m *testing.M) { os.Exit(stacktest.Main(m)) }

// A shop is a database whose table holds JSON by the text of a key.
type shop struct {
	*testkit.World
	db    *pgxpool.Pool
	loads atomic.Int64
}

func newShop(t *testing.T) *shop {
	t.Parallel()
	s := &shop{World: testkit.New(t)}
	var err error
	s.db, err = pgxpool.New(t.Context(), s.PrimaryURL)
	s.OK(err)
	t.Cleanup(s.db.Close)
	s.Exec(`CREATE TABLE things (key text PRIMARY KEY, value json)`)
	return s
}

// hub is one more instance.
func (s *shop) hub() *shelflife.Hub {
	hub, err := shelflife.New(s.DialRedis(), shelflife.Options{
		Prefix: s.ID, RedisTimeout: time.Minute, ShortTTL: time.Minute, Logger: slog.New(slog.NewTextHandler(s.Output(), nil)),
	})
	s.OK(err)
	s.Cleanup(hub.Close)
	return hub
}

func things[K comparable, V any](s *shop, hub *shelflife.Hub, name string, spec ...shelflife.Spec[K, V]) (c *shelflife.Cache[K, V]) {
	c = shelflife.Define(hub, name, func(ctx context.Context, keys []K) (map[K]V, error) {
		s.loads.Add(1)
		shelflife.NoteSource(ctx, "primary")
		values := map[K]V{}
		for _, key := range keys {
			var found []V
			err := s.db.QueryRow(ctx, `SELECT coalesce(json_agg(value), '[]') FROM things WHERE key = $1`, c.Key(key).String()).Scan(&found)
			if err != nil {
				return nil, err
			}
			for _, value := range found {
				values[key] = value
			}
		}
		return values, nil
	}, spec...)
	return c
}

// set writes JSON under the first key, and touches them all.
func (s *shop) set(hub *shelflife.Hub, value string, keys ...shelflife.Key) {
	s.Helper()
	deferred, err := hub.Write(s.Context(), func(ctx context.Context, touch shelflife.Touch) error {
		touch(keys...)
		_, err := s.db.Exec(ctx, `INSERT INTO things VALUES ($1, $2) ON CONFLICT (key) DO UPDATE SET value = $2`, keys[0].String(), value)
		return err
	}, keys[0])
	if s.OK(err); deferred {
		s.Fatal("the write was deferred")
	}
}

// readUntil reads until this tier answers.
func readUntil[K comparable, V any](s *shop, c *shelflife.Cache[K, V], key K, tier shelflife.Tier) (item shelflife.Item[V]) {
	s.Helper()
	stacktest.Eventually(s.T, "an answer from the tier "+string(tier), func() bool {
		var err error
		item, err = c.Read(s.Context(), key)
		s.OK(err)
		return item.Tier == tier
	})
	return item
}
