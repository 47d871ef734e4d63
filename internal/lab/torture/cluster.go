package torture

import (
	"cmp"
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"example.com/shelflife/internal/stack"
	"example.com/shelflife/internal/testkit/rig"
)

const (
	instances = 3
	// patience bounds each start, fault and request. Only something broken reaches it.
	patience = time.Minute
)

// A server is what a link leads to.
type server string

const (
	redisServer   server = "Redis"
	primaryServer server = "primary"
	replicaServer server = "replica"
	// directServer is the primary without its pooler, for migrations.
	directServer server = "direct"
)

// A cluster is the servers and the instances. Each instance reaches each server by a link of its own,
// but for Sentinel and Cluster, which name their masters themselves.
type cluster struct {
	*stack.Stack

	opts       Options
	primaryURL string
	poolers    map[*stack.Postgres]*stack.Postgres
	shards     []*shard
	instances  []*instance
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
	c := &cluster{Stack: servers, opts: opts, primaryURL: eitherServer(servers), poolers: map[*stack.Postgres]*stack.Postgres{}}
	for _, step := range []func(context.Context) error{c.addStandbys, c.addPoolers, c.createProfiles, c.startInstances, c.openLedger, c.CatchUp} {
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

func (c *cluster) addPoolers(ctx context.Context) (err error) {
	for _, server := range []*stack.Postgres{c.Primary, c.Replica} {
		if c.opts.PgBouncer && server != nil && err == nil {
			c.poolers[server], err = c.PgBouncer(ctx, server, stack.TransactionMode)
		}
	}
	return err
}

// entrance returns a server's pooler, or else the server.
func (c *cluster) entrance(server *stack.Postgres) *stack.Postgres {
	return cmp.Or(c.poolers[server], server)
}

func (c *cluster) startInstances(ctx context.Context) error {
	for number := 1; number <= instances; number++ {
		in := &instance{number: number, command: c.opts.Instance, links: map[server]*rig.Proxy{}}
		c.instances = append(c.instances, in)
		if err := c.configure(in); err != nil {
			return err
		}
	}
	var starts errgroup.Group
	for _, in := range c.instances {
		starts.Go(func() error { return in.start(ctx) })
	}
	return starts.Wait()
}

// configure leaves every other setting at the server's default.
func (c *cluster) configure(in *instance) error {
	in.env = []string{"LISTEN_ADDR=127.0.0.1:0", "DRAIN_DELAY=0s", "CACHE_STRATEGY=" + c.opts.Strategy}
	err := in.connect(primaryServer, "DATABASE_URL", c.entrance(c.Primary).URL(stack.Database))
	if c.opts.PgBouncer {
		err = errors.Join(err, in.connect(directServer, "DATABASE_DIRECT_URL", c.Primary.URL(stack.Database)))
	}
	if c.opts.Linearizable {
		in.env = append(in.env, "NEAR_CACHE_TTL=0")
	} else {
		err = errors.Join(err, in.connect(replicaServer, "DATABASE_REPLICA_URL", c.entrance(c.Replica).URL(stack.Database)))
	}
	if c.opts.Redis != stack.Single {
		in.env = append(in.env, "REDIS_URL="+c.Redis.URL())
		return err
	}
	return errors.Join(err, in.connect(redisServer, "REDIS_URL", c.Redis.URL()))
}

// pointLinks makes every instance's addresses for Postgres lead to these servers, and closes the old connections.
func (c *cluster) pointLinks(primary, replica *stack.Postgres) {
	for to, server := range map[server]*stack.Postgres{primaryServer: c.entrance(primary), directServer: primary, replicaServer: c.entrance(replica)} {
		for _, in := range c.instances {
			if link := in.links[to]; link != nil {
				link.PointAt(server.Addr())
				link.Sever()
			}
		}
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
