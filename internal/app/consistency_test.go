package app_test

import (
	"fmt"
	"strings"
	"testing"

	"example.com/shelflife/internal/app/apptest"
	"example.com/shelflife/internal/httpapi/apitest"
	"example.com/shelflife/internal/stack/stacktest"
	"example.com/shelflife/internal/testkit"
)

// The tests that pause replay and flush Redis on the shared servers do not call t.Parallel.

func TestNoReadIsOlderThanAnAcknowledgedWrite(t *testing.T) {
	w, load := apptest.Migrate(testkit.New(t)), testkit.Load{Products: 3}
	w.AddProducts(1, load.Products)
	w.AwaitReplica()
	a, b := apptest.Serve(w, apptest.ConfigOf(w)), apptest.Serve(w, apptest.ConfigOf(w))
	w.PauseReplay()

	traffic := w.StartTraffic(load, a.Client, b.Client)
	for range 15 {
		flushRedis(w)
		traffic.Flow()
	}
	traffic.Finish(testkit.NoExcuse, a.Client, b.Client)
}

func TestCaughtUpReplicaServesMissesAndLists(t *testing.T) {
	w := apptest.Migrate(testkit.New(t))
	w.AddProducts(1, 1)
	client := apptest.Serve(w, apptest.ConfigOf(w))
	client.AwaitCacheStatus(t, "/products?sku=1", "detail=replica")
	for _, path := range []string{"/products/", "/products?ids=", "/products/by-sku/"} {
		unknown := 1
		stacktest.Eventually(t, "the replica to serve "+path, func() bool {
			unknown++
			return strings.HasSuffix(client.Get(t, fmt.Sprint(path, len(path), "0", unknown)).CacheStatus(), "detail=replica")
		})
	}
}

func TestCommitWhoseSyncFailsIsNeitherAcknowledgedNorDenied(t *testing.T) {
	t.Parallel()
	w, client := serveStocked(t, 1, 5)
	// The commit itself takes away what every later poll needs.
	w.Exec(`CREATE FUNCTION sabotage() RETURNS trigger LANGUAGE plpgsql SET lock_timeout = 0 AS 'BEGIN ALTER TABLE shelflife_members RENAME TO away; RETURN NULL; END';
		CREATE CONSTRAINT TRIGGER sabotage AFTER UPDATE ON products INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION sabotage()`)
	sell := func() apitest.Response {
		return client.Do(t, probeAdjust.method, probeAdjust.path, probeAdjust.body, "Idempotency-Key: k")
	}
	sell().Want(504, `"committed":true`).WantHeader("Retry-After", "")
	if refusal := client.Do(t, "DELETE", "/products/1", "", `If-Match: "1"`).Want(503, "not made"); strings.Contains(refusal.Body, "version") {
		t.Errorf("a refusal reveals a version that reads may lack: %s", refusal.Body)
	}
	client.Get(t, "/readyz").Want(503, `"primary":"up"`, "polls of the primary fail")

	w.Exec(`ALTER TABLE away RENAME TO shelflife_members`)
	sell().Want(200, `"stock":4,`).WantHeader("Idempotent-Replayed", "true")
	client.Get(t, "/products/1").Want(200, `"stock":4,`)
}

func TestTableWhoseTriggerIsOffIsNamedAndNotCached(t *testing.T) {
	t.Parallel()
	w, client := serveStocked(t, 1, 5)
	client.AwaitCacheStatus(t, "/products/1", "hit")
	trigger := testkit.Query[string](w, `SELECT name FROM shelflife_watched`)
	w.Exec(`ALTER TABLE products DISABLE TRIGGER ` + trigger)
	for _, stock := range []string{`"stock":1`, `"stock":2`} {
		client.Do(t, "PATCH", "/products/1", "{"+stock+"}").Want(200)
		client.Get(t, "/products/1").Want(200, stock)
	}
	client.Get(t, "/readyz").Want(200, `"status":"degraded"`, `"unwatched_tables":"public.products"`)
	client.Get(t, "/metrics").Want(200, "shelflife_unwatched_tables 1")

	w.Exec(`ALTER TABLE products ENABLE ALWAYS TRIGGER ` + trigger)
	client.AwaitCacheStatus(t, "/products/1", "hit")
	client.AwaitBody(t, "/metrics", "shelflife_unwatched_tables 0")
}

func flushRedis(w *testkit.World) {
	w.Helper()
	w.OK(w.Redis.Nodes()[0].Client().FlushAll(w.Context()).Err())
}

func TestClassicStrategyAnswersAStorefrontFromTheDatabase(t *testing.T) {
	t.Parallel()
	config := apptest.Config(t, stacktest.Shared(t))
	config.CacheStrategy = "cache-aside"
	_, client := serve(t, config)
	for _, category := range []string{"mugs", "jugs"} {
		put := client.Do(t, "PUT", "/products/by-sku/1", `{"name":"mug","category":"`+category+`","price_minor":1,"currency":"USD"}`).Want(200)
		for path, want := range map[string]string{
			"/products/by-sku/1": put.Body, "/categories/" + category + "/products": put.Body, "/categories": `[{"name":"` + category + `","products":1}]`,
		} {
			if status := client.Get(t, path).Want(200, want).CacheStatus(); !strings.Contains(status, "fwd=bypass") {
				t.Errorf("%s has the Cache-Status %s", path, status)
			}
		}
	}
}
