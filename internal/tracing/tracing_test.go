package tracing_test

import (
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"example.com/shelflife/internal/tracing"
)

const callersTrace = "4bf92f3577b34da6a3ce929d0e0e4736"

// export traces one request with this header, and returns what the collector was sent, in lower case.
func export(t *testing.T, header, value string) (contentType, body string) {
	t.Helper()
	sent := make(chan [2]string, 1)
	collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		data, _ := io.ReadAll(r.Body)
		sent <- [2]string{r.Header.Get("Content-Type"), strings.ToLower(string(data))}
	}))
	defer collector.Close()
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", collector.URL)
	t.Setenv("OTEL_EXPORTER_OTLP_PROTOCOL", "http/json")
	t.Setenv("OTEL_BSP_MAX_EXPORT_BATCH_SIZE", "1")

	tracer, err := tracing.Start(t.Context(), "test", slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	defer tracer.Close()
	request := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/products/1", nil)
	request.Header.Set(header, value)
	tracer.HTTP(http.NotFoundHandler()).ServeHTTP(httptest.NewRecorder(), request)
	got := <-sent
	return got[0], got[1]
}

func TestJSONAndATrailingCommaAreAccepted(t *testing.T) {
	t.Setenv("OTEL_RESOURCE_ATTRIBUTES", "team=shopfront,")
	contentType, body := export(t, "Accept", "*/*")
	if contentType != "application/json" || !strings.Contains(body, `"shopfront"`) || !strings.Contains(body, `"shelflife"`) {
		t.Errorf("the collector got %s: %s", contentType, body)
	}
}

func TestPropagatorsDecideWhichTraceIsContinued(t *testing.T) {
	headers := map[string]string{"Traceparent": "00-" + callersTrace + "-00f067aa0ba902b7-01", "B3": callersTrace + "-00f067aa0ba902b7-1"}
	for propagators, heeded := range map[string]string{"": "Traceparent", "b3": "B3", "none": ""} {
		t.Setenv("OTEL_PROPAGATORS", propagators)
		for header, value := range headers {
			if _, body := export(t, header, value); strings.Contains(body, callersTrace) != (header == heeded) {
				t.Errorf("with OTEL_PROPAGATORS=%s, a request with %s gave %s", propagators, header, body)
			}
		}
	}
}
