//go:build slow

package restore_test

import (
	"testing"

	"example.com/shelflife/internal/app/apptest"
	"example.com/shelflife/internal/testkit"
)

func TestStagingCopySharesRedisAndNoEntry(t *testing.T) {
	eachCopy(t, func(w *testkit.World, clone func() string) {
		config := apptest.ConfigOf(w)
		production := open(w, config)
		url := clone()
		production.reprice(200)

		staging := start(w, at(config, url))
		staging.Get(w, "/products/1").Want(200, priced(100))
		staging.reprice(1)
		start(w, config).Get(w, "/products/1").Want(200, priced(200))
		start(w, at(config, url)).Get(w, "/products/1").Want(200, priced(1))
	})
}

func TestStagingFollowsARefreshInPlace(t *testing.T) {
	t.Parallel()
	w, stagingWorld := testkit.New(t), testkit.New(t)
	production, staging := open(w, apptest.ConfigOf(w)), open(stagingWorld, apptest.ConfigOf(stagingWorld))
	staging.reprice(1)
	restore, err := w.Primary.Dump(t.Context(), w.ID)
	w.OK(err)
	production.reprice(200)

	w.OK(restore(w.Primary, stagingWorld.ID))
	staging.AwaitBody(t, "/products/1", priced(100))
	staging.reprice(2)
	production.Get(t, "/products/1").Want(200, priced(200))
}
