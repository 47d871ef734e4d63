package tracing

import (
	"context"

	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"
)

// withinRequests makes spans only under a sampled one. Else each poll of the log, each probe and
// each delivery of the relay would be a trace of its own. A sampler could do the same, but would
// take the place of OTEL_TRACES_SAMPLER.
type withinRequests struct{ trace.TracerProvider }

func (p withinRequests) Tracer(name string, opts ...trace.TracerOption) trace.Tracer {
	return childTracer{p.TracerProvider.Tracer(name, opts...)}
}

type childTracer struct{ trace.Tracer }

func (t childTracer) Start(ctx context.Context, name string, opts ...trace.SpanStartOption) (context.Context, trace.Span) {
	if !trace.SpanContextFromContext(ctx).IsSampled() {
		return noop.Tracer{}.Start(ctx, name)
	}
	return t.Tracer.Start(ctx, name, opts...)
}
