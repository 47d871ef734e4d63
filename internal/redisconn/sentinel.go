package redisconn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"

	"github.com/redis/go-redis/v9"
)

// openSentinel asks the sentinels at each dial, and otherwise treats their master
// as a single server. go-redis's own client waits on one sentinel at a time, and
// misses a failover that it does not hear announced.
func openSentinel(u *url.URL, caFile string) (redis.UniversalClient, error) {
	group, err := redis.ParseFailoverURL(u.String())
	switch {
	case err != nil: // It could quote the part of a password after an unescaped &.
		return nil, errors.New("the Sentinel URL has a parameter that go-redis does not accept: check each name and value, and percent-encode the password")
	case group.MasterName == "":
		return nil, errors.New("a Sentinel URL needs ?master_name=")
	case group.ReplicaOnly || group.RouteByLatency || group.RouteRandomly:
		return nil, errStaleReplicas
	}
	dial, err := newDialer(group.TLSConfig, caFile, group.SentinelAddrs)
	if err != nil {
		return nil, err
	}

	query := u.Query()
	for _, name := range []string{
		"addr", "master_name", "username", "password", "sentinel_auth_empty_password", "disableIdentity", "identitySuffix",
		"replica_only", "use_disconnected_replicas", "route_by_latency", "route_by_latency_tolerance", "route_randomly",
	} {
		query.Del(name)
	}
	u.RawQuery = query.Encode()
	opts, err := redis.ParseURL(u.String())
	if err != nil {
		return nil, err
	}
	opts.Dialer = dial
	sentinels := &peers{opts: *opts, seeds: group.SentinelAddrs}
	sentinels.opts.AuthEmptyPassword = group.SentinelAuthEmptyPassword

	opts.Username, opts.Password = group.Username, group.Password
	opts.DisableIdentity, opts.IdentitySuffix = group.DisableIdentity, group.IdentitySuffix
	opts.DialTimeout += opts.DialTimeout + opts.ReadTimeout // for the sentinel
	opts.Dialer = func(ctx context.Context, network, _ string) (net.Conn, error) {
		addr, err := ask(ctx, sentinels, whereIs(group.MasterName))
		if err != nil {
			return nil, fmt.Errorf("no sentinel names the master: %w", err)
		}
		return dial(ctx, network, addr)
	}
	opts.ContextTimeoutEnabled, opts.MaintNotificationsConfig = true, keepTimeouts()
	return followMaster(opts), nil
}

func whereIs(name string) question[string] {
	return func(ctx context.Context, sentinel *redis.Client) (addr string, others []string, err error) {
		master := redis.NewStringSliceCmd(ctx, "sentinel", "get-master-addr-by-name", name)
		known := redis.NewMapStringStringSliceCmd(ctx, "sentinel", "sentinels", name)
		_, err = sentinel.Pipelined(ctx, func(pipe redis.Pipeliner) error { return pipe.BatchProcess(ctx, master, known) })
		switch {
		case errors.Is(master.Err(), redis.Nil):
			return "", nil, fmt.Errorf("it knows no master_name %q", name)
		case len(master.Val()) != 2:
			return "", nil, cmp.Or(err, errors.New("it gave no address"))
		}
		for _, other := range known.Val() {
			others = append(others, net.JoinHostPort(other["ip"], other["port"]))
		}
		return net.JoinHostPort(master.Val()[0], master.Val()[1]), others, nil
	}
}
