package app_test

import (
	"crypto/rand"
	"net/http"
	"testing"
	"time"

	"github.com/alecthomas/kong"

	"example.com/shelflife/internal/app"
	"example.com/shelflife/internal/app/apptest"
	"example.com/shelflife/internal/httpapi/apitest"
	"example.com/shelflife/internal/stack/stacktest"
	"example.com/shelflife/internal/testkit"
)

func TestDefaultAdmitsAThousandWaiting(t *testing.T) {
	t.Parallel()
	var defaults app.Settings
	_, err := kong.Must(&defaults).Parse(nil)
	stacktest.OK(t, err)
	if defaults.MaxWaiting < 1000 {
		t.Fatalf("MAX_WAITING defaults to %d", defaults.MaxWaiting)
	}
	servers := stacktest.Shared(t)
	config := apptest.Config(t, servers)
	config.MaxWaiting, config.CachePrefix, config.RebuildWait = defaults.MaxWaiting, rand.Text(), time.Minute
	instance, _ := serve(t, config)

	// As if another instance were loading the product. The one request too many shows that all others wait.
	redis, mutex := servers.Redis.Nodes()[0].Client(), config.CachePrefix+":{1}:mutex"
	stacktest.OK(t, redis.Set(t.Context(), mutex, "another", 0).Err())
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
	stacktest.OK(t, redis.Del(t.Context(), mutex).Err())
	for range config.MaxWaiting {
		if status := <-statuses; status != http.StatusOK {
			t.Fatalf("a request within the cap got %d", status)
		}
	}
}

func TestOverloadIsShedWhileHitsAndProbesGoOn(t *testing.T) {
	t.Parallel()
	w := testkit.New(t)
	config := apptest.ConfigOf(w)
	config.DatabaseURL += "&pool_max_conns=6" // so that the admitted requests take every connection
	config.MaxWaiting, config.DatabaseReplicaURL = 2, ""
	_, client := serve(t, config)
	client.AwaitCacheStatus(t, "/products/1", "hit")
	post := func(sku string) apitest.Response {
		return client.Do(t, "POST", "/products", `{"sku":"`+sku+`","name":"mug","price_minor":100,"currency":"USD"}`)
	}

	unlock := w.Lock(`LOCK products`)
	reads, write := make(chan apitest.Response, 3), make(chan apitest.Response, 1)
	for _, path := range []string{"/products", "/products/2", "/products?ids=102"} {
		go func() { reads <- client.Get(t, path) }()
	}
	go func() { write <- post("admitted") }()
	stacktest.Eventually(t, "a list, a write and two misses to stall", func() bool { return w.Blocked() == 4 })

	// These are answered while the table is still locked, so they wait for nothing.
	shed := []apitest.Response{post("shed"), client.Do(t, "DELETE", "/products/1", "")}
	for _, path := range []string{"/products", "/products/103", "/products?ids=103,104"} {
		shed = append(shed, client.Get(t, path), client.Get(t, path, "Cache-Control: stale-if-error"))
	}
	for _, response := range shed {
		response.Want(http.StatusServiceUnavailable, "too many requests").WantHeader("Retry-After", "1")
	}
	client.Get(t, "/products/1").Want(200)
	client.AwaitBody(t, "/readyz", `"primary":"up"`)
	if w.Blocked() != 4 {
		t.Error("the admitted requests gave up before the probe was answered")
	}

	unlock()
	for range cap(reads) {
		(<-reads).Want(200)
	}
	(<-write).Want(201)
	post("shed").Want(201)
	client.Get(t, "/metrics").Want(200, `shelflife_fallbacks_total{reason="overloaded",step="load"} 4`)
}
