package torture

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"example.com/shelflife/internal/stack"
	"example.com/shelflife/internal/testkit/rig"
)

const (
	instances = 3
	// patience bounds each start, fault and request. Only something broken reaches it.
	patience = time.Minute
	// maxWaiting is above what the usual clients can reach, and below the overload.
	maxWaiting = 32
)

// A server is one of the things that a fault can act on.
type server string

const (
	redisServer   server = "Redis"
	primaryServer server = "primary"
	replicaServer server = "replica"
)

// A cluster is the servers and the instances. Each instance reaches each server by a link of its own,
// but for Sentinel and Cluster, which name their masters themselves.
type cluster struct {
	*stack.Stack
	pipeline

	opts      Options
	shards    []*shard
	instances []*instance
}

// A shard is a Redis master, and the server that is to take its place.
type shard struct{ master, standby *stack.RedisNode }

func startCluster(ctx context.Context, opts Options) (*cluster, error) {
	ctx, cancel := context.WithTimeout(ctx, 10*patience)
	defer cancel()
	servers, err := stack.Start(ctx, stack.Options{NoReplica: opts.Linearizable, Redis: opts.Redis})
	if err != nil {
		return nil, err
	}
	if opts.Linearizable {
		opts.NearTTL = 0
	}
	c := &cluster{Stack: servers, opts: opts}
	for _, step := range []func(context.Context) error{
		c.addStandbys, c.startKafka, c.createProfiles, c.startInstances, c.openLedger, c.startDebezium, c.CatchUp,
	} {
		if err := step(ctx); err != nil {
			return nil, errors.Join(err, c.close())
		}
	}
	return c, nil
}

func (c *cluster) addStandbys(ctx context.Context) (err error) {
	nodes := c.Redis.Nodes()
	if c.opts.Redis == stack.Sentinel {
		c.shards = []*shard{{nodes[0], nodes[1]}}
		return nil
	}
	for _, node := range nodes {
		s := &shard{master: node}
		if c.shards = append(c.shards, s); c.opts.Redis == stack.Cluster {
			s.standby, err = c.Redis.AddReplica(ctx, node)
		} else {
			s.standby, err = c.Redis.AddServer(ctx)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// startInstances starts one ahead, so that a release, if there is one, creates the catalog.
func (c *cluster) startInstances(ctx context.Context) error {
	for number := 1; number <= instances; number++ {
		in := &instance{number: number, command: c.opts.Instance, links: map[server]*rig.Proxy{}}
		c.instances = append(c.instances, in)
		if err := c.configure(in); err != nil {
			return err
		}
	}
	if c.opts.Upgrade != nil {
		c.instances[0].command = c.releasedCommand()
	}
	if err := c.instances[0].start(ctx); err != nil {
		return err
	}
	var starts errgroup.Group
	for _, in := range c.instances[1:] {
		starts.Go(func() error { return in.start(ctx) })
	}
	return starts.Wait()
}

// configure leaves every other setting at the server's default.
func (c *cluster) configure(in *instance) error {
	in.env = []string{
		"GOGC=800", "LISTEN_ADDR=127.0.0.1:0", "DRAIN_DELAY=0s", "CACHE_STRATEGY=" + c.opts.Strategy,
		fmt.Sprint("NEAR_CACHE_TTL=", c.opts.NearTTL), fmt.Sprint("MAX_WAITING=", maxWaiting),
	}
	if c.opts.Kafka {
		in.env = append(in.env, c.broker.Env()...)
	}
	err := in.connect(primaryServer, "DATABASE_URL", c.Primary.URL(stack.Database))
	if c.Replica != nil {
		err = errors.Join(err, in.connect(replicaServer, "DATABASE_REPLICA_URL", c.Replica.URL(stack.Database)))
	}
	if c.opts.Redis != stack.Single {
		in.env = append(in.env, "REDIS_URL="+c.Redis.URL())
		return err
	}
	return errors.Join(err, in.connect(redisServer, "REDIS_URL", c.Redis.URL()))
}

// pointLinks makes every instance's address for a server lead to another.
func (c *cluster) pointLinks(to server, addr string) {
	for _, in := range c.instances {
		in.links[to].PointAt(addr)
	}
}

// crashes reports the instances that have ended though nobody killed them.
func (c *cluster) crashes() (err error) {
	for _, in := range c.instances {
		err = errors.Join(err, in.crash())
	}
	return err
}

func (c *cluster) close() error {
	for _, in := range c.instances {
		in.kill()
		for _, l := range in.links {
			l.Close()
		}
	}
	return c.Close()
}
