package library_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"

	"example.com/shelflife"
	"example.com/shelflife/pg"
)

const shelfSQL = `SELECT coalesce(string_agg(title, ',' ORDER BY id), '') FROM books WHERE author = $1`

func TestNotFoundIsCachedUntilTheRowIsCreated(t *testing.T) {
	s := newShop(t)
	hub := s.hub()
	titles := shelflife.Define(hub, "title", text[int](s.db, titleSQL))
	warm(s, hub, titles, 3)
	_, err := titles.Get(t.Context(), 3)
	for target, matches := range map[error]bool{shelflife.ErrNotFound: true, pgx.ErrNoRows: true, sql.ErrNoRows: true, pgx.ErrTooManyRows: false} {
		if errors.Is(err, target) != matches {
			t.Errorf("Get gave %q, and its match with %q should be %t", err, target, matches)
		}
	}
	s.write(hub, `INSERT INTO books VALUES (3, 1, 'Persuasion')`)
	want(s, titles, 3, "Persuasion")
	wantTier(s, titles, 3, shelflife.Near)
}

func TestValuesOfABatchDependOnTheirOwnRowsWhereThatIsKnown(t *testing.T) {
	s := newShop(t)
	hub := s.hub()
	batch := pg.Loader(s.db, func(ctx context.Context, q pg.Querier, ids []int) (map[int]string, error) {
		titles, id, title := map[int]string{}, 0, ""
		rows, _ := q.Query(ctx, `SELECT id, title FROM books WHERE id = ANY ($1)`, ids)
		_, err := pgx.ForEachRow(rows, []any{&id, &title}, func() error { titles[id] = title; return nil })
		return titles, err
	})
	for c, other := range map[*shelflife.Cache[int, string]]shelflife.Tier{
		shelflife.Define(hub, "one", text[int](s.db, titleSQL)):                                   shelflife.Near,
		shelflife.Define(hub, "keyed", batch, shelflife.Spec[int, string]{KeyColumn: "books.id"}): shelflife.Near,
		shelflife.Define(hub, "batch", batch):                                                     shelflife.Miss,
	} {
		warm(s, hub, c, 9)
		_, err := c.GetMany(t.Context(), []int{1, 2})
		s.OK(err)
		s.write(hub, `UPDATE books SET title = '`+c.Name()+`' WHERE id = 1`)
		want(s, c, 1, c.Name())
		wantTier(s, c, 2, other)
	}
}

func TestGetInsideALoaderPassesOnItsDependencies(t *testing.T) {
	s := newShop(t)
	hub := s.hub()
	names := shelflife.Define(hub, "name", text[int](s.db, `SELECT name FROM authors WHERE id = $1`))
	covers := shelflife.Define(hub, "cover", pg.One(s.db, func(ctx context.Context, q pg.Querier, id int) (string, error) {
		title, author := "", 0
		if err := q.QueryRow(ctx, `SELECT title, author FROM books WHERE id = $1`, id).Scan(&title, &author); err != nil {
			return "", err
		}
		name, err := names.Get(ctx, author)
		return title + " by " + name, err
	}))
	warm(s, hub, names, 1) // One inner read is a hit, and the other a miss.
	warm(s, hub, covers, 1, 2)
	s.write(hub, `UPDATE authors SET name = 'Jane' WHERE id = 1`)
	want(s, covers, 1, "Emma by Jane")
	wantTier(s, covers, 2, shelflife.Near)
	s.write(hub, `UPDATE authors SET name = 'Charlotte' WHERE id = 2`)
	want(s, covers, 2, "Villette by Charlotte")
}

