// Package redisconn turns one URL into a go-redis client for a single Redis, a Sentinel group or a
// Cluster. The client fails fast, since every request can go on without Redis.
package redisconn

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"
)

// Options says where Redis is.
type Options struct {
	// URL is in go-redis's format for its topology, with the scheme redis or
	// rediss, followed by +sentinel or +cluster for those.
	URL string
	// CAFile holds the authorities to trust for rediss. Default: the system's.
	CAFile string
	// Timeout bounds dialling, and each read and write. Default 200 ms.
	Timeout time.Duration
}

// Open returns a client without contacting Redis. Its errors never quote the URL, which holds a password.
func Open(opts Options) (redis.UniversalClient, error) {
	u, ok := parse(opts.URL)
	if !ok {
		return nil, errors.New("cannot parse the URL: write redis://:password@host:6379/0, with special characters percent-encoded")
	}
	var topology string
	u.Scheme, topology, _ = strings.Cut(u.Scheme, "+")

	// go-redis's defaults wait ten seconds for a frozen server. The cache has better things to do.
	timeout := cmp.Or(opts.Timeout, 200*time.Millisecond).String()
	query := u.Query()
	for name, value := range map[string]string{
		"dial_timeout": timeout, "read_timeout": timeout, "write_timeout": timeout, "pool_timeout": timeout,
		"max_retries": "-1", "dialer_retries": "1",
	} {
		if !query.Has(name) {
			query.Set(name, value)
		}
	}
	u.RawQuery = query.Encode()

	switch topology {
	case "":
		return openSingle(u.String(), opts.CAFile)
	case "sentinel":
		return openSentinel(u.String(), opts.CAFile)
	case "cluster":
		return openCluster(u.String(), opts.CAFile)
	default:
		return nil, fmt.Errorf("unknown topology %q in the URL's scheme: use +sentinel, +cluster or neither", topology)
	}
}

// parse refuses a URL that an unescaped password has split in the wrong place,
// as go-redis would quote the pieces, or dial one.
func parse(raw string) (*url.URL, bool) {
	u, err := url.Parse(strings.TrimSpace(raw))
	if err != nil {
		return nil, false
	}
	query, err := url.ParseQuery(u.RawQuery)
	names := strings.Join(slices.Collect(maps.Keys(query)), "")
	split := u.Fragment != "" || strings.Contains(u.Path+names, "@")
	return u, err == nil && !split && (u.Host != "" || u.Scheme == "unix")
}

func openSingle(address, caFile string) (redis.UniversalClient, error) {
	opts, err := redis.ParseURL(address)
	if err != nil {
		return nil, err
	}
	if opts.Dialer, err = newDialer(opts.TLSConfig, caFile, nil); err != nil {
		return nil, err
	}
	opts.ContextTimeoutEnabled, opts.MaintNotificationsConfig = true, keepTimeouts()
	return redis.NewClient(opts), nil
}

func openSentinel(address, caFile string) (redis.UniversalClient, error) {
	opts, err := redis.ParseFailoverURL(address)
	switch {
	case err != nil: // It could quote the part of a password after an unescaped &.
		return nil, errors.New("the Sentinel URL has a parameter that go-redis does not accept: check each name and value, and percent-encode the password")
	case opts.MasterName == "":
		return nil, errors.New("a Sentinel URL needs ?master_name=")
	case opts.ReplicaOnly || opts.RouteByLatency || opts.RouteRandomly:
		return nil, errors.New("the cache stores and locks, so it needs the master: remove replica_only and route_* from the URL")
	}
	if opts.Dialer, err = newDialer(opts.TLSConfig, caFile, opts.SentinelAddrs); err != nil {
		return nil, err
	}
	opts.DialTimeout += opts.DialTimeout + opts.ReadTimeout // A dial asks a sentinel first.
	opts.ContextTimeoutEnabled = true
	return redis.NewFailoverClient(opts), nil
}

func openCluster(address, caFile string) (redis.UniversalClient, error) {
	opts, err := redis.ParseClusterURL(address)
	if err != nil {
		return nil, err
	}
	if opts.Dialer, err = newDialer(opts.TLSConfig, caFile, opts.Addrs); err != nil {
		return nil, err
	}
	opts.ClusterStateReloadInterval = 2 * time.Second // By default a dead master is tried for a minute.
	opts.ContextTimeoutEnabled, opts.MaintNotificationsConfig = true, keepTimeouts()
	return redis.NewClusterClient(opts), nil
}

// keepTimeouts turns off maintenance notifications, with which a server may relax our timeouts.
func keepTimeouts() *maintnotifications.Config {
	return &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
}
