package app_test

import (
	"net/http"
	"regexp"
	"strings"
	"testing"

	"example.com/shelflife/internal/app/apptest"
	"example.com/shelflife/internal/stack/stacktest"
)

func TestMetricsCoverEveryStepWithBoundedLabels(t *testing.T) {
	t.Parallel()
	config := apptest.Config(t, stacktest.Shared(t))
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
		`cache_reads_total{cache="product",tier="near"} [1-9]`,
		`cache_reads_total{cache="product",tier="miss"} [1-9]`,
		`loads_total{source="(primary|replica)"} [1-9]`,
		`cache_fills_total{outcome="ok"} [1-9]`,
		`lock_wait_seconds_count{lock="mutex"} [1-9]`,
		`lock_wait_seconds_count{lock="read_lock"} [1-9]`,
		`lock_wait_seconds_count{lock="write_lock"} 1`,
		`fallbacks_total{reason="failed",step="sync"} 0`,
		`replica_lag_bytes \d`,
		`sync_seconds_count 3`,
		`lease_held 1`,
		`poll_failing 0`,
		`members 1`,
		`silent_members 0`,
		`unwatched_tables 0`,
		`log_bytes [1-9]`,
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

func TestMetricsOfACDCStrategyCoverItsRelay(t *testing.T) {
	t.Parallel()
	config := apptest.Config(t, stacktest.Shared(t))
	config.CacheStrategy = "cdc"
	_, client := serve(t, config)
	client.AwaitBody(t, "/readyz", `"relay":"streaming"`).Want(200, `"lease":"off"`)
	client.AwaitCacheStatus(t, "/products/1", "hit")
	for _, series := range []string{
		`cache_reads_total{cache="product",tier="redis"} [1-9]`, `loads_total{source="(primary|replica)"} [1-9]`,
		`relay_lag_bytes \d`, `relay_retained_wal_bytes \d`, `relay_active 1`, `relay_healthy 1`, `relay_purges_total{cause="new_slot"} 1`,
	} {
		pattern := regexp.MustCompile("(?m)^shelflife_" + series)
		stacktest.Eventually(t, series, func() bool { return pattern.MatchString(client.Get(t, "/metrics").Body) })
	}
}
