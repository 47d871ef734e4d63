package app

import (
	"context"
	"net/http"

	"github.com/jackc/pgx/v5"
	"github.com/redis/go-redis/v9"

	"example.com/shelflife"
	"example.com/shelflife/internal/httpapi"
)

// A Tracer instruments each layer of an instance. Package tracing has one for OpenTelemetry.
type Tracer interface {
	HTTP(next http.Handler) http.Handler
	Step(ctx context.Context, step shelflife.Step) (_ context.Context, end func())
	Redis(client redis.UniversalClient) error
	Postgres() pgx.QueryTracer
}

// traceStep is the cache's Options.Trace: it times a step for Server-Timing, and gives it a span if there is a Tracer.
func (s Servers) traceStep() func(context.Context, shelflife.Step) (context.Context, func()) {
	tracer := s.Tracer
	return func(ctx context.Context, step shelflife.Step) (context.Context, func()) {
		stop := func() {}
		if step != shelflife.StepStore { // No response waits for a store.
			stop = httpapi.TimeStep(ctx, string(step))
		}
		if tracer == nil {
			return ctx, stop
		}
		ctx, end := tracer.Step(ctx, step)
		return ctx, func() { end(); stop() }
	}
}

// traceClients instruments the client, and returns the tracer for the pools. Without a Tracer both stay as they are.
func (s Servers) traceClients(client redis.UniversalClient) (pgx.QueryTracer, error) {
	if s.Tracer == nil {
		return nil, nil
	}
	return s.Tracer.Postgres(), s.Tracer.Redis(client)
}
