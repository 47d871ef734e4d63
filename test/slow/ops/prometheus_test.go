//go:build slow

package ops_test

import (
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"example.com/shelflife/internal/stack/stacktest"
	"example.com/shelflife/internal/testkit"
)

func TestEachAlertFiresWhenItShould(t *testing.T) {
	testkit.Run(t, root+"/deploy", nil, "promtool", "test", "rules", "alerts_test.yml")
	cases, manual := readFile(t, root+"/deploy/alerts_test.yml"), readFile(t, root+"/docs/operations.md")
	for _, rule := range regexp.MustCompile(`- alert: (\w+)`).FindAllStringSubmatch(readFile(t, root+"/deploy/alerts.yml"), -1) {
		if !strings.Contains(cases, "- alertname: "+rule[1]+"\n") || !strings.Contains(manual, "`"+rule[1]+"`") {
			t.Errorf("%s lacks a case in which it fires, or a line in docs/operations.md", rule[1])
		}
	}
}

func TestTheDashboardAndTheAlertsAskForWhatTheServerHas(t *testing.T) {
	w := testkit.New(t)
	admin, addr := freeAddr(t), freeAddr(t)
	process, api := serve(w, "ADMIN_ADDR="+admin)
	relaying, _ := serve(testkit.New(t), "CACHE_STRATEGY=cdc-versioned")
	config := writeFile(t, fmt.Sprintf(`scrape_configs: [{job_name: shelflife, scrape_interval: 1s, static_configs: [{targets: [%q]}]},
  {job_name: shelflife-cdc, scrape_interval: 1s, static_configs: [{targets: [%q]}]}]`, admin, strings.TrimPrefix(relaying.Client.URL, "http://")))
	prometheus := launch(t, addr, "/-/ready", "prometheus", "--config.file", config, "--storage.tsdb.path", t.TempDir(), "--web.listen-address", addr)
	process.AwaitReadiness(`"status":"ready"`)
	api.Do(t, "POST", "/products", mug).Want(201)

	queries := append(dashboardQueries(t), regexp.MustCompile(`shelflife_\w+`).FindAllString(readFile(t, root+"/deploy/alerts.yml"), -1)...)
	variables := strings.NewReplacer("$job", "shelflife", "$instance", ".*", "$__rate_interval", "1m", "$__range", "1h")
	for _, query := range queries {
		stacktest.Eventually(t, "a number from "+query, func() bool {
			api.Do(t, "PATCH", "/products/1", `{"stock":1}`).Want(200) // A rate needs traffic.
			api.AwaitCacheStatus(t, "/products/1", "hit")
			answer, err := prometheus.Do(t.Context(), "GET", "/api/v1/query?query="+url.QueryEscape(variables.Replace(query)), "")
			if err != nil || answer.Status != 200 {
				t.Fatalf("%s: %v %s", query, err, answer.Body)
			}
			return aNumber.MatchString(answer.Body)
		})
	}
}

// aNumber is a sample in Prometheus's answer that is not NaN.
var aNumber = regexp.MustCompile(`"value":\[[\d.]+,"\d`)

// dashboardQueries also checks that each query keeps the labels that its legend or its variable shows.
func dashboardQueries(t *testing.T) (queries []string) {
	var dashboard struct {
		Templating struct{ List []struct{ Query string } }
		Panels     []struct {
			Title   string
			Targets []struct{ Expr, LegendFormat string }
		}
	}
	stacktest.OK(t, json.Unmarshal([]byte(readFile(t, root+"/deploy/dashboard.json")), &dashboard, json.MatchCaseInsensitiveNames(true)))
	having := func(query, label string) string {
		return fmt.Sprintf(`(%s) unless on (%s) vector(1)`, query, label)
	}
	for _, variable := range dashboard.Templating.List {
		if match := regexp.MustCompile(`^label_values\((.*), (\w+)\)$`).FindStringSubmatch(variable.Query); match != nil {
			queries = append(queries, having(match[1], match[2]))
		}
	}
	for _, panel := range dashboard.Panels {
		if len(panel.Targets) == 0 {
			t.Errorf("the panel %q has no query", panel.Title)
		}
		for _, target := range panel.Targets {
			queries = append(queries, target.Expr)
			for _, label := range regexp.MustCompile(`{{(\w+)}}`).FindAllStringSubmatch(target.LegendFormat, -1) {
				queries = append(queries, having(target.Expr, label[1]))
			}
		}
	}
	if !slices.ContainsFunc(queries, func(query string) bool { return strings.Contains(query, "shelflife_cache_reads_total") }) {
		t.Fatal("the dashboard's queries were not found")
	}
	return queries
}
