package app_test

import (
	"strings"
	"testing"

	"example.com/shelflife/internal/app"
)

func TestAMistakenSourceIsRefusedBeforeAnyServerIsAsked(t *testing.T) {
	t.Parallel()
	const brokers = "127.0.0.1:9092"
	for want, changes := range map[string]app.Changes{
		"choose slot, replica or kafka": {RelaySource: "debezium"},
		"needs DATABASE_REPLICA_URL":    {RelaySource: "replica"},
		"needs KAFKA_BROKERS":           {RelaySource: " Kafka\n"},
		"no scheme and no login":        {RelaySource: "kafka", KafkaBrokers: "SASL_SSL://me:secret@" + brokers},
		"KAFKA_SASL, which is plain":    {RelaySource: "kafka", KafkaBrokers: brokers, KafkaUser: "me", KafkaPassword: "secret"},
		"holds no certificate":          {RelaySource: "kafka", KafkaBrokers: brokers, KafkaCAFile: "source.go"},
		"KAFKA_CERT_FILE":               {RelaySource: "kafka", KafkaBrokers: brokers, KafkaKeyFile: "source.go"},
	} {
		_, err := app.Start(t.Context(), app.Config{Settings: app.Settings{CacheStrategy: "cdc", Changes: changes}})
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("the start gave %v, want: %s", err, want)
		}
	}
}
