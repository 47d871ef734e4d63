//go:build slow

package release

import (
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/shelflife/internal/httpapi/apitest"
	"example.com/shelflife/internal/stack"
	"example.com/shelflife/internal/stack/stacktest"
	"example.com/shelflife/internal/testkit"
)

// keepsCopy reports whether an instance still has a product in memory once every lease here has run
// out, which takes the journal. Traffic leaves this product alone.
func (w world) keepsCopy(instance *testkit.Process) bool {
	w.Helper()
	c, path := apitest.New(w, instance.Client.URL, ""), fmt.Sprint("/products/", load.Products+1)
	c.AwaitCacheStatus(w, path, "hit")
	time.Sleep(60 * time.Millisecond)
	return strings.HasSuffix(c.Get(w, path).CacheStatus(), "detail=near")
}

func (w world) awaitJournal(trusted bool, instances ...*testkit.Process) {
	w.Helper()
	for _, instance := range instances {
		stacktest.Eventually(w, fmt.Sprint("trust in the journal to be ", trusted), func() bool { return w.keepsCopy(instance) == trusted })
	}
}

// wantStorefrontFollows moves a product through writer, and reads what depends on its tags through
// reader. The reads follow at once, as the relay would soon hide a stale one.
func (w world) wantStorefrontFollows(writer, reader *testkit.Process) {
	w.Helper()
	write, read := apitest.New(w, writer.Client.URL, testkit.Token), apitest.New(w, reader.Client.URL, "")
	for range 10 {
		name := rand.Text()
		paths := []string{"/products/by-sku/" + name, "/categories/" + name + "/products", "/categories"}
		for _, path := range slices.Repeat(paths, 2) {
			read.Get(w, path)
		}
		answer := write.Do(w, "PATCH", fmt.Sprint("/products/", load.Products+1), fmt.Sprintf(`{"sku":%q,"category":%[1]q}`, name)).Want(200)
		for _, path := range paths {
			if got := read.Get(w, path); !answer.Deferred() {
				got.Want(200, name)
			}
		}
	}
}

func TestUpgradeAndTheWayBackServeNoStaleRead(t *testing.T) {
	t.Parallel()
	for name, flags := range map[string][2][]string{
		"at default settings":                {},
		"with NEAR_CACHE_TTL and WRITE_WAIT": {{"--near-cache-ttl=50ms"}, {"--write-wait=50ms"}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			fleet := []*testkit.Process{w.serveReleased(flags[0]...), w.serve(released, flags[1]...)}
			traffic := w.StartTraffic(load, fleet[0].Client, fleet[1].Client)
			flow := func() {
				for range 5 {
					traffic.Flow()
				}
			}
			replace := func(i int, server string) {
				leaving := fleet[i]
				fleet[i] = w.serve(server, flags[i]...)
				traffic.Route(fleet[0].Client, fleet[1].Client)
				leaving.Stop()
				flow()
			}
			wantUpgrading := func() {
				w.run(today, "upgrade").WantExit(0, "upgrading:")
				if w.keepsCopy(fleet[0]) {
					t.Fatal("an instance trusts the journal, to which the release does not append")
				}
				for c, reads := apitest.New(t, fleet[0].Client.URL, ""), 0; reads < 3; reads++ {
					if c.Get(t, "/categories").Want(200).Hit() {
						t.Fatal("an instance caches by tags, which the release does not invalidate")
					}
				}
			}

			replace(0, today)
			w.run(today, "upgrade", "finish").WantExit(1, "still connected")
			wantUpgrading()
			w.wantStorefrontFollows(fleet[1], fleet[0])
			replace(1, today)

			w.run(today, "upgrade", "finish").WantExit(0, "finished:")
			w.awaitJournal(true, fleet...)
			apitest.New(t, fleet[0].Client.URL, "").AwaitCacheStatus(t, "/categories", "hit")
			w.wantStorefrontFollows(fleet[1], fleet[0])
			flow()

			w.run(today, "upgrade", "undo").WantExit(0)
			wantUpgrading()
			replace(1, released)
			w.wantStorefrontFollows(fleet[1], fleet[0])
			replace(0, released)
			traffic.Finish(testkit.NoExcuse, fleet[0].Client, fleet[1].Client)
		})
	}
}

func TestRollbackWithoutUndoReopensTheUpgrade(t *testing.T) {
	w := newWorld(t)
	w.run(released, "migrate").WantExit(0)
	current := w.serve(today)
	w.AddProducts(1, load.Products+1)
	w.run(today, "upgrade", "finish").WantExit(0)
	w.awaitJournal(true, current)

	old := w.serve(released)
	w.Await(`(SELECT upgrading FROM catalog)`)
	w.StartTraffic(load, old.Client, current.Client).Finish(testkit.NoExcuse, old.Client, current.Client)
	old.Stop()
	current.Stop()
	current.WantExit(0, "without `server upgrade undo`")
}

func TestReleaseStartsOnTodaysCatalogAfterUndo(t *testing.T) {
	w := newWorld(t)
	current := w.serve(today)
	w.AddProducts(1, load.Products+1)
	w.run(today, "upgrade").WantExit(0, "finished:")
	w.awaitJournal(true, current)

	w.run(today, "upgrade", "undo").WantExit(0, "upgrading:")
	old := w.serve(released)
	w.StartTraffic(load, old.Client, current.Client).Finish(testkit.NoExcuse, old.Client, current.Client)
}

// The release signs nothing in Redis, so the copy cannot see it there.
func TestUpgradeRehearsedOnACopyLeavesProductionAlone(t *testing.T) {
	w := newWorld(t)
	production := apitest.New(t, w.serveReleased().Client.URL, "")
	restore, err := w.Primary.Dump(t.Context(), stack.Database)
	w.OK(err)
	rehearsal := world{testkit.On(t, w.Stack)}
	w.OK(restore(w.Primary, rehearsal.ID))
	rehearsal.run(today, "migrate").WantExit(0)
	rehearsal.run(today, "upgrade", "finish").WantExit(0)

	staging := apitest.New(t, rehearsal.serve(today).Client.URL, testkit.Token)
	staging.Do(t, "PATCH", "/products/1", `{"price_minor":1}`).Want(200)
	staging.AwaitCacheStatus(t, "/products/1", "hit")
	production.Get(t, "/products/1").Want(200, `"price_minor":100,`)
}

func TestDevFinishesTheUpgradeOfItsOwnData(t *testing.T) {
	t.Parallel()
	env := []string{"DATA_DIR=" + t.TempDir()}
	testkit.Spawn(t, released, env, "dev").Serving().Stop()

	dev := testkit.Spawn(t, today, env, "dev").Serving()
	world{&testkit.World{T: t}}.awaitJournal(true, dev)
	dev.Stop()

	// Stopping it loses no write, so versions go on as they were.
	dev = testkit.Spawn(t, today, env, "dev").Serving()
	apitest.New(t, dev.Client.URL, testkit.Token).Do(t, "PATCH", "/products/1", `{"stock":77}`).Want(200, `"version":2,`)
	dev.Stop()
}
