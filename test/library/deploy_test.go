package library_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"example.com/shelflife"
	"example.com/shelflife/internal/redisconn"
	"example.com/shelflife/internal/stack/stacktest"
	"example.com/shelflife/pg"
)

// deployed holds the lines that make the test binary a service: its servers, its prefix, its Format and its loader's SQL.
const deployed = "TEST_DEPLOYED"

func TestDeployThatChangesOnlyALoaderServesNoOldValue(t *testing.T) {
	if settings := os.Getenv(deployed); settings != "" {
		readAsAService(t, strings.Split(settings, "\n"))
		return
	}
	s := newShop(t)
	older, err := os.Executable()
	s.OK(err)
	newer := filepath.Join(t.TempDir(), "newer")
	s.OK(exec.CommandContext(t.Context(), "sh", "-c", `cp "$0" "$1" && echo >>"$1"`, older, newer).Run())

	for _, run := range []struct{ what, program, format, column, want string }{
		{"the first start", older, "", "title", "Emma from miss"},
		{"a restart", older, "", "title", "Emma from redis"},
		{"a deploy", newer, "", "upper(title)", "EMMA from miss"},
		{"a first start with a Format", older, "1", "title", "Emma from miss"},
		{"a deploy that keeps the Format", newer, "1", "title", "Emma from redis"},
	} {
		service := exec.CommandContext(t.Context(), run.program, "-test.run=^"+t.Name()+"$")
		service.Env = []string{"GORACE=atexit_sleep_ms=0", deployed + "=" + strings.Join([]string{s.PrimaryURL, s.Redis.URL(), s.Redis.CAFile(), s.ID, run.format, run.column}, "\n")}
		if out, err := service.CombinedOutput(); err != nil || !strings.Contains(string(out), run.want) {
			t.Errorf("after %s, want %s: %v\n%s", run.what, run.want, err, out)
		}
	}
}

func readAsAService(t *testing.T, settings []string) {
	t.Helper()
	primaryURL, redisURL, caFile, prefix, format, column := settings[0], settings[1], settings[2], settings[3], settings[4], settings[5]
	pool, err := pgxpool.New(t.Context(), primaryURL)
	stacktest.OK(t, err)
	db, err := pg.New(t.Context(), pool, pg.Options{})
	stacktest.OK(t, err)
	client, err := redisconn.Open(redisconn.Options{URL: redisURL, CAFile: caFile, Timeout: time.Minute})
	stacktest.OK(t, err)
	hub, err := shelflife.New(client, shelflife.Options{Prefix: prefix, Log: db, RedisTimeout: time.Minute, LoadTimeout: time.Minute})
	stacktest.OK(t, err)
	defer hub.Close()

	titles := shelflife.Define(hub, "title", pg.One(db, func(ctx context.Context, q pg.Querier, id int) (title string, err error) {
		err = q.QueryRow(ctx, `SELECT `+column+` FROM books WHERE id = $1`, id).Scan(&title)
		return title, err
	}), shelflife.Spec[int, string]{Format: format})
	item, err := titles.Read(t.Context(), 1)
	stacktest.OK(t, err)
	fmt.Println(item.Value, "from", item.Tier)
}
