package library_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"

	"example.com/shelflife"
	"example.com/shelflife/internal/testkit"
	"example.com/shelflife/internal/testkit/rig"
	"example.com/shelflife/pg"
)

const (
	retitleSQL = `UPDATE books SET title = $1 WHERE id = 1`
	noteSQL    = `SELECT body FROM notes WHERE id = $1`
)

// longLease makes a write that is not synced stay unseen for long enough to fail a test.
func longLease(o *shelflife.Options) { o.NearTTL = shelflife.MaxLease }

func retitle(ctx context.Context, tx pgx.Tx, title string) error {
	_, err := tx.Exec(ctx, retitleSQL, title)
	return err
}

func TestAnyTransactionShowsAfterSyncOrMiddleware(t *testing.T) {
	s := newShop(t)
	ctx, writer, reader := t.Context(), s.hub(longLease), s.hub(longLease)
	titles := shelflife.Define(reader, "title", text[int](s.db, titleSQL))
	standard := stdlib.OpenDBFromPool(s.pool)
	defer standard.Close()

	for name, commit := range map[string]func(title string) error{
		"pgx": func(title string) error {
			return pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) error { return retitle(ctx, tx, title) })
		},
		"database/sql": func(title string) error {
			tx, err := standard.BeginTx(ctx, nil)
			s.OK(err)
			_, err = tx.ExecContext(ctx, retitleSQL, title)
			return errors.Join(err, tx.Commit())
		},
		"nested": func(title string) error {
			return pgx.BeginFunc(ctx, s.pool, func(outer pgx.Tx) error {
				s.OK(pgx.BeginFunc(ctx, outer, func(inner pgx.Tx) error { return retitle(ctx, inner, title) }))
				s.OK(writer.Sync(ctx)) // An inner layer cannot tell that nothing is committed yet.
				read(s, titles, 1)
				s.wantError(pgx.BeginFunc(ctx, outer, func(inner pgx.Tx) error {
					return errors.Join(retitle(ctx, inner, "undone"), errors.New("refused"))
				}), "refused")
				return nil
			})
		},
		"pg.Tx": func(title string) error {
			return pg.Write(ctx, writer, s.pool, func(tx pg.Tx) error {
				return pgx.BeginFunc(ctx, tx, func(inner pgx.Tx) error { return retitle(ctx, inner, title) })
			})
		},
	} {
		warm(s, reader, titles, 1)
		s.OK(commit(name))
		s.OK(writer.Sync(ctx))
		want(s, titles, 1, name)

		warm(s, reader, titles, 1)
		writer.Middleware(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { s.OK(commit(name + " again")) })).
			ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/", nil))
		want(s, titles, 1, name+" again")
	}
}

func TestEachPartOfAStreamedResponseFollowsASync(t *testing.T) {
	s := newShop(t)
	writer, reader := s.hub(longLease), s.hub(longLease)
	titles, response := shelflife.Define(reader, "title", text[int](s.db, titleSQL)), httptest.NewRecorder()
	writer.Middleware(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for _, title := range []string{"a", "b", "c"} {
			warm(s, reader, titles, 1)
			_, err := s.pool.Exec(r.Context(), retitleSQL, title)
			s.OK(err)
			_, _ = io.WriteString(w, title)
			s.OK(http.NewResponseController(w).Flush())
			want(s, titles, 1, response.Body.String()[response.Body.Len()-1:])
		}
	})).ServeHTTP(response, httptest.NewRequest(http.MethodPost, "/", nil))
	if response.Body.String() != "abc" {
		t.Errorf("the response is %q", response.Body)
	}
}

func TestWithoutRedisBothPromisesHold(t *testing.T) {
	s := newShop(t)
	s.redis = nil
	writer, reader := s.hub(), s.hub()
	titles := shelflife.Define(reader, "title", text[int](s.db, titleSQL))
	for n := range 3 {
		warm(s, reader, titles, 1)
		s.write(writer, fmt.Sprintf(`UPDATE books SET title = 'synced %d'`, n))
		want(s, titles, 1, fmt.Sprint("synced ", n))
	}
	warm(s, reader, titles, 1)
	s.Exec(retitleSQL, "by hand")
	time.Sleep(shelflife.DefaultNearTTL) // This time is the promise.
	want(s, titles, 1, "by hand")
}

