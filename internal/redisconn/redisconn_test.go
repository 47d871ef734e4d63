package redisconn_test

import (
	"encoding/pem"
	"net"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"example.com/shelflife/internal/redisconn"
	"example.com/shelflife/internal/stack"
	"example.com/shelflife/internal/stack/stacktest"
)

// silentServer returns the address of a listener that never answers.
func silentServer(t *testing.T) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	return listener.Addr().String()
}

func TestErrorsNameTheCauseAndNotThePassword(t *testing.T) {
	host, notPEM := silentServer(t), filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(notPEM, []byte("text"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ url, caFile, want string }{
		{url: "HOST", want: "write redis://"},
		{url: "redis://:secret%zz@HOST", want: "percent-encoded"},
		{url: "redis://:a/secret@HOST", want: "percent-encoded"},
		{url: "redis://:1/secret@HOST", want: "percent-encoded"},
		{url: "redis://:1?secret@HOST", want: "percent-encoded"},
		{url: "redis://:1#secret@HOST", want: "percent-encoded"},
		{url: "redis+sentinel://HOST?master_name=m&password=secret%", want: "percent-encoded"},
		{url: "http://:secret@HOST", want: "scheme"},
		{url: "redis+ring://:secret@HOST", want: "use +sentinel, +cluster or neither"},
		{url: "redis://:secret@HOST/cache", want: "database number"},
		{url: "redis://:secret@HOST?pool=3", want: "unexpected option: pool"},
		{url: "redis+sentinel://:secret@HOST", want: "master_name"},
		{url: "redis+sentinel://:secret@HOST?master_name=m&replica_only=true", want: "needs the master"},
		{url: "redis://:secret@HOST", caFile: notPEM, want: "use rediss://"},
		{url: "rediss://:secret@HOST", caFile: notPEM, want: "no PEM certificate"},
		{url: "rediss+cluster://:secret@HOST", caFile: notPEM + ".gone", want: "read the CA file"},
	} {
		_, err := redisconn.Open(redisconn.Options{URL: strings.Replace(c.url, "HOST", host, 1), CAFile: c.caFile})
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: got %v, want an error with %q and without the password", c.url, err, c.want)
		}
	}
}

func TestURLOverridesTheShortTimeouts(t *testing.T) {
	client, err := redisconn.Open(redisconn.Options{
		URL: " redis://shop:p%40ss@" + silentServer(t) + "/3?read_timeout=2s\r\n", Timeout: 50 * time.Millisecond,
	})
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	got := client.(*redis.Client).Options()
	if got.Username != "shop" || got.Password != "p@ss" || got.DB != 3 {
		t.Errorf("got the user %q, password %q and database %d", got.Username, got.Password, got.DB)
	}
	if got.ReadTimeout != 2*time.Second || got.DialTimeout != 50*time.Millisecond || got.MaxRetries != 0 || !got.ContextTimeoutEnabled {
		t.Errorf("got timeouts of %s to read and %s to dial, %d retries, and deadlines honoured: %t",
			got.ReadTimeout, got.DialTimeout, got.MaxRetries, got.ContextTimeoutEnabled)
	}
}

func TestTLSToASingleRedisNeedsATrustedCertificate(t *testing.T) {
	server := stacktest.New(t, stack.Options{NoReplica: true, RedisTLS: true}).Redis
	ping := func(caFile string) error {
		client, err := redisconn.Open(redisconn.Options{URL: server.URL(), CAFile: caFile, Timeout: time.Minute})
		stacktest.OK(t, err)
		defer client.Close()
		return client.Ping(t.Context()).Err()
	}
	stacktest.OK(t, ping(server.CAFile()))

	other, otherCA := httptest.NewTLSServer(nil), filepath.Join(t.TempDir(), "ca.pem")
	other.Close() // Only its certificate is needed.
	stacktest.OK(t, os.WriteFile(otherCA, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: other.Certificate().Raw}), 0o600))
	for trusted, caFile := range map[string]string{"the system's authorities": "", "another authority": otherCA} {
		if err := ping(caFile); err == nil || !strings.Contains(err.Error(), "failed to verify certificate") {
			t.Errorf("trusting %s: got %v, want the certificate refused", trusted, err)
		}
	}
}
