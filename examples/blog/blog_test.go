package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/redis/go-redis/v9"

	"example.com/shelflife/internal/stack/stacktest"
	"example.com/shelflife/internal/testkit"
)

func TestMain(m *testing.M) { os.Exit(stacktest.Main(m)) }

type instance struct {
	*testkit.World
	pool    *pgxpool.Pool
	handler http.Handler
}

func start(w *testkit.World, client redis.UniversalClient) instance {
	pool, err := pgxpool.New(w.Context(), w.PrimaryURL)
	w.OK(err)
	w.Cleanup(pool.Close)
	handler, stop, err := open(w.Context(), pool, client)
	w.OK(err)
	w.Cleanup(stop)
	return instance{w, pool, handler}
}

func (in instance) do(request string) string {
	method, target, _ := strings.Cut(request, " ")
	answer := httptest.NewRecorder()
	in.handler.ServeHTTP(answer, httptest.NewRequest(method, target, nil))
	return fmt.Sprint(answer.Code, " ", answer.Body)
}

func (in instance) want(request, part string) {
	in.Helper()
	if got := in.do(request); !strings.Contains(got, part) {
		in.Fatalf("%s gave %s, want %s", request, got, part)
	}
}

// awaitCached repeats a read until it takes no connection from the pool.
func (in instance) awaitCached(request string) {
	in.Helper()
	stacktest.Eventually(in.T, request+" to be cached", func() bool {
		before := in.pool.Stat().AcquireCount()
		in.do(request)
		return in.pool.Stat().AcquireCount() == before
	})
}

func TestEachWriteShowsAtOnceOnAnotherInstance(t *testing.T) {
	for name, dial := range map[string]func(*testkit.World) redis.UniversalClient{
		"with Redis":    (*testkit.World).DialRedis,
		"without Redis": func(*testkit.World) redis.UniversalClient { return nil },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := testkit.New(t)
			w.Exec(schema + watch + `;INSERT INTO users (name) VALUES ('Lan'), ('Mai'), ('Nam')`)
			writer, reader := start(w, dial(w)), start(w, dial(w))

			for _, step := range []struct{ write, read, before, after string }{
				{"POST /articles?viewer=1&text=Tea", "GET /articles/1", "404", `"author":"Lan"`},
				{"POST /users/1/follow?viewer=2", "GET /feed?viewer=2", "[]", `"favorite":false`},
				{"POST /articles/1/favorite?viewer=2", "GET /feed?viewer=2", `"favorite":false`, `"favorite":true`},
				{"POST /users/1/follow?viewer=3", "GET /feed?viewer=3", "[]", `"favorite":false`},
				{"POST /articles/1/favorite?viewer=3", "GET /articles/1", `"favorites":1`, `"favorites":2`},
				{"POST /articles/1/comments?viewer=3&text=Yes", "GET /articles/1/comments", "[]", `{"body":"Yes","author":"Nam"}`},
			} {
				reader.awaitCached(step.read)
				reader.want(step.read, step.before)
				writer.want(step.write, "200")
				reader.want(step.read, step.after)
			}

			for _, step := range []struct{ sql, read, after string }{
				{`UPDATE users SET name = 'An' WHERE id = 1`, "GET /articles/1", `"author":"An"`},
				{`INSERT INTO articles (author_id, title) SELECT 1, n FROM generate_series(1, 10) n`, "GET /feed?viewer=2&page=1", "Tea"},
				{`DELETE FROM users WHERE id = 3`, "GET /articles/1/comments", "[]"},
			} {
				reader.awaitCached(step.read)
				w.Exec(step.sql)
				stacktest.Eventually(t, step.after+" after "+step.sql, func() bool { return strings.Contains(reader.do(step.read), step.after) })
			}
		})
	}
}
