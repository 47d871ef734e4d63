// Package tracing sends the service's OpenTelemetry traces. Only the server's main package imports
// it, and without an endpoint none of it is installed.
package tracing

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/exaring/otelpgx"
	"github.com/jackc/pgx/v5"
	"github.com/redis/go-redis/extra/redisotel/v9"
	"github.com/redis/go-redis/v9"
	"go.opentelemetry.io/contrib/instrumentation/net/http/otelhttp"
	"go.opentelemetry.io/contrib/propagators/autoprop"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	"golang.org/x/time/rate"

	"example.com/shelflife"
)

// flushTimeout keeps a collector that is down from holding up the exit.
const flushTimeout = 3 * time.Second

// A Tracer makes one trace of each request.
type Tracer struct {
	provider *sdktrace.TracerProvider
	steps    trace.Tracer
}

// Wanted reports whether the standard variables ask for traces.
func Wanted() bool {
	return setting("ENDPOINT") != "" && !strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true") && os.Getenv("OTEL_TRACES_EXPORTER") != "none"
}

func setting(name string) string {
	return strings.TrimSpace(cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_TRACES_"+name), os.Getenv("OTEL_EXPORTER_OTLP_"+name)))
}

// Start configures a Tracer by the OTEL_ variables. The collector may be down.
func Start(ctx context.Context, version string, log *slog.Logger) (*Tracer, error) {
	sometimes := rate.Sometimes{Interval: time.Minute}
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) {
		sometimes.Do(func() { log.Warn("tracing is failing", "cause", err) })
	}))
	service, err := resource.New(ctx,
		resource.WithAttributes(attribute.String("service.name", "shelflife"), attribute.String("service.version", version)),
		resource.WithHost(), resource.WithTelemetrySDK(), resource.WithFromEnv())
	if err != nil { // The resource has every attribute that could be read.
		log.Warn("traces lack some attributes: check OTEL_RESOURCE_ATTRIBUTES", "cause", err)
	}
	exporter, err := newExporter(ctx)
	if err != nil {
		return nil, err
	}
	provider := sdktrace.NewTracerProvider(sdktrace.WithBatcher(exporter), sdktrace.WithResource(service))
	return &Tracer{provider: provider, steps: withinRequests{provider}.Tracer("example.com/shelflife")}, nil
}

func newExporter(ctx context.Context) (sdktrace.SpanExporter, error) {
	// The exporters would fall back on localhost without a word.
	if u, err := url.Parse(setting("ENDPOINT")); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, errEndpoint
	}
	// The contrib package autoexport would make this choice, but it refuses http/json.
	if strings.EqualFold(setting("PROTOCOL"), "grpc") {
		return otlptracegrpc.New(ctx)
	}
	return otlptracehttp.New(ctx)
}

var errEndpoint = errors.New("OTEL_EXPORTER_OTLP_ENDPOINT must be a URL, such as http://collector:4318")

// Close sends the spans that are waiting.
func (t *Tracer) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), flushTimeout)
	defer cancel()
	if err := t.provider.Shutdown(ctx); err != nil {
		otel.Handle(err)
	}
}

// HTTP is the middleware that begins a request's trace, or continues the caller's in the formats
// of OTEL_PROPAGATORS. It leaves the span in the request's traceparent, where the log finds it.
func (t *Tracer) HTTP(next http.Handler) http.Handler {
	var w3c propagation.TraceContext
	named := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w3c.Inject(r.Context(), propagation.HeaderCarrier(r.Header))
		next.ServeHTTP(w, r)
		if r.Pattern != "" { // The router has found the route by now.
			trace.SpanFromContext(r.Context()).SetAttributes(attribute.String("http.route", r.Pattern))
		}
	})
	return otelhttp.NewHandler(named, "", otelhttp.WithTracerProvider(t.provider), otelhttp.WithPropagators(autoprop.NewTextMapPropagator()),
		otelhttp.WithFilter(func(r *http.Request) bool {
			return r.URL.Path != "/healthz" && r.URL.Path != "/readyz" && r.URL.Path != "/metrics"
		}))
}

// Step is for shelflife.Options.Trace.
func (t *Tracer) Step(ctx context.Context, step shelflife.Step) (_ context.Context, end func()) {
	ctx, span := t.steps.Start(ctx, "cache "+string(step))
	if name, hits := shelflife.CacheOf(ctx); name != "" {
		span.SetAttributes(attribute.String("cache.name", name), attribute.Int("cache.hits", hits))
	}
	return ctx, func() { span.End() }
}

// Redis traces a client that is not in use yet. Spans name the commands, but not their keys or values.
func (t *Tracer) Redis(client redis.UniversalClient) error {
	return redisotel.InstrumentTracing(client, redisotel.WithTracerProvider(withinRequests{t.provider}),
		redisotel.WithDBStatement(false), redisotel.WithCallerEnabled(false))
}

// Postgres returns the tracer for a pool. Spans hold the statements, but not their arguments.
func (t *Tracer) Postgres() pgx.QueryTracer {
	return otelpgx.NewTracer(otelpgx.WithTracerProvider(withinRequests{t.provider}))
}
