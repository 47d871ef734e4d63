package redisconn

import (
	"cmp"
	"context"
	"errors"
	"net"
	"slices"
	"strings"
	"sync"

	"github.com/redis/go-redis/v9"
)

// A cluster tells go-redis which master has which slots. Left to itself, go-redis
// asks one node at a time and once a minute, never goes back to the URL, and on
// Redis 7.0 counts a master that has been replaced for as long as it is down.
type cluster struct {
	nodes  *peers
	lease  *lease
	client *redis.ClusterClient

	mu    sync.Mutex
	inUse []redis.ClusterSlot
}

func openCluster(address, caFile string) (redis.UniversalClient, error) {
	opts, err := redis.ParseClusterURL(address)
	switch {
	case err != nil:
		return nil, err
	case opts.ReadOnly || opts.RouteByLatency || opts.RouteRandomly:
		return nil, errStaleReplicas
	}
	dial, err := newDialer(opts.TLSConfig, caFile, opts.Addrs)
	if err != nil {
		return nil, err
	}
	c := &cluster{nodes: &peers{seeds: slices.Clone(opts.Addrs), opts: redis.Options{
		Dialer: dial, Username: opts.Username, Password: opts.Password, AuthEmptyPassword: opts.AuthEmptyPassword,
		DialTimeout: opts.DialTimeout, ReadTimeout: opts.ReadTimeout, WriteTimeout: opts.WriteTimeout,
	}}}
	c.lease = newLease(c.check)
	opts.Dialer, opts.ClusterSlots = c.lease.cover(dial), c.load
	opts.ContextTimeoutEnabled, opts.MaintNotificationsConfig = true, keepTimeouts()
	c.client = redis.NewClusterClient(opts)
	return c.client, nil
}

// load gives the client its slots, and cuts it off from the masters that have lost theirs.
func (c *cluster) load(ctx context.Context) ([]redis.ClusterSlot, error) {
	slots, err := ask(ctx, c.nodes, whoHasTheSlots)
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	before, now := masterIDs(c.inUse), masterIDs(slots)
	c.lease.drop(func(c *conn) bool {
		id, wasMaster := before[c.addr]
		return wasMaster && now[c.addr] != id
	})
	c.inUse = slots
	return slots, nil
}

func (c *cluster) check(ctx context.Context) error {
	slots, err := ask(ctx, c.nodes, whoHasTheSlots)
	if err != nil || c.uses(slots) {
		return err
	}
	// Unlike ReloadState, this waits for the load.
	return c.client.ForEachMaster(ctx, func(context.Context, *redis.Client) error { return nil })
}

func (c *cluster) uses(slots []redis.ClusterSlot) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.EqualFunc(slots, c.inUse, func(a, b redis.ClusterSlot) bool {
		return a.Start == b.Start && a.End == b.End && a.Nodes[0].ID == b.Nodes[0].ID && a.Nodes[0].Addr == b.Nodes[0].Addr
	})
}

// masterIDs is by address.
func masterIDs(slots []redis.ClusterSlot) map[string]string {
	ids := map[string]string{}
	for _, slot := range slots {
		ids[slot.Nodes[0].Addr] = slot.Nodes[0].ID
	}
	return ids
}

// whoHasTheSlots leaves the replicas out of its answer, so that nothing is sent to one.
func whoHasTheSlots(ctx context.Context, node *redis.Client) (slots []redis.ClusterSlot, others []string, err error) {
	pipe := node.Pipeline()
	reply, state := pipe.ClusterSlots(ctx), pipe.ClusterInfo(ctx)
	_, err = pipe.Exec(ctx)
	slots = slices.DeleteFunc(reply.Val(), func(slot redis.ClusterSlot) bool { return len(slot.Nodes) == 0 })
	switch {
	case reply.Err() != nil || len(slots) == 0:
		return nil, nil, cmp.Or(err, errors.New("its Cluster has no slots assigned"))
	case strings.Contains(state.Val(), "cluster_state:fail"): // It may be cut off, and not know of a failover.
		return nil, nil, errors.New("it says that the Cluster is down")
	}
	for i, slot := range slots {
		for j := range slot.Nodes {
			slot.Nodes[j].Addr = reachable(slot.Nodes[j].Addr, node.Options().Addr)
			others = append(others, slot.Nodes[j].Addr)
		}
		slots[i].Nodes = slot.Nodes[:1]
	}
	slices.Sort(others)
	return slots, slices.Compact(others), nil
}

// reachable fills in what a node leaves to mean "where you found me".
func reachable(announced, asked string) string {
	host, port, _ := net.SplitHostPort(announced)
	askedHost, askedPort, _ := net.SplitHostPort(asked)
	if host == "" || net.ParseIP(host).IsLoopback() && askedHost != "localhost" && !net.ParseIP(askedHost).IsLoopback() {
		host = askedHost
	}
	if port == "0" {
		port = askedPort
	}
	return net.JoinHostPort(host, port)
}
