package stack_test

import (
	"context"
	"crypto/x509"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"example.com/shelflife/internal/stack"
	"example.com/shelflife/internal/stack/stacktest"
)

func TestRedisRestartsFromItsLastSave(t *testing.T) {
	ctx := t.Context()
	node := stacktest.New(t, stack.Options{NoReplica: true}).Redis.Nodes()[0]
	client := node.Client()
	stacktest.OK(t, client.Set(ctx, "price", "old", 0).Err())
	stacktest.OK(t, client.Save(ctx).Err())
	for _, end := range []func() error{node.Kill, node.Stop} {
		stacktest.OK(t, client.Set(ctx, "price", "new", 0).Err())
		stacktest.OK(t, end())
		stacktest.OK(t, node.Start(ctx))
		if price, err := client.Get(ctx, "price").Result(); price != "old" {
			t.Errorf("after a restart the price is %q (%v), want the saved one", price, err)
		}
	}

	stacktest.OK(t, node.Freeze())
	wantTimeout(t, "a ping", func(ctx context.Context) error { return client.Ping(ctx).Err() })
	stacktest.OK(t, node.Thaw())
	stacktest.OK(t, client.Do(ctx, "DEBUG", "SLEEP", 0).Err())

	stranger := redis.NewClient(&redis.Options{Addr: node.Addr()})
	defer stranger.Close()
	wantError(t, stranger.Ping(ctx).Err(), "NOAUTH")
}

func TestSentinelsFailOver(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	r := stacktest.New(t, stack.Options{NoReplica: true, Redis: stack.Sentinel, RedisTLS: true}).Redis
	opts, err := redis.ParseFailoverURL(strings.Replace(r.URL(), "rediss+sentinel:", "rediss:", 1))
	stacktest.OK(t, err)
	opts.TLSConfig.RootCAs = authority(t, r)
	client := redis.NewFailoverClient(opts)
	defer client.Close()
	master, replica := r.Nodes()[0], r.Nodes()[1]
	stacktest.OK(t, client.Set(ctx, "before", 1, 0).Err())
	stacktest.Eventually(t, "the key to reach the replica", func() bool { return replica.Client().Exists(ctx, "before").Val() == 1 })

	stacktest.OK(t, master.Kill())

	stacktest.Eventually(t, "a write to succeed again", func() bool { return client.Set(ctx, "after", 1, 0).Err() == nil })
	if n, err := replica.Client().Exists(ctx, "before", "after").Result(); n != 2 {
		t.Errorf("the new master has %d of the 2 keys (%v)", n, err)
	}
}

func TestClusterSpreadsKeys(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	r := stacktest.New(t, stack.Options{NoReplica: true, Redis: stack.Cluster, RedisTLS: true}).Redis
	opts, err := redis.ParseClusterURL(strings.Replace(r.URL(), "rediss+cluster:", "rediss:", 1))
	stacktest.OK(t, err)
	opts.TLSConfig.RootCAs = authority(t, r)
	client := redis.NewClusterClient(opts)
	defer client.Close()
	for i := range 30 {
		stacktest.OK(t, client.Set(ctx, fmt.Sprint("key", i), i, 0).Err())
	}
	for _, node := range r.Nodes() {
		if keys, err := node.Client().DBSize(ctx).Result(); keys == 0 || keys == 30 {
			t.Errorf("%s holds %d of the 30 keys (%v)", node.Addr(), keys, err)
		}
	}
}

func authority(t *testing.T, r *stack.Redis) *x509.CertPool {
	t.Helper()
	pem, err := os.ReadFile(r.CAFile())
	stacktest.OK(t, err)
	pool := x509.NewCertPool()
	pool.AppendCertsFromPEM(pem)
	return pool
}
