//go:build slow

package ops_test

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"example.com/shelflife/internal/app/apptest"
	"example.com/shelflife/internal/stack/stacktest"
	"example.com/shelflife/internal/testkit"
)

// A span is as tools/otlp prints it.
type span struct {
	Trace, ID, Parent, Name, Scope string
	Resource, Attributes           map[string]jsontext.Value
}

func spansIn(t *testing.T, output string) (spans []span) {
	t.Helper()
	for line := range strings.Lines(output) {
		if strings.HasPrefix(line, "{") && strings.HasSuffix(line, "\n") {
			var s span
			stacktest.OK(t, json.Unmarshal([]byte(line), &s))
			spans = append(spans, s)
		}
	}
	return spans
}

// lineage names a span and its ancestors, as in "GET /products/{id} > cache load > postgres".
func lineage(spans []span, s span) string {
	name := s.Name
	if strings.Contains(s.Scope, "redisotel") {
		name = "redis"
	} else if strings.Contains(s.Scope, "otelpgx") {
		name = "postgres"
	}
	if i := slices.IndexFunc(spans, func(other span) bool { return other.ID == s.Parent }); i >= 0 {
		return lineage(spans, spans[i]) + " > " + name
	}
	return name
}

func TestTracesReachACollector(t *testing.T) {
	const callersSpan = "00f067aa0ba902b7"
	miss, write, unsampled := strings.Repeat("a1", 16), strings.Repeat("b2", 16), strings.Repeat("c3", 16)
	receiver := testkit.Build(t, root+"/tools/otlp", "example.com/shelflife/tools/otlp")

	for _, protocol := range []string{"http/protobuf", "http/json", "grpc"} {
		t.Run(protocol, func(t *testing.T) {
			addrs := map[string]string{"http/protobuf": freeAddr(t), "grpc": freeAddr(t)}
			addrs["http/json"] = addrs["http/protobuf"]
			collector := testkit.Spawn(t, receiver, nil, addrs["http/protobuf"], addrs["grpc"]).Serving()
			process, api := serve(testkit.New(t), "OTEL_EXPORTER_OTLP_ENDPOINT=http://"+addrs[protocol], "OTEL_EXPORTER_OTLP_PROTOCOL="+protocol,
				"OTEL_SERVICE_NAME=shop", "OTEL_RESOURCE_ATTRIBUTES=team=storefront,", "OTEL_BSP_SCHEDULE_DELAY=600000", "SLOW_REQUEST=1ns")
			process.AwaitReadiness(`"status":"ready"`)

			api.Do(t, "POST", "/products", mug).Want(201)
			api.Get(t, "/products/1", "Traceparent: 00-"+miss+"-"+callersSpan+"-01").Want(200)
			api.Get(t, "/products/1", "Traceparent: 00-"+unsampled+"-"+callersSpan+"-00").Want(200)
			api.Do(t, "PATCH", "/products/1", `{"stock":1}`, "Traceparent: 00-"+write+"-"+callersSpan+"-01").Want(200)
			process.Stop() // With that delay, only the exit sends the spans.
			collector.Kill()

			spans := spansIn(t, collector.Log.String())
			found, roots := map[string][]string{}, []string{}
			for _, s := range spans {
				found[s.Trace] = append(found[s.Trace], lineage(spans, s))
				if s.Parent == "" || s.Parent == callersSpan {
					roots = append(roots, s.Name+" "+string(s.Attributes["http.route"])+" "+s.Parent)
					if !strings.Contains(process.Log.String(), `"trace_id":"`+s.Trace+`"`) {
						t.Errorf("the log lacks the trace of %s", s.Name)
					}
				}
				if name := string(s.Resource["service.name"]); name != `"shop"` {
					t.Errorf("the service is named %s", name)
				}
			}
			// Probes, polls and what the caller did not sample make no trace.
			slices.Sort(roots)
			if want := []string{`GET /products/{id} "/products/{id}" ` + callersSpan, `PATCH /products/{id} "/products/{id}" ` + callersSpan,
				`POST /products "/products" `}; !slices.Equal(roots, want) || len(found) != len(want) {
				t.Errorf("%d traces begin with %q, want %q", len(found), roots, want)
			}
			for trace, steps := range map[string][]string{
				miss:  {"lookup > redis", "mutex > redis", "read_lock > redis", "load > postgres"},
				write: {"write_lock > redis", "commit > postgres", "sync"},
			} {
				for _, step := range steps {
					if !slices.ContainsFunc(found[trace], func(names string) bool { return strings.HasSuffix(names, " /products/{id} > cache "+step) }) {
						t.Errorf("no span is %q among %q", step, found[trace])
					}
				}
			}
			if strings.Contains(collector.Log.String(), "Stoneware") {
				t.Error("a span holds a product's data")
			}
		})
	}
}

func TestACollectorThatFailsCostsOnlyTheTraces(t *testing.T) {
	w := testkit.New(t)
	broken := httptest.NewServer(http.NotFoundHandler())
	defer broken.Close()
	process, api := serve(w, "OTEL_EXPORTER_OTLP_ENDPOINT="+broken.URL)
	api.Do(t, "POST", "/products", mug).Want(201)
	process.Stop()
	process.WantExit(0, "tracing is failing")

	apptest.Run(w, []string{"OTEL_EXPORTER_OTLP_ENDPOINT=collector:4318"}, "serve").WantExit(1, "OTEL_EXPORTER_OTLP_ENDPOINT must be a URL")
}
