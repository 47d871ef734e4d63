package redisconn_test

import (
	"context"
	"errors"
	"net"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"example.com/shelflife/internal/redisconn"
	"example.com/shelflife/internal/stack"
	"example.com/shelflife/internal/stack/stacktest"
	"example.com/shelflife/internal/testkit"
	"example.com/shelflife/internal/testkit/rig"
)

func startRedis(t *testing.T, opts stack.Options) *stack.Redis {
	t.Helper()
	t.Parallel()
	opts.NoPostgres = true
	return stacktest.New(t, opts).Redis
}

// open gives the client longer than any test waits, so one that waited for a silent server would fail.
func open(t *testing.T, servers *stack.Redis, url string) redis.UniversalClient {
	t.Helper()
	client, err := redisconn.Open(redisconn.Options{URL: url, CAFile: servers.CAFile(), Timeout: time.Hour})
	stacktest.OK(t, err)
	t.Cleanup(func() { _ = client.Close() })
	return client
}

func patient(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	return ctx
}

// through returns the URL with addr as its only host.
func through(t *testing.T, servers *stack.Redis, addr string) string {
	t.Helper()
	u, err := url.Parse(servers.URL())
	stacktest.OK(t, err)
	query := u.Query()
	query.Del("addr")
	u.Host, u.RawQuery = addr, query.Encode()
	return u.String()
}

// addressOf returns an address that can be pointed elsewhere, while its open connections stay.
func addressOf(t *testing.T, addr string) *rig.Proxy {
	t.Helper()
	proxy, _ := testkit.Proxy(t, "redis://"+addr)
	return proxy
}

func name(t *testing.T, node *stack.RedisNode, name string) {
	t.Helper()
	stacktest.OK(t, node.Client().Set(t.Context(), "name", name, 0).Err())
}

func awaitName(t *testing.T, client redis.UniversalClient, want string) {
	t.Helper()
	ctx := patient(t)
	stacktest.Eventually(t, "the client to reach the "+want+" server", func() bool { return client.Get(ctx, "name").Val() == want })
}

func TestNoClientUsesTheOldServerOnceOneHasUsedTheNew(t *testing.T) {
	servers := startRedis(t, stack.Options{})
	old := servers.Nodes()[0]
	next, err := servers.AddServer(t.Context())
	stacktest.OK(t, err)
	name(t, old, "old")
	name(t, next, "new")

	address := addressOf(t, old.Addr())
	quick := open(t, servers, through(t, servers, address.Addr()))
	awaitName(t, quick, "old")
	// The other's checks will never be answered, so only its lease can stop it.
	deadEnd := addressOf(t, old.Addr())
	slow := open(t, servers, through(t, servers, deadEnd.Addr()))
	awaitName(t, slow, "old")

	deadEnd.PointAt(silentServer(t))
	address.PointAt(next.Addr())
	awaitName(t, quick, "new")
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	if got, err := slow.Get(ctx, "name").Result(); err == nil {
		t.Errorf("the other client still reads from the %s server", got)
	}
}

func TestAReplicaIsNeverUsed(t *testing.T) {
	servers := startRedis(t, stack.Options{})
	node, ctx := servers.Nodes()[0], patient(t)
	name(t, node, "only")
	client := open(t, servers, servers.URL())
	awaitName(t, client, "only")

	host, port, err := net.SplitHostPort(silentServer(t))
	stacktest.OK(t, err)
	stacktest.OK(t, node.Client().Do(ctx, "REPLICAOF", host, port).Err())
	stacktest.Eventually(t, "the open connection to be dropped", func() bool {
		return errors.Is(client.Get(ctx, "name").Err(), redisconn.ErrReplica)
	})
	if err := open(t, servers, servers.URL()).Get(ctx, "name").Err(); !errors.Is(err, redisconn.ErrReplica) {
		t.Errorf("a new client got %v", err)
	}

	stacktest.OK(t, node.Client().Do(ctx, "REPLICAOF", "NO", "ONE").Err())
	awaitName(t, client, "only")
}

func TestCheckWritable(t *testing.T) {
	servers := startRedis(t, stack.Options{})
	node, client := servers.Nodes()[0].Client(), open(t, servers, servers.URL())
	stacktest.OK(t, node.ConfigSet(t.Context(), "maxmemory", "1").Err())
	stacktest.OK(t, redisconn.CheckWritable(t.Context(), client)) // A full Redis takes invalidations.
	stacktest.OK(t, node.ConfigSet(t.Context(), "min-replicas-to-write", "1").Err())
	if err := redisconn.CheckWritable(t.Context(), client); !redisconn.IsReadOnly(err) {
		t.Errorf("without its replica: got %v", err)
	}
}

