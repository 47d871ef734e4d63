package app_test

import (
	"net"
	"net/url"
	"strings"
	"testing"
	"time"

	"example.com/shelflife/internal/app"
	"example.com/shelflife/internal/app/apptest"
	"example.com/shelflife/internal/stack/stacktest"
	"example.com/shelflife/internal/testkit"
)

// wantNoSecret looks for the given secrets, and for the passwords in config.
func wantNoSecret(t *testing.T, text string, config app.Config, secrets ...string) {
	t.Helper()
	for _, address := range []string{config.DatabaseURL, config.RedisURL} {
		u, err := url.Parse(address)
		stacktest.OK(t, err)
		password, _ := u.User.Password()
		secrets = append(secrets, password)
	}
	for _, secret := range secrets {
		if strings.Contains(text, secret) {
			t.Errorf("the secret %q shows in:\n%s", secret, text)
		}
	}
}

func TestStartSaysWhatToFix(t *testing.T) {
	t.Parallel()
	servers := stacktest.Shared(t)
	good := apptest.Config(t, servers)
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	stacktest.OK(t, err)
	defer taken.Close()
	malformed := "postgres://shop:secret%zz@" + servers.Primary.Addr()

	for _, c := range []struct {
		want  string
		spoil func(*app.Config)
	}{
		{"run `server migrate`", func(c *app.Config) { c.Migrate = false }}, // first, while the database is empty
		{"DATABASE_URL is not set", func(c *app.Config) { c.DatabaseURL = "" }},
		{"DATABASE_URL: primary: cannot parse", func(c *app.Config) { c.DatabaseURL = malformed }},
		{"password authentication failed", func(c *app.Config) { c.DatabaseURL = testkit.WithLogin(t, c.DatabaseURL, "postgres", "secret") }},
		{"DATABASE_REPLICA_URL: replica: cannot parse", func(c *app.Config) { c.DatabaseReplicaURL = malformed }},
		{"REDIS_URL is not set", func(c *app.Config) { c.RedisURL = "" }},
		{"check REDIS_URL", func(c *app.Config) { c.RedisURL += "?colour=red" }},
		{"password in REDIS_URL", func(c *app.Config) { c.RedisURL = testkit.WithLogin(t, c.RedisURL, "", "secret") }},
		{"password in REDIS_URL", func(c *app.Config) { c.RedisURL = "redis://" + servers.Redis.Nodes()[0].Addr() }},
		{"REDIS_TIMEOUT must be", func(c *app.Config) { c.RedisTimeout = 0 }},
		{"CACHE_PREFIX must not contain braces", func(c *app.Config) { c.CachePrefix = "{shop}" }},
		{"LISTEN_ADDR must be host:port", func(c *app.Config) { c.ListenAddr = "8080" }},
		{"choose another LISTEN_ADDR", func(c *app.Config) { c.ListenAddr = taken.Addr().String() }},
		{"API_TOKEN starts or ends", func(c *app.Config) { c.APIToken = "secret\n" }},
		{"CACHE_STRATEGY", func(c *app.Config) { c.CacheStrategy = "guraded" }},
		{"CACHE_TTL must be", func(c *app.Config) { c.CacheTTL = 0 }},
		{"NEAR_CACHE_TTL must be 1ms or more", func(c *app.Config) { c.NearCacheTTL = -1 }},
		{"NEAR_CACHE_BYTES must not be negative", func(c *app.Config) { c.NearCacheBytes = -1 }},
		{"1s or less", func(c *app.Config) { c.NearCacheTTL = time.Minute }},
		{"STALE_IF_ERROR must not be negative", func(c *app.Config) { c.StaleIfError = -1 }},
		{"MAX_WAITING must be", func(c *app.Config) { c.MaxWaiting = 0 }},
	} {
		config := good
		log := keepLog(&config)
		c.spoil(&config)
		instance, err := app.Start(t.Context(), config)
		if err == nil {
			t.Errorf("the instance started, want the error %q", c.want)
			stacktest.OK(t, instance.Close())
			continue
		}
		if !strings.Contains(err.Error(), c.want) {
			t.Errorf("got the error %q, want %q in it", err, c.want)
		}
		wantNoSecret(t, err.Error()+log.String(), good, "secret")
	}
}

func TestOpenAddressNeedsAToken(t *testing.T) {
	for _, addr := range []string{":8080", "0.0.0.0:8080", "[::]:8080"} {
		settings := app.Settings{ListenAddr: addr, CacheTTL: time.Minute, RebuildWait: time.Second, MaxWaiting: 1}
		if err := settings.Check(); err == nil || !strings.Contains(err.Error(), "set API_TOKEN") {
			t.Errorf("%s without a token gave %v", addr, err)
		}
		settings.APIToken = "token"
		stacktest.OK(t, settings.Check())
	}
}
