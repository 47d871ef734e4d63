// Command otlp runs the OpenTelemetry Collector's own receiver, and prints each span that it accepts
// as a line of JSON. The tests of tracing send to it. It ends when its standard input does.
//
//	otlp HTTP_ADDR GRPC_ADDR
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"os"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/receiver"
	"go.opentelemetry.io/collector/receiver/otlpreceiver"
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: otlp HTTP_ADDR GRPC_ADDR")
	}
	if err := run(context.Background(), os.Args[1], os.Args[2]); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, httpAddr, grpcAddr string) error {
	factory := otlpreceiver.NewFactory()
	config := factory.CreateDefaultConfig()
	err := confmap.NewFromStringMap(map[string]any{"protocols::http::endpoint": httpAddr, "protocols::grpc::endpoint": grpcAddr}).Unmarshal(config)
	if err != nil {
		return err
	}
	printer, err := consumer.NewTraces(printSpans)
	if err != nil {
		return err
	}
	settings := receiver.Settings{ID: component.NewID(factory.Type()), TelemetrySettings: componenttest.NewNopTelemetrySettings()}
	traces, err := factory.CreateTraces(ctx, settings, config, printer)
	if err != nil {
		return err
	}
	if err := traces.Start(ctx, componenttest.NewNopHost()); err != nil {
		return err
	}
	fmt.Printf("listening on http://%s\n", httpAddr)
	_, err = io.Copy(io.Discard, os.Stdin)
	return err
}

type line struct {
	Trace, ID, Parent, Name, Scope string
	Resource, Attributes           map[string]any
}

func printSpans(_ context.Context, traces ptrace.Traces) error {
	for _, resource := range traces.ResourceSpans().All() {
		for _, scope := range resource.ScopeSpans().All() {
			for _, span := range scope.Spans().All() {
				err := json.NewEncoder(os.Stdout).Encode(line{
					span.TraceID().String(), span.SpanID().String(), span.ParentSpanID().String(), span.Name(), scope.Scope().Name(),
					resource.Resource().Attributes().AsRaw(), span.Attributes().AsRaw(),
				})
				if err != nil {
					return err
				}
			}
		}
	}
	return nil
}
