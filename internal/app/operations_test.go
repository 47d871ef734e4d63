package app_test

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"example.com/shelflife/internal/app"
	"example.com/shelflife/internal/app/apptest"
	"example.com/shelflife/internal/httpapi/apitest"
	"example.com/shelflife/internal/stack/stacktest"
	"example.com/shelflife/internal/testkit/rig"
)

func TestEachOfTheTokensWrites(t *testing.T) {
	t.Parallel()
	config := apptest.Config(t, stacktest.Shared(t))
	config.APIToken, config.APITokens = "present", "next, former,\n"
	_, client := serve(t, config)
	config.APIToken = ""
	listOnly := apptest.Serve(t, config)
	for token, want := range map[string][2]int{"present": {200, 401}, "next": {200, 200}, "former": {200, 200}, "": {401, 401}, "next, former": {401, 401}} {
		for i, c := range []*apitest.Client{client, listOnly} {
			c.Do(t, "PATCH", "/products/1", `{"stock":1}`, "Authorization: Bearer "+token).Want(want[i])
		}
	}
}

func TestListedOriginsMayCall(t *testing.T) {
	t.Parallel()
	config := apptest.Config(t, stacktest.Shared(t))
	config.CORSOrigins = "HTTPS://Shop.example:443/, https://*.preview.example,http://localhost:3000"
	_, client := serve(t, config)
	for origin, listed := range map[string]bool{
		"https://shop.example": true, "https://pr-7.preview.example": true, "http://localhost:3000": true,
		"http://shop.example": false, "https://notpreview.example": false, "https://shop.example.other.example": false, "null": false,
	} {
		allowed, status := "", 403
		if listed {
			allowed, status = origin, 200
		}
		preflight, err := client.Client.Do(t.Context(), "OPTIONS", "/products/1", "",
			"Origin: "+origin, "Access-Control-Request-Method: PATCH", "Access-Control-Request-Headers: authorization,if-match")
		if h := preflight.Header; err != nil || preflight.Status != 200 || h.Get("Access-Control-Allow-Origin") != allowed ||
			strings.Contains(h.Get("Access-Control-Allow-Headers"), "If-Match") != listed {
			t.Errorf("the preflight of %s got %+v, %v", origin, preflight, err)
		}
		client.Do(t, "PATCH", "/products/1", `{"stock":1}`, "Origin: "+origin).Want(status).WantHeader("Access-Control-Allow-Origin", allowed)
		client.Get(t, "/products/9", "Origin: "+origin).Want(404).WantHeader("Access-Control-Allow-Origin", allowed).WantHeader("Vary", "Origin")
	}
	exposed := client.Get(t, "/products/1", "Origin: https://shop.example").Header.Get("Access-Control-Expose-Headers")
	if !strings.Contains(exposed, "Etag") || !strings.Contains(exposed, "Cache-Status") {
		t.Errorf("a page may read only %s", exposed)
	}

	// With no token, * must not let every page that the developer visits write.
	config.CORSOrigins = "*"
	open := apptest.Serve(t, config)
	open.Get(t, "/products/1", "Origin: https://other.example").Want(200).WantHeader("Access-Control-Allow-Origin", "*")
	open.Do(t, "DELETE", "/products/1", "", "Origin: https://other.example").Want(403)
}

func TestWrongOperationsAreNamedAtStart(t *testing.T) {
	t.Parallel()
	config := apptest.Config(t, stacktest.Shared(t))
	for operations, want := range map[app.Operations]string{
		{CORSOrigins: "shop.example"}:                        "CORS_ORIGINS",
		{CORSOrigins: "localhost:3000"}:                      "CORS_ORIGINS",
		{CORSOrigins: "https://shop.example/cart"}:           "CORS_ORIGINS",
		{CORSOrigins: "https://*shop.example"}:               "CORS_ORIGINS",
		{CORSOrigins: "https://bücher.example"}:              "CORS_ORIGINS",
		{CORSOrigins: "https://a.example https://b.example"}: "CORS_ORIGINS",
		{AdminAddr: "9090"}:                                  "ADMIN_ADDR",
		{SlowRequest: -time.Second}:                          "SLOW_REQUEST",
	} {
		config.Operations = operations
		if _, err := app.Start(t.Context(), config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v gives %v", operations, err)
		}
	}
	config.ListenAddr, config.Operations = ":0", app.Operations{APITokens: " , "}
	if config.Settings.Check() == nil {
		t.Error("an empty list of tokens opens the server to the network")
	}
	if config.APITokens = "one"; config.Settings.Check() != nil {
		t.Error("API_TOKENS alone does not do for the network")
	}
}

func TestMetricsAndProfilesMoveToTheAdminAddress(t *testing.T) {
	t.Parallel()
	config := apptest.Config(t, stacktest.Shared(t))
	config.AdminAddr = "127.0.0.1:0"
	instance, client := serve(t, config)
	admin := rig.NewClient(instance.AdminURL, "")
	defer admin.Close()
	if n, err := admin.Metric(t.Context(), "shelflife_http_requests_total"); err != nil || n < 1 {
		t.Errorf("the admin address counts %v requests, %v", n, err)
	}
	client.Get(t, "/products/1").Want(200)
	if report, err := admin.Do(t.Context(), "GET", "/debug/cache", ""); err != nil || !strings.Contains(report.Body, "FROM products WHERE id") {
		t.Errorf("the report lacks the statement that loads a product (%v):\n%s", err, report.Body)
	}
	for path, want := range map[string][2]int{
		"/metrics": {200, 404}, "/debug/cache": {200, 404}, "/debug/pprof/heap": {200, 404}, "/debug/pprof/cmdline": {404, 404}, "/products/1": {404, 200},
	} {
		for i, c := range []*rig.Client{admin, client.Client} {
			if answer, err := c.Do(t.Context(), "GET", path, ""); err != nil || answer.Status != want[i] {
				t.Errorf("%s%s got %d, %v, want %d", c.URL, path, answer.Status, err, want[i])
			}
		}
	}
}

func TestMissesAndWritesSayWhereTheirTimeWent(t *testing.T) {
	t.Parallel()
	config := apptest.Config(t, stacktest.Shared(t))
	config.SlowRequest = time.Nanosecond
	log := keepLog(&config)
	_, client := serve(t, config)
	duration := regexp.MustCompile(`;dur=\d+\.\d\d`)
	want := func(r apitest.Response, steps string) {
		t.Helper()
		got := r.Header.Get("Server-Timing")
		// On a busy machine the lease may run out, and then a read begins with a poll.
		if strings.TrimPrefix(duration.ReplaceAllString(got, ""), "poll, ") != steps {
			t.Errorf("Server-Timing is %q, want the steps %s", got, steps)
		}
	}

	const trace = "4bf92f3577b34da6a3ce929d0e0e4736"
	want(client.Do(t, "PATCH", "/products/2", `{"stock":1}`), "turn, write_lock, commit, poll, sync, total")
	want(client.Get(t, "/products/1", "Traceparent: 00-"+trace+"-00f067aa0ba902b7-01"), "lookup, mutex, read_lock, load, total")
	want(client.AwaitCacheStatus(t, "/products/1", "hit"), "")
	want(client.Get(t, "/products"), "total")

	line := regexp.MustCompile(`level=WARN msg="slow request" method=GET path=/products/1 .* trace_id=` + trace + ` timing="lookup;dur=.*load;dur=`)
	stacktest.Eventually(t, "the slow request's line", func() bool { return line.MatchString(log.String()) })
}
