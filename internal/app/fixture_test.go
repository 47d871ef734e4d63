package app_test

import (
	"fmt"
	"log/slog"
	"os"
	"testing"

	"github.com/jackc/pgx/v5"

	"example.com/shelflife/internal/app"
	"example.com/shelflife/internal/app/apptest"
	"example.com/shelflife/internal/httpapi/apitest"
	"example.com/shelflife/internal/stack/stacktest"
	"example.com/shelflife/internal/testkit/rig"
)

func TestMain(m *testing.M) { os.Exit(stacktest.Main(m)) }

// serve starts an instance of a new catalog, and adds products 1 and 2.
func serve(t *testing.T, config app.Config) (*app.App, *apitest.Client) {
	t.Helper()
	instance := apptest.Start(t, config)
	client := apitest.New(t, instance.URL, config.APIToken)
	for sku := range 2 {
		client.Do(t, "POST", "/products", fmt.Sprintf(`{"sku":"%d","name":"mug","price_minor":100,"currency":"USD"}`, sku)).Want(201)
	}
	return instance, client
}

// lockTable stalls every read and write of the primary's products until unlock.
// stalled counts the statements that wait for the table. It leaves out those that wait for
// the locking transaction, as the creation of a slot in any other database does.
func lockTable(t *testing.T, url string) (stalled func() int, unlock func()) {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), url)
	stacktest.OK(t, err)
	unlock = func() { _ = conn.Close(t.Context()) }
	t.Cleanup(unlock)
	_, err = conn.Exec(t.Context(), `BEGIN; LOCK products`)
	stacktest.OK(t, err)
	return func() (n int) {
		stacktest.OK(t, conn.QueryRow(t.Context(), `
			SELECT count(*) FROM pg_locks
			WHERE pg_backend_pid() = ANY (pg_blocking_pids(pid)) AND locktype = 'relation' AND NOT granted`).Scan(&n))
		return n
	}, unlock
}

// keepJournal keeps an instance's log, at every level.
func keepJournal(config *app.Config) *rig.Log {
	log := new(rig.Log)
	config.Logger = slog.New(slog.NewTextHandler(log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	return log
}