func TestTagsAndKeysOfOtherCachesOutdateTheirValues(t *testing.T) {
	s := newShop(t)
	hub := s.hub()
	author, other := shelflife.DefineTag[int](hub, "author"), shelflife.Define(hub, "other", constant[int](0))
	var loads atomic.Int64
	load := func(_ context.Context, keys []int) (map[int]int64, error) {
		if keys[0] == 0 {
			return nil, nil
		}
		return map[int]int64{keys[0]: loads.Add(1)}, nil
	}
	keyed := shelflife.Define(hub, "keyed", load, shelflife.Spec[int, int64]{
		KeyTags: func(page int) []shelflife.Key { return []shelflife.Key{author.Key(page / 10), other.Key(page)} },
	})
	valued := shelflife.Define(hub, "valued", load, shelflife.Spec[int, int64]{
		ValueTags: func(int64) []shelflife.Key { return []shelflife.Key{author.Key(1)} },
	})
	warm(s, hub, keyed, 10, 11, 20, 21)
	warm(s, hub, valued, 1)
	s.OK(hub.Invalidate(t.Context(), author.Key(1), other.Key(21)))
	for page, tier := range map[int]shelflife.Tier{10: shelflife.Miss, 11: shelflife.Miss, 20: shelflife.Near, 21: shelflife.Miss} {
		wantTier(s, keyed, page, tier)
	}
	wantTier(s, valued, 1, shelflife.Miss)
	for range 2 { // What does not exist has no ValueTags, so no write could outdate it.
		wantTier(s, valued, 0, shelflife.Bypass)
	}
}

func TestReportSaysWhatEachCacheFound(t *testing.T) {
	s := newShop(t)
	var hits atomic.Uint64
	hub := s.hub(func(o *shelflife.Options) {
		o.Observe = func(e shelflife.Event) {
			if e.Cache == "shelf" && e.Step == shelflife.StepRead && (e.Tier == shelflife.Near || e.Tier == shelflife.Redis) {
				hits.Add(1)
			}
		}
	})
	warm(s, hub, shelflife.Define(hub, "shelf", text[int](s.db, shelfSQL)), 1)
	warm(s, hub, shelflife.Define(hub, "join", text[int](s.db, `SELECT name FROM books b JOIN authors a ON a.id = author WHERE b.id = $1`)), 1)
	const clockSQL = `SELECT title || now() FROM books WHERE id = $1`
	warm(s, hub, shelflife.Define(hub, "accepted", text[int](s.db, clockSQL), shelflife.Spec[int, string]{AcceptVolatile: true}), 1)

	for name, c := range map[string]struct {
		load shelflife.Loader[int, string]
		why  string
	}{
		"note":  {text[int](s.db, noteSQL), "notes"},
		"clock": {text[int](s.db, clockSQL), "AcceptVolatile"},
		"pool": {pg.One(s.db, func(ctx context.Context, _ pg.Querier, id int) (title string, err error) {
			err = s.pool.QueryRow(ctx, titleSQL, id).Scan(&title)
			return title, err
		}), "Querier"},
	} {
		uncached := shelflife.Define(hub, name, c.load)
		for range 3 {
			wantTier(s, uncached, 1, shelflife.Bypass)
		}
		s.wantLogged(name, c.why)
	}

	report := hub.Report()
	if shelf := reportOf(hub, "shelf"); shelf.Hits == 0 || shelf.Hits != hits.Load() || shelf.Loads != shelf.Misses || !slices.Equal(report.Unwatched, []string{"public.notes"}) {
		t.Errorf("after %d hits, the report is %#v", hits.Load(), report)
	}
	for _, line := range []string{
		shelfSQL + "\n    depends on public.books: rows by author\n",
		"depends on public.authors: the whole table", "coarse: public.authors: ", "a watched column (id)",
		"note: 0 hits, 3 misses, 3 loads\n  " + noteSQL, "uncached: ", "problem: ",
	} {
		if !strings.Contains(fmt.Sprint(report), line) {
			t.Errorf("the report lacks %q:\n%v", line, report)
		}
	}
}

func TestAnyLoadAfterARepairClearsAnUnwatchedTable(t *testing.T) {
	s := newShop(t)
	hub := s.hub()
	load := func(name, sql string, unwatched ...string) {
		t.Helper()
		_, err := shelflife.Define(hub, name, text[int](s.db, sql)).Get(s.Context(), 1)
		s.OK(err)
		if got := hub.Report().Unwatched; !slices.Equal(got, unwatched) {
			t.Errorf("after the load of %s, %q are unwatched; want %q", name, got, unwatched)
		}
	}
	s.write(hub, `ALTER TABLE books DISABLE TRIGGER USER`)
	load("title", titleSQL, "public.books")
	load("note", noteSQL, "public.books", "public.notes")
	load("author", `SELECT name FROM authors WHERE id = $1`, "public.books", "public.notes")
	s.write(hub, pg.Watch("books", "notes"))
	load("shelf", shelfSQL, "public.notes")
	load("shout", `SELECT upper(body) FROM notes WHERE id = $1`)
}