func TestOneWriteReachesSeveralCachesEvenAfterAnErrorOrAPanic(t *testing.T) {
	s := newShop(t)
	writer, reader := s.hub(), s.hub()
	var keys []shelflife.Key
	var caches []*shelflife.Cache[int, string]
	for _, name := range []string{"a", "b"} {
		keys = append(keys, shelflife.Define(writer, name, unseen(s.pool, noteSQL)).Key(1))
		caches = append(caches, shelflife.Define(reader, name, unseen(s.pool, noteSQL)))
	}
	ctx, hangUp := context.WithCancel(t.Context())
	defer hangUp()
	for n, end := range []func() error{
		func() error { return nil },
		func() error { return errors.New("connection lost") },
		func() error { panic("a bug after the commit") },
		func() error { hangUp(); return nil },
	} {
		warm(s, reader, caches[0], 1)
		warm(s, reader, caches[1], 1)
		func() {
			defer func() { _ = recover() }()
			_ = writer.Write(ctx, func(_ context.Context, touch shelflife.Touch) error {
				s.OK(touch(keys...))
				s.Exec(`UPDATE notes SET body = $1`, fmt.Sprint(n))
				return end()
			}, keys[0])
		}()
		want(s, caches[0], 1, fmt.Sprint(n))
		want(s, caches[1], 1, fmt.Sprint(n))
	}
}

func TestMistakesOfAWriteAreErrors(t *testing.T) {
	s := newShop(t)
	ctx, hub := t.Context(), s.hub()
	own, foreign := shelflife.DefineTag[int](hub, "tag"), shelflife.DefineTag[int](s.hub(), "tag").Key(1)
	var late shelflife.Touch
	keep := func(_ context.Context, touch shelflife.Touch) error { late = touch; return nil }

	s.OK(hub.Write(ctx, keep))
	s.wantError(late(own.Key(1)), "after its write had returned")
	s.OK(pg.Write(ctx, hub, s.pool, func(tx pg.Tx) error { late = tx.Touch; return nil }))
	s.wantError(late(own.Key(1)), "after its write had returned")
	s.wantError(hub.Write(ctx, keep, own.Key(1), own.Key(2)), "one key to lock")

	const notOurs = "not of this hub"
	s.wantError(hub.Write(ctx, keep, foreign), notOurs)
	s.wantError(hub.Invalidate(ctx, foreign), notOurs)
	s.wantError(hub.Invalidate(ctx, shelflife.Key{}), notOurs)
	s.wantError(hub.Write(ctx, func(_ context.Context, touch shelflife.Touch) error { _ = touch(foreign); return nil }), notOurs)
	s.wantError(pg.Write(ctx, hub, s.pool, func(tx pg.Tx) error { _ = tx.Touch(foreign); return retitle(ctx, tx, "lost") }), notOurs)
	if title := testkit.Query[string](s.World, titleSQL, 1); title != "Emma" {
		t.Errorf("a refused write has committed %q", title)
	}
	_, err := shelflife.Define(hub, "tagged", constant[int](1), shelflife.Spec[int, int]{
		KeyTags: func(int) []shelflife.Key { return []shelflife.Key{foreign} },
	}).Get(ctx, 1)
	s.wantError(err, notOurs)
}

func TestCommitOfUnknownOutcomeSaysSoAndShows(t *testing.T) {
	s := newShop(t)
	ctx, hub := t.Context(), s.hub(longLease)
	notes := shelflife.Define(hub, "note", unseen(s.pool, noteSQL))
	proxy, url := testkit.Proxy(t, s.PrimaryURL)
	pool := s.openPool(url)
	want(s, notes, 1, "first")
	s.Exec(`CREATE FUNCTION hold() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NULL; END';
		CREATE CONSTRAINT TRIGGER hold AFTER UPDATE ON notes INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION hold()`)
	letCommit := s.Lock(`SELECT pg_advisory_xact_lock(1)`)

	result := make(chan error)
	go func() {
		result <- pg.Write(ctx, hub, pool, func(tx pg.Tx) error {
			_, err := tx.Exec(ctx, `UPDATE notes SET body = 'second'`)
			return errors.Join(err, tx.Touch(notes.Key(1)))
		})
	}()
	s.Await(`EXISTS (SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory')`)
	proxy.Delay(rig.Replies, time.Hour, 0)
	letCommit()
	s.Await(`(SELECT body = 'second' FROM notes)`)
	proxy.Sever()
	if err := <-result; !errors.Is(err, pg.ErrOutcomeUnknown) {
		t.Errorf("got %v, want ErrOutcomeUnknown", err)
	}
	want(s, notes, 1, "second")
}
