package app_test

import (
	"context"
	"net"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"example.com/shelflife/internal/app"
	"example.com/shelflife/internal/app/apptest"
	"example.com/shelflife/internal/httpapi/apitest"
	"example.com/shelflife/internal/stack"
	"example.com/shelflife/internal/stack/stacktest"
	"example.com/shelflife/internal/testkit"
)

func TestCloseLeavesNoGoroutine(t *testing.T) {
	config := apptest.Config(t, stacktest.Shared(t))
	before := goleak.IgnoreCurrent()
	t.Run("an instance's life", func(t *testing.T) {
		_, client := serve(t, config)
		for _, path := range []string{"/products/1", "/products/1", "/products?ids=1,2", "/products", "/readyz", "/metrics"} {
			client.Get(t, path).Want(200)
		}
	})
	stacktest.Eventually(t, "the instance's goroutines to end", func() bool {
		err := goleak.Find(before)
		if err != nil {
			t.Log(err)
		}
		return err == nil
	})
}

func TestDrainFinishesTheWriteInFlight(t *testing.T) {
	t.Parallel()
	w := testkit.New(t)
	instance, client := serve(t, apptest.ConfigOf(w))
	unlock := w.Lock(`LOCK products`)
	answer := make(chan apitest.Response, 1)
	go func() { answer <- client.Do(t, "PATCH", "/products/1", `{"price_minor":1}`) }()
	stacktest.Eventually(t, "the write to reach Postgres", func() bool { return w.Blocked() == 1 })

	signalled, signal := context.WithCancel(t.Context())
	signal()
	drained := make(chan error, 1)
	go func() { drained <- instance.Wait(signalled) }()
	stacktest.Eventually(t, "the listener to close", func() bool {
		conn, err := net.Dial("tcp", strings.TrimPrefix(instance.URL, "http://"))
		if err == nil {
			_ = conn.Close()
		}
		return err != nil
	})

	unlock()
	(<-answer).Want(200, `"price_minor":1,`)
	stacktest.OK(t, <-drained)
}

func TestStartsDegradedAndRecovers(t *testing.T) {
	t.Parallel()
	servers := stacktest.New(t, stack.Options{})
	config := apptest.Config(t, servers)
	config.RedisTimeout, config.APIToken = time.Second, "the-token"
	log := keepLog(&config)
	redis := servers.Redis.Nodes()[0]
	stacktest.OK(t, redis.Kill())
	stacktest.OK(t, servers.Replica.Kill())

	_, client := serve(t, config)
	client.Get(t, "/readyz").Want(200, `"status":"degraded"`, `"primary":"up"`, `"redis":"down"`, `"replica":"down"`)
	client.Get(t, "/products/1").Want(200).WantHeader("Cache-Status", "shelflife; fwd=bypass; stored; detail=primary")
	client.Do(t, "PATCH", "/products/1", `{"stock":1}`).Want(200)
	client.Do(t, "DELETE", "/products/1", "", "Authorization: Bearer a-wrong-token").Want(401)
	client.Get(t, "/metrics").Want(200, "shelflife_replica_lag_bytes NaN",
		`shelflife_fallbacks_total{reason="down",step="replica"}`,
		`shelflife_fallbacks_total{reason="failed",step="lookup"}`)

	stacktest.OK(t, redis.Start(t.Context()))
	stacktest.OK(t, servers.Replica.Start(t.Context()))
	client.AwaitBody(t, "/readyz", `"status":"ready"`)
	client.AwaitCacheStatus(t, "/products/2", "hit")
	client.AwaitCacheStatus(t, "/products", "detail=replica")

	stacktest.OK(t, servers.Primary.Kill())
	client.Get(t, "/readyz").Want(503, `"primary":"down"`)
	client.Get(t, "/products").Want(503)

	for _, want := range []string{"starting without Redis", "starting without the replica", "a step of the cache is failing"} {
		if !strings.Contains(log.String(), want) {
			t.Errorf("the log lacks %q:\n%s", want, log)
		}
	}
	wantNoSecret(t, log.String(), config, config.APIToken, "a-wrong-token")
}

func TestRefusedStartKeepsTheGeneration(t *testing.T) {
	t.Parallel()
	w := apptest.Migrate(testkit.New(t))
	config := apptest.ConfigOf(w)
	config.CacheStrategy, config.Migrate, config.DatabaseDirectURL = "cdc", false, "postgres://%" // refused only by the relay
	if _, err := app.Start(t.Context(), config); err == nil || !strings.Contains(err.Error(), "cannot parse") {
		t.Fatalf("got %v, want the URL refused", err)
	}
	if got := testkit.Query[string](w, `SELECT strategy || ' ' || generation FROM catalog`); got != "guarded 1" {
		t.Errorf("the catalog now says %s", got)
	}
}
