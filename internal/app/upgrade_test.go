package app_test

import (
	"io/fs"
	"log/slog"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"example.com/shelflife/internal/app"
	"example.com/shelflife/internal/app/apptest"
	"example.com/shelflife/internal/stack/stacktest"
	"example.com/shelflife/internal/tenancy"
	"example.com/shelflife/internal/testkit"
	"example.com/shelflife/migrations"
)

func join(w *testkit.World) (*app.Catalog, *tenancy.Tenant) {
	w.Helper()
	catalog, err := app.OpenCatalog(w.Context(), apptest.ConfigOf(w).Servers, nil)
	w.OK(err)
	w.Cleanup(catalog.Close)
	tenant, err := tenancy.Join(w.Context(), tenancy.Options{
		DB: catalog.DB, Redis: catalog.Redis, Logger: slog.New(slog.DiscardHandler), Evict: func(err error) { w.Error(err) },
	})
	w.OK(err)
	w.Cleanup(tenant.Close)
	return catalog, tenant
}

func TestCatalogOfTheFirstReleaseIsUpgradingUntilFinished(t *testing.T) {
	t.Parallel()
	w, ctx := testkit.New(t), t.Context()
	files, err := fs.Glob(migrations.FS, "00000[123]_*.up.sql")
	w.OK(err)
	for _, name := range files {
		sql, err := fs.ReadFile(migrations.FS, name)
		w.OK(err)
		w.Exec(string(sql))
	}
	catalog, tenant := join(apptest.Migrate(w))
	if !tenant.Upgrading() {
		t.Fatal("the upgrade is finished from the start")
	}

	old, err := pgx.Connect(ctx, w.PrimaryURL+"&application_name=shelflife")
	w.OK(err)
	finish := func() error { return tenancy.FinishUpgrade(ctx, catalog.DB, catalog.Redis, tenant.Prefix) }
	if err := finish(); err == nil || !strings.Contains(err.Error(), "still connected") {
		t.Fatalf("beside an old instance, finishing gave %v", err)
	}
	w.OK(old.Close(ctx))
	entry := tenant.Prefix + ":{1}"
	w.OK(catalog.Redis.HSet(ctx, entry, "version", 1).Err())
	w.OK(finish())
	if catalog.Redis.Exists(ctx, entry).Val() != 0 {
		t.Error("finishing did not purge")
	}
	stacktest.Eventually(t, "the instance to learn of it", func() bool { return !tenant.Upgrading() })
}

func TestUndoOutwaitsAnInstanceThatIsCutOff(t *testing.T) {
	t.Parallel()
	w := apptest.Migrate(testkit.New(t))
	catalog, _ := join(w)
	link, url := testkit.Proxy(t, w.PrimaryURL)
	proxied := *w
	proxied.PrimaryURL = url
	_, tenant := join(&proxied)
	stacktest.Eventually(t, "a new catalog to be finished", func() bool { return !tenant.Upgrading() })

	link.Freeze()
	defer link.Thaw()
	w.OK(tenancy.UndoUpgrade(t.Context(), catalog.DB))
	if !tenant.Upgrading() {
		t.Error("an old instance may now start, and this one still trusts the journal")
	}
}

func TestRefusedStartKeepsTheGeneration(t *testing.T) {
	t.Parallel()
	w := apptest.Migrate(testkit.New(t))
	config := apptest.ConfigOf(w)
	config.CacheStrategy, config.Relay = "cdc", false
	if _, err := app.Start(t.Context(), config); err == nil || !strings.Contains(err.Error(), "RELAY=true") {
		t.Fatalf("got %v, want the advice to turn the relay on", err)
	}
	config.Relay, config.Migrate, config.DatabaseDirectURL = true, false, "postgres://%" // refused only by the relay
	if _, err := app.Start(t.Context(), config); err == nil || !strings.Contains(err.Error(), "cannot parse") {
		t.Fatalf("got %v, want the URL refused", err)
	}
	if got := testkit.Query[string](w, `SELECT strategy || ' ' || generation FROM catalog`); got != "guarded 1" {
		t.Errorf("the catalog now says %s", got)
	}
}
