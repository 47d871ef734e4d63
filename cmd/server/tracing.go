package main

import (
	"context"

	"example.com/shelflife/internal/app"
	"example.com/shelflife/internal/tracing"
)

// trace gives config a Tracer, if the environment asks for one. Call flush once the instance has stopped.
func trace(ctx context.Context, config *app.Config) (flush func(), err error) {
	if !tracing.Wanted() {
		return func() {}, nil
	}
	tracer, err := tracing.Start(ctx, version, config.Logger)
	if err != nil {
		return nil, err
	}
	config.Tracer = tracer
	return tracer.Close, nil
}