func TestAnIdleTLSConnectionThatRedisClosedIsNotUsed(t *testing.T) {
	t.Parallel()
	for _, protocol := range []string{"2", "3"} {
		t.Run("RESP"+protocol, func(t *testing.T) {
			servers := startRedis(t, stack.Options{RedisTLS: true})
			client := open(t, servers, servers.URL()+"?min_idle_conns=2&protocol="+protocol)
			for range 3 {
				stacktest.OK(t, client.Incr(patient(t), "count").Err())
				_, err := client.Pipelined(patient(t), func(pipe redis.Pipeliner) error { return pipe.Incr(t.Context(), "count").Err() })
				stacktest.OK(t, err)
				stacktest.OK(t, servers.Nodes()[0].Client().ClientKillByFilter(t.Context(), "TYPE", "normal").Err())
			}
		})
	}
}

func TestServersThatAnnounceIPAddressesNeedOnlyTheURLsName(t *testing.T) {
	t.Parallel()
	for name, topology := range map[string]stack.Topology{"sentinel": stack.Sentinel, "cluster": stack.Cluster} {
		t.Run(name, func(t *testing.T) {
			servers := startRedis(t, stack.Options{Redis: topology, RedisTLS: true, RedisByName: true})
			stacktest.OK(t, open(t, servers, servers.URL()).Set(patient(t), "name", "any", 0).Err())

			byIP := open(t, servers, strings.ReplaceAll(servers.URL(), "localhost", "127.0.0.1"))
			if err := byIP.Get(patient(t), "name").Err(); err == nil || !strings.Contains(err.Error(), "failed to verify certificate") {
				t.Errorf("with no name that the certificate has: got %v", err)
			}
		})
	}
}

func TestSilentPeersDoNotUseUpTheTime(t *testing.T) {
	t.Parallel()
	for name, topology := range map[string]stack.Topology{"sentinel": stack.Sentinel, "cluster": stack.Cluster} {
		t.Run(name, func(t *testing.T) {
			servers := startRedis(t, stack.Options{Redis: topology})
			url := servers.URL()
			for range 12 { // so that one of them comes first
				url += "&addr=" + silentServer(t)
			}
			for range 3 {
				stacktest.OK(t, open(t, servers, url).Set(patient(t), "name", "any", 0).Err())
			}
		})
	}
}

func TestAFailoverIsFollowedWhenTheOnlySentinelInTheURLIsFrozen(t *testing.T) {
	servers := startRedis(t, stack.Options{Redis: stack.Sentinel})
	old, next, sentinels := servers.Nodes()[0], servers.Nodes()[1], servers.Sentinels()
	client, ctx := open(t, servers, through(t, servers, sentinels[0].Addr())), patient(t)
	stacktest.OK(t, client.Set(ctx, "name", "old", 0).Err())

	stacktest.OK(t, sentinels[0].Freeze())
	stacktest.Eventually(t, "the failover to start", func() bool {
		return sentinels[1].Client().Do(ctx, "SENTINEL", "FAILOVER", stack.MasterName).Err() == nil
	})
	stacktest.Eventually(t, "the promotion", func() bool { return next.Client().Set(ctx, "name", "new", 0).Err() == nil })
	awaitName(t, client, "new")
	stacktest.OK(t, old.Client().Ping(ctx).Err()) // It never went away.
}

func TestAClusterIsLeftForTheOneThatItsNameMovedTo(t *testing.T) {
	old := startRedis(t, stack.Options{Redis: stack.Cluster})
	next := stacktest.New(t, stack.Options{Redis: stack.Cluster, NoPostgres: true}).Redis
	u, err := url.Parse(old.URL())
	stacktest.OK(t, err)
	password, _ := u.User.Password()
	stacktest.OK(t, open(t, next, next.URL()).Set(t.Context(), "name", "new", 0).Err())
	for _, node := range next.Nodes() {
		stacktest.OK(t, node.Client().Do(t.Context(), "ACL", "SETUSER", "default", ">"+password).Err())
	}

	address := addressOf(t, old.Nodes()[0].Addr())
	client := open(t, old, through(t, old, address.Addr()))
	stacktest.OK(t, client.Set(t.Context(), "name", "old", 0).Err())
	address.PointAt(next.Nodes()[0].Addr())
	awaitName(t, client, "new")
}

func TestAClusterForgetsAMasterThatWasReplaced(t *testing.T) {
	servers := startRedis(t, stack.Options{Redis: stack.Cluster})
	old, ctx := servers.Nodes()[0], patient(t)
	next, err := servers.AddReplica(ctx, old)
	stacktest.OK(t, err)
	client := open(t, servers, servers.URL()).(*redis.ClusterClient)
	stacktest.OK(t, client.Set(ctx, "name", "any", 0).Err())

	stacktest.OK(t, old.Kill())
	stacktest.OK(t, next.Client().Do(ctx, "CLUSTER", "FAILOVER", "TAKEOVER").Err())
	stacktest.Eventually(t, "three masters that all answer", func() bool {
		var masters atomic.Int32
		return client.ForEachMaster(ctx, func(ctx context.Context, master *redis.Client) error {
			masters.Add(1)
			return master.Ping(ctx).Err()
		}) == nil && masters.Load() == 3
	})
}
