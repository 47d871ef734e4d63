package shelflife_test

import (
	"context"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"example.com/shelflife"
	"example.com/shelflife/internal/stack"
	"example.com/shelflife/internal/testkit"
)

func nothing[K comparable, V any](context.Context, []K) (map[K]V, error) { return nil, nil }

func TestDefinitionsThatCannotWorkAreRefused(t *testing.T) {
	s := newShop(t)
	hub := s.hub()
	shelflife.DefineTag[int](hub, "taken")
	type private struct{ Inner []struct{ secret int } }

	for cure, define := range map[string]func(){
		"the loader is nil":    func() { shelflife.Define[int, int](hub, "a", nil) },
		"that name already":    func() { shelflife.Define(hub, "taken", nothing[int, int]) },
		"only letters":         func() { shelflife.Define(hub, "a:b", nothing[int, int]) },
		"float64 cannot be a":  func() { shelflife.Define(hub, "b", nothing[float64, int]) },
		"the field P":          func() { shelflife.DefineTag[struct{ P *int }](hub, "c") },
		"lose the field secre": func() { shelflife.Define(hub, "d", nothing[int, private]) },
		"of one part":          func() { shelflife.DefineTag[struct{ A, B int }](hub, "") },
	} {
		func() {
			defer func() {
				if got := fmt.Sprint(recover()); !strings.Contains(got, cure) {
					t.Errorf("got %q, want %q", got, cure)
				}
			}()
			define()
		}()
	}
}

func TestClientsThatCouldServeStaleDataAreRefused(t *testing.T) {
	t.Parallel()
	w := testkit.Private(t, stack.Options{NoReplica: true})
	node := w.Redis.Nodes()[0]
	// The replica of a master that is not there: a port that this test holds.
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	w.OK(err)
	defer silent.Close()
	host, port, _ := net.SplitHostPort(silent.Addr().String())
	w.OK(node.Client().Do(t.Context(), "REPLICAOF", host, port).Err())

	addrs := []string{node.Addr()}
	for cure, client := range map[string]redis.UniversalClient{
		"is nil":           nil,
		"master's address": redis.NewClient(&redis.Options{Addr: node.Addr(), Password: node.Client().Options().Password}),
		"without ReadOnly": redis.NewClusterClient(&redis.ClusterOptions{Addrs: addrs, RouteRandomly: true}),
		"a Ring moves":     redis.NewRing(&redis.RingOptions{}),
	} {
		if _, err := shelflife.New(client, shelflife.Options{Prefix: "p", RedisTimeout: time.Minute}); err == nil || !strings.Contains(err.Error(), cure) {
			t.Errorf("got %v, want %q", err, cure)
		}
		if client != nil {
			w.OK(client.Close())
		}
	}
}

func TestTheCallersClientIsLeftAsItWas(t *testing.T) {
	t.Parallel()
	w := testkit.Private(t, stack.Options{NoReplica: true})
	options, err := redis.ParseURL(w.Redis.URL())
	w.OK(err)
	client := redis.NewClient(options)
	defer client.Close()
	timeout := client.Options().ReadTimeout

	hub, err := shelflife.New(client, shelflife.Options{Prefix: "p", RedisTimeout: time.Minute}) // and no logger
	w.OK(err)
	item, err := shelflife.Define(hub, "n", nothing[int, int]).Read(t.Context(), 1)
	if err != nil || !item.Stored {
		t.Fatalf("got %+v, %v", item, err)
	}
	hub.Close()

	w.OK(client.Ping(t.Context()).Err())
	pipeliner, err := client.AsyncAutoPipelineWithOptions(&redis.AutoPipelineOptions{MaxBatchSize: 777})
	w.OK(err)
	if o := client.Options(); o.ReadTimeout != timeout || o.ContextTimeoutEnabled || pipeliner.Config().MaxBatchSize != 777 {
		t.Error("the hub has set the client's timeouts, or its one auto-pipeliner")
	}
}
