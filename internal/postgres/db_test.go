package postgres_test

import (
	"strings"
	"testing"

	"example.com/shelflife/internal/postgres"
	"example.com/shelflife/internal/stack"
	"example.com/shelflife/internal/stack/stacktest"
)

func TestUnescapedPasswordStaysOutOfErrors(t *testing.T) {
	t.Parallel()
	addr := stacktest.Shared(t).Primary.Addr()
	for _, login := range []string{"shop:P@secret", "shop:P%zzsecret", "127.0.0.1:1/secret"} {
		_, err := postgres.Open(t.Context(), postgres.Options{PrimaryURL: "postgres://" + login + "@" + addr + "/shop"})
		if err == nil || strings.Contains(err.Error(), "secret") || !strings.Contains(err.Error(), "percent-encoded") {
			t.Errorf("%s: got %v", login, err)
		}
	}
}

func TestReloadCannotTurnOffSynchronousCommit(t *testing.T) {
	t.Parallel()
	servers := stacktest.New(t, stack.Options{NoReplica: true})
	db, err := postgres.Open(t.Context(), postgres.Options{PrimaryURL: servers.Primary.URL(stack.Database) + "&pool_max_conns=1"})
	stacktest.OK(t, err)
	defer db.Close()
	for _, sql := range []string{"ALTER SYSTEM SET synchronous_commit = off", "SELECT pg_reload_conf()"} {
		_, err := db.Primary.Exec(t.Context(), sql)
		stacktest.OK(t, err)
	}

	var ours, configured string
	stacktest.Eventually(t, "the reload to reach the connection", func() bool {
		stacktest.OK(t, db.Primary.QueryRow(t.Context(),
			"SELECT setting, reset_val FROM pg_settings WHERE name = 'synchronous_commit'").Scan(&ours, &configured))
		return configured == "off"
	})
	if ours == "off" {
		t.Error("a commit can now be acknowledged above the flush position")
	}
}
