package app_test

import (
	"crypto/rand"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/alecthomas/kong"

	"example.com/shelflife/internal/app"
	"example.com/shelflife/internal/app/apptest"
	"example.com/shelflife/internal/httpapi/apitest"
	"example.com/shelflife/internal/stack/stacktest"
)

func TestDefaultAdmitsAThousandWaiting(t *testing.T) {
	t.Parallel()
	var defaults app.Settings
	_, err := kong.Must(&defaults).Parse(nil)
	ok(t, err)
	if defaults.MaxWaiting < 1000 {
		t.Fatalf("MAX_WAITING defaults to %d", defaults.MaxWaiting)
	}
	servers := stacktest.Shared(t)
	config := apptest.Config(t, servers)
	config.MaxWaiting, config.CachePrefix, config.RebuildWait = defaults.MaxWaiting, rand.Text(), time.Minute
	instance, _ := serve(t, config)

	// As if another instance were loading the product. The one request too many shows that all others wait.
	redis, mutex := servers.Redis.Nodes()[0].Client(), config.CachePrefix+":{1}:mutex"
	ok(t, redis.Set(t.Context(), mutex, "another", 0).Err())
	client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	statuses := make(chan int, config.MaxWaiting+1)
	for range cap(statuses) {
		go func() {
			status := 0
			if response, err := client.Get(instance.URL + "/products/1"); err == nil {
				status = response.StatusCode
				_ = response.Body.Close()
			}
			statuses <- status
		}()
	}
	if status := <-statuses; status != http.StatusServiceUnavailable {
		t.Fatalf("the first answer is %d, want 503", status)
	}
	ok(t, redis.Del(t.Context(), mutex).Err())
	for range config.MaxWaiting {
		if status := <-statuses; status != http.StatusOK {
			t.Fatalf("a request within the cap got %d", status)
		}
	}
}

func TestOverloadIsShedWhileHitsAndProbesGoOn(t *testing.T) {
	t.Parallel()
	config := apptest.Config(t, stacktest.Shared(t))
	config.DatabaseReplicaURL = ""
	config.DatabaseURL += "&pool_max_conns=2"
	config.MaxWaiting = 1
	_, client := serve(t, config)
	awaitAnswer(t, client, "/products/1", "hit")

	stalled, unlock := lockTable(t, strings.TrimSuffix(config.DatabaseURL, "&pool_max_conns=2"))
	admitted := make(chan apitest.Response, 2)
	go func() { admitted <- client.Get(t, "/products/2") }()
	go func() { admitted <- client.Get(t, "/products") }()
	stacktest.Eventually(t, "a miss and a list to stall", func() bool { return stalled() == 2 })

	// These are answered while the table is still locked, so they wait for nothing.
	for _, shed := range []apitest.Response{
		client.Get(t, "/products/3"),
		client.Get(t, "/products?ids=3,4"),
		client.Get(t, "/products"),
		client.Do(t, "DELETE", "/products/1", ""),
	} {
		shed.Want(http.StatusServiceUnavailable, "too many requests").WantHeader("Retry-After", "1")
	}
	client.Get(t, "/products/1").Want(200)
	awaitAnswer(t, client, "/readyz", `"primary":"up"`)
	if stalled() != 2 {
		t.Error("the admitted requests gave up before the probe was answered")
	}

	unlock()
	(<-admitted).Want(200)
	(<-admitted).Want(200)
	client.Get(t, "/metrics").Want(200, `shelflife_fallbacks_total{reason="overloaded",step="load"} 2`)
}
