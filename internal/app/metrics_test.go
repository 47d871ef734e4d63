package app_test

import (
	"net/http"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"example.com/shelflife/internal/app/apptest"
	"example.com/shelflife/internal/stack/stacktest"
	"example.com/shelflife/internal/testkit"
)

func TestMetricsCoverEveryStepWithBoundedLabels(t *testing.T) {
	t.Parallel()
	config := apptest.Config(t, stacktest.Shared(t))
	config.Relay = true
	_, client := serve(t, config)
	client.AwaitCacheStatus(t, "/products/1", "hit")
	client.Do(t, "PATCH", "/products/1", `{"stock":1}`).Want(200)

	const marker = "7654321"
	client.Get(t, "/products/"+marker).Want(404)
	client.Get(t, "/products?q="+marker).Want(200)
	for method, path := range map[string]string{"GET": "/" + marker, "M" + marker: "/products"} {
		request, err := http.NewRequestWithContext(t.Context(), method, client.URL+path, nil)
		stacktest.OK(t, err)
		response, err := http.DefaultClient.Do(request)
		stacktest.OK(t, err)
		stacktest.OK(t, response.Body.Close())
	}

	for _, series := range []string{
		`http_requests_total{method="PATCH",route="/products/{id}",status="200"} 1`,
		`http_requests_total{method="GET",route="unmatched",status="404"} 1`,
		`http_requests_total{method="OTHER",route="[^"]+",status="405"} 1`,
		`http_request_seconds_count{method="POST",route="/products"} 2`,
		`cache_reads_total{tier="redis"} [1-9]`,
		`cache_reads_total{tier="miss"} [1-9]`,
		`loads_total{source="(primary|replica)"} [1-9]`,
		`cache_fills_total{outcome="ok"} [1-9]`,
		`lock_wait_seconds_count{lock="mutex"} [1-9]`,
		`lock_wait_seconds_count{lock="read_lock"} [1-9]`,
		`lock_wait_seconds_count{lock="write_lock"} 1`,
		`fallbacks_total{reason="failed",step="invalidate"} 0`,
		`replica_lag_bytes \d`,
		`relay_lag_bytes \d`,
		`relay_retained_wal_bytes \d`,
		`relay_active 1`,
		`relay_purges_total{cause="new_slot"} 1`,
		`relay_purges_total{cause="truncate"} 0`,
	} {
		pattern := regexp.MustCompile("(?m)^shelflife_" + series)
		stacktest.Eventually(t, series, func() bool { return pattern.MatchString(client.Get(t, "/metrics").Body) })
	}
	for line := range strings.Lines(client.Get(t, "/metrics").Body) {
		if labels, _, found := strings.Cut(line, "} "); found && strings.Contains(labels, marker) {
			t.Errorf("a request's text became a label: %s", line)
		}
	}
}

func TestMetricsCountNearHitsAndRefusedFills(t *testing.T) {
	t.Parallel()
	w := testkit.New(t)
	config := apptest.ConfigOf(w)
	config.DatabaseReplicaURL, config.CachePrefix, config.NearCacheTTL = "", w.ID, 100*time.Millisecond
	_, client := serve(t, config)
	want := func(series string, count float64) {
		t.Helper()
		if got, err := client.Metric(t.Context(), "shelflife_"+series); err != nil || got != count {
			t.Errorf("%s is %v (%v), want %v", series, got, err, count)
		}
	}

	want(`cache_reads_total{tier="near"}`, 0)
	client.AwaitCacheStatus(t, "/products/1", "detail=near")
	want(`cache_reads_total{tier="near"}`, 1)

	// Redis loses the ticket while the load waits.
	want(`cache_fills_total{outcome="refused"}`, 0)
	release := w.Lock("LOCK products")
	var read sync.WaitGroup
	read.Go(func() { client.Get(t, "/products/2") })
	stacktest.Eventually(t, "the load to wait", func() bool { return w.Blocked() > 0 })
	w.OK(w.DialRedis().Del(t.Context(), w.ID+":{2}").Err())
	release()
	read.Wait()
	want(`cache_fills_total{outcome="refused"}`, 1)
}
