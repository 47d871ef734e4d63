package kafka

import (
	"flag"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/shelflife/relay"
)

// The tests on a real broker are in test/kafka.
func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // The command line can still choose another.
	os.Exit(m.Run())
}

func TestOpenRefusesMistakes(t *testing.T) {
	brokers, debezium := []string{"127.0.0.1:9092"}, Debezium{Prefix: "shop"}
	for cause, source := range map[string]Source{
		"name a broker":      {Brokers: []string{"", " "}, Format: debezium},
		"no scheme":          {Brokers: []string{"kafka://me:secret@127.0.0.1:9092"}, Format: debezium},
		"as host:port":       {Brokers: []string{"127.0.0.1:port"}, Format: debezium},
		"set Format":         {Brokers: brokers},
		"topic.prefix":       {Brokers: brokers, Format: Debezium{}},
		"canal.mq.topic":     {Brokers: brokers, Format: Canal{}},
		"cannot be a topic":  {Brokers: brokers, Format: Canal{}, Topics: []string{"shop/*"}},
		"longer than Repeat": {Brokers: brokers, Format: debezium, Repeat: time.Minute},
	} {
		if _, err := source.Open(relay.Plan{Tables: followed}); err == nil || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), "secret") {
			t.Errorf("Open gave %v, want the cause: %s", err, cause)
		}
	}
}

func TestDebeziumsTopicsFollowFromTheTables(t *testing.T) {
	tables := []relay.Table{{Name: "users"}, {Name: "users"}, {Name: "sales.order lines"}}
	set, err := Debezium{Prefix: "shop"}.topics(Source{}, tables)
	if want := []string{"shop.public.users", "shop.sales.order_lines"}; err != nil || !slices.Equal(set.required, want) {
		t.Errorf("the topics are %q (%v), want %q", set.required, err, want)
	}
}
