package main

import (
	"context"
	"fmt"

	"example.com/shelflife/internal/app"
	"example.com/shelflife/internal/stack"
	"example.com/shelflife/migrations"
)

// startPipeline gives a development server that asks for Kafka, and names no broker, a private one with Debezium.
func startPipeline(ctx context.Context, servers *stack.Stack, config *app.Config) error {
	if !config.Relays() || config.Source() != app.FromKafka || config.KafkaBrokers != "" {
		return nil
	}
	fmt.Println("Starting a private Kafka, Kafka Connect and Debezium. The first time, Maven fetches them.")
	broker, err := servers.Kafka(ctx)
	if err != nil {
		return err
	}
	connect, err := broker.Connect(ctx)
	if err != nil {
		return err
	}
	config.Changes = app.Changes{
		RelaySource: app.FromKafka, KafkaBrokers: broker.Addr, KafkaTopicPrefix: stack.Database,
		KafkaSASL: "plain", KafkaUser: stack.KafkaUser, KafkaPassword: broker.Password,
	}
	if err := migrations.Up(ctx, config.DatabaseURL); err != nil { // The connector needs its table.
		return err
	}
	return connect.Follow(ctx, servers.Primary, stack.Database, config.KafkaTopicPrefix, nil)
}
