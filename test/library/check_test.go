package library_test

import (
	"context"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"

	"example.com/shelflife"
	"example.com/shelflife/internal/stack"
	"example.com/shelflife/internal/stack/stacktest"
	"example.com/shelflife/internal/testkit"
	"example.com/shelflife/pg"
	"example.com/shelflife/shelflifetest"
)

// tagged is the Spec of a cache whose key is that of a tag.
func tagged(hub *shelflife.Hub, name string) shelflife.Spec[int, string] {
	tag := shelflife.DefineTag[int](hub, name)
	return shelflife.Spec[int, string]{KeyTags: func(key int) []shelflife.Key { return []shelflife.Key{tag.Key(key)} }}
}

// feedTags feeds the tag "right" with changes of a title, and the tag "wrong" without them.
func (s *shop) feedTags() {
	s.Exec(pg.Trigger{Table: "books", Keyspace: "right", Key: []string{"author"}, Watch: []string{"title"}}.SQL() +
		pg.Trigger{Table: "books", Keyspace: "wrong", Key: []string{"author"}, Watch: []string{"stock"}}.SQL())
}

func TestCheckPassesSoundServicesAndNamesEachMistake(t *testing.T) {
	t.Parallel()
	s := furnish(testkit.Private(t, stack.Options{})) // The checks pause its replica.
	s.feedTags()
	s.AwaitReplica()
	replica := s.openPool(s.ReplicaURL)
	db := s.openDB(s.pool, pg.Options{Replica: replica})

	type write = func(ctx context.Context, hub *shelflife.Hub, key shelflife.Key, title string) error
	plain := func(ctx context.Context, _ *shelflife.Hub, _ shelflife.Key, title string) error {
		_, err := s.pool.Exec(ctx, retitleSQL, title)
		return err
	}
	touching := func(ctx context.Context, hub *shelflife.Hub, key shelflife.Key, title string) error {
		return pg.Write(ctx, hub, s.pool, func(tx pg.Tx) error {
			s.OK(tx.Touch(key))
			return retitle(ctx, tx, title)
		})
	}
	early := func(ctx context.Context, hub *shelflife.Hub, key shelflife.Key, title string) error {
		return pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) error {
			s.OK(hub.Invalidate(ctx, key))
			return retitle(ctx, tx, title)
		})
	}

	for name, c := range map[string]struct {
		load  shelflife.Loader[int, string]
		tag   string
		write write
		want  string
	}{
		"found dependencies": {text[int](db, shelfSQL), "unfed", plain, ""},
		"a right tag":        {text[int](db, shelfSQL), "right", plain, ""},
		"a touched key":      {unseen(s.pool, shelfSQL), "unfed", touching, ""},
		"a wrong tag":        {text[int](db, shelfSQL), "wrong", plain, "the right Key and Watch"},
		"a forgotten key":    {unseen(s.pool, shelfSQL), "unfed", plain, "touches the key"},
		"a late commit":      {unseen(s.pool, shelfSQL), "unfed", early, "told before the commit"},
		"a lagging loader":   {unseen(replica, shelfSQL), "unfed", touching, "the loader is behind the write"},
		"an unwatched table": {text[int](db, `SELECT title FROM books, notes WHERE author = $1`), "unfed", plain, "never cached"},
	} {
		err := shelflifetest.Check(t.Context(), shelflifetest.Subject[int, string]{
			Log: db, Redis: s.redis, Key: 1, Load: c.load,
			Open: func(hub *shelflife.Hub, load shelflife.Loader[int, string]) (*shelflife.Cache[int, string], shelflifetest.Write) {
				shelves := shelflife.Define(hub, "shelf", load, tagged(hub, c.tag))
				return shelves, func(ctx context.Context, n int) error { return c.write(ctx, hub, shelves.Key(1), strconv.Itoa(n)) }
			},
			Shows: func(titles string, n int) bool { return titles == strconv.Itoa(n) },
			PauseReplica: func(ctx context.Context) (func(), error) {
				return func() { s.OK(s.Replica.ResumeReplay(ctx)) }, s.Replica.PauseReplay(ctx)
			},
		})
		if c.want != "" {
			s.wantError(err, c.want)
		} else if err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestAuditFindsOnlyWhatADeclarationLeftStale(t *testing.T) {
	s := newShop(t)
	s.feedTags()
	hub := s.hub()
	stale := map[*shelflife.Cache[int, string]][]int{
		shelflife.Define(hub, "found", text[int](s.db, shelfSQL)):                           nil,
		shelflife.Define(hub, "sound", text[int](s.db, shelfSQL), tagged(hub, "right")):     nil,
		shelflife.Define(hub, "mistagged", text[int](s.db, shelfSQL), tagged(hub, "wrong")): {1},
		shelflife.Define(hub, "untouched", unseen(s.pool, shelfSQL)):                        {1},
	}
	for c := range stale {
		warm(s, hub, c, 1, 2)
		stacktest.Eventually(t, "a scan to give just this cache's keys", func() bool {
			var scanned sync.Map
			s.OK(c.Scan(t.Context(), func(keys []int) error {
				for _, key := range keys {
					scanned.Store(key, true)
				}
				return nil
			}))
			var keys []int
			scanned.Range(func(key, _ any) bool { keys = append(keys, key.(int)); return true })
			return slices.Equal(slices.Sorted(slices.Values(keys)), []int{1, 2})
		})
	}
	s.Exec(retitleSQL, "Sanditon") // No Sync follows, so the write is still in flight.
	for c, want := range stale {
		if got, err := c.Audit(t.Context(), []int{1, 2, 3}); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s has the stale keys %v (%v), want %v", c.Name(), got, err, want)
		}
	}
}
