//go:build slow

package restore_test

import (
	"strings"
	"testing"

	"example.com/shelflife/internal/app"
	"example.com/shelflife/internal/app/apptest"
	"example.com/shelflife/internal/testkit"
)

func TestStagingCopyGetsKeysOfItsOwn(t *testing.T) {
	eachCopy(t, func(w *testkit.World, clone func() string) {
		config := apptest.ConfigOf(w)
		production := open(w, config)
		id := testkit.Query[string](w, `SELECT id FROM catalog`)
		url := clone()
		production.reprice(200)

		staging := start(w, at(config, url))
		staging.Get(w, "/products/1").Want(200, priced(100))
		staging.reprice(1)
		production.Get(w, "/products/1").Want(200, priced(200))
		start(w, at(config, url)).Get(w, "/products/1").Want(200, priced(1)).WantHeader("Cache-Status", "shelflife; hit; detail=redis")
		if testkit.Query[string](w, `SELECT id FROM catalog`) != id {
			w.Error("production's keys have changed")
		}
	})
}

func TestCopyWithProductionsPrefixIsRefused(t *testing.T) {
	t.Parallel()
	w := testkit.New(t)
	config := apptest.ConfigOf(w)
	config.CachePrefix = w.ID
	production := open(w, config)
	production.reprice(200)
	_, err := app.Start(t.Context(), at(config, copies["dump"](w)))
	if err == nil || !strings.Contains(err.Error(), "CACHE_PREFIX") {
		t.Fatalf("got %v, want the advice to set CACHE_PREFIX", err)
	}
	production.Get(t, "/products/1").Want(200, priced(200))
}

func TestCopyThatStartedUnnoticedGivesWay(t *testing.T) {
	t.Parallel()
	w := testkit.New(t)
	config := apptest.ConfigOf(w)
	link, url := testkit.Proxy(t, w.PrimaryURL)
	production := open(w, at(config, url))
	copyURL := copies["dump"](w)

	link.Freeze() // Production cannot sign while its primary is silent.
	staging := start(w, at(config, copyURL))
	link.Thaw()
	staging.reprice(1)
	staging.wantStop("is a copy")
	production.Get(t, "/products/1").Want(200, priced(100))
}

func TestStagingThatIsRefreshedInPlaceStopsAndTakesNewKeys(t *testing.T) {
	t.Parallel()
	w, stagingWorld := testkit.New(t), testkit.New(t)
	production, staging := open(w, apptest.ConfigOf(w)), open(stagingWorld, apptest.ConfigOf(stagingWorld))
	staging.reprice(1)
	restore, err := w.Primary.Dump(t.Context(), w.ID)
	w.OK(err)
	production.reprice(200)

	w.OK(restore(w.Primary, stagingWorld.ID))
	staging.wantStop("start this instance again")
	start(stagingWorld, apptest.ConfigOf(stagingWorld)).Get(t, "/products/1").Want(200, priced(100))
	production.Get(t, "/products/1").Want(200, priced(200))
}
