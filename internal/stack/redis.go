package stack

import (
	"crypto/tls"
	"net"
	"net/url"
	"slices"
	"strconv"

	"github.com/redis/go-redis/v9"
)

// Topology is an arrangement of Redis servers.
type Topology int

const (
	// Single is one server.
	Single Topology = iota
	// Sentinel is a master, a replica, and three sentinels that fail over after two seconds' silence.
	Sentinel
	// Cluster is three masters, each with a third of the slots.
	Cluster
)

// MasterName is the name by which the sentinels know their master.
const MasterName = "shelflife"

// Redis is the Redis servers of a stack.
type Redis struct {
	topology         Topology
	password         string
	sentinelPassword string
	caFile           string
	tls              *tls.Config
	nodes, sentinels []*RedisNode

	space   *workspace
	program string
	dir     string
	host    string // as the URL has it
}

// URL returns the address of the whole topology, in the form that REDIS_URL takes.
func (r *Redis) URL() string {
	u := url.URL{Scheme: "redis", User: url.UserPassword("", r.password), Path: "/0"}
	if r.tls != nil {
		u.Scheme = "rediss"
	}
	seeds, query := r.nodes[:1], url.Values{}
	switch r.topology {
	case Single:
	case Sentinel:
		u.Scheme += "+sentinel"
		u.User = url.UserPassword("", r.sentinelPassword)
		seeds, query = r.sentinels, url.Values{"master_name": {MasterName}, "password": {r.password}}
	case Cluster:
		u.Scheme += "+cluster"
		u.Path, seeds = "", r.nodes[:clusterMasters]
	}
	for _, seed := range seeds[1:] {
		query.Add("addr", r.inURL(seed))
	}
	u.Host, u.RawQuery = r.inURL(seeds[0]), query.Encode()
	return u.String()
}

func (r *Redis) inURL(node *RedisNode) string {
	return net.JoinHostPort(r.host, strconv.Itoa(node.port))
}

// CAFile returns the path of the certificate that verifies the servers, or "" without TLS.
func (r *Redis) CAFile() string { return r.caFile }

// Nodes returns the servers that hold data. Under Sentinel the first starts as the master, and the
// second as its replica.
func (r *Redis) Nodes() []*RedisNode { return slices.Clone(r.nodes) }

// Sentinels returns the servers that watch the master.
func (r *Redis) Sentinels() []*RedisNode { return slices.Clone(r.sentinels) }

// RedisNode is one redis-server process. It takes no snapshot unless told to SAVE, and loads the
// last one when it starts again.
type RedisNode struct {
	process

	port   int
	client *redis.Client
}

// Addr returns the server's host and port.
func (n *RedisNode) Addr() string { return loopbackAddr(n.port) }

// Client returns a client of this server alone, which may run any command, DEBUG included.
// The stack closes it.
func (n *RedisNode) Client() *redis.Client { return n.client }
