package redisconn_test

import (
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"example.com/shelflife/internal/redisconn"
	"example.com/shelflife/internal/stack"
	"example.com/shelflife/internal/stack/stacktest"
)

var topologies = map[string]stack.Topology{"sentinel": stack.Sentinel, "cluster": stack.Cluster}

func startRedis(t *testing.T, opts stack.Options) *stack.Redis {
	t.Helper()
	t.Parallel()
	opts.NoPostgres = true
	return stacktest.New(t, opts).Redis
}

func open(t *testing.T, servers *stack.Redis, url string, timeout time.Duration) redis.UniversalClient {
	t.Helper()
	client, err := redisconn.Open(redisconn.Options{URL: url, CAFile: servers.CAFile(), Timeout: timeout})
	stacktest.OK(t, err)
	t.Cleanup(func() { _ = client.Close() })
	return client
}

func TestServersThatAnnounceIPAddressesNeedOnlyTheURLsName(t *testing.T) {
	t.Parallel()
	for name, topology := range topologies {
		t.Run(name, func(t *testing.T) {
			servers := startRedis(t, stack.Options{Redis: topology, RedisTLS: true, RedisByName: true})
			stacktest.OK(t, open(t, servers, servers.URL(), time.Minute).Set(t.Context(), "name", "any", 0).Err())

			byIP := open(t, servers, strings.ReplaceAll(servers.URL(), "localhost", "127.0.0.1"), time.Minute)
			if err := byIP.Get(t.Context(), "name").Err(); err == nil || !strings.Contains(err.Error(), "failed to verify certificate") {
				t.Errorf("with no name that the certificate has: got %v", err)
			}
		})
	}
}

func TestASilentHostInTheURLIsPassedOver(t *testing.T) {
	t.Parallel()
	for name, topology := range topologies {
		t.Run(name, func(t *testing.T) {
			servers := startRedis(t, stack.Options{Redis: topology})
			client := open(t, servers, servers.URL()+"&addr="+silentServer(t)+"&addr="+silentServer(t), 0)
			stacktest.Eventually(t, "a write", func() bool { return client.Set(t.Context(), "name", "any", 0).Err() == nil })
		})
	}
}
