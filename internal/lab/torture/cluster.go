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
)

// A server is one of the things that a fault can act on.
type server string

const (
	redisServer   server = "Redis"
	primaryServer server = "primary"
	replicaServer server = "replica"
)

// A cluster is the servers and the instances. Each instance reaches each server by a link of its own.
type cluster struct {
	*stack.Stack

	redis     *stack.RedisNode
	database  database
	instances []*instance
	nearTTL   time.Duration
}

func startCluster(ctx context.Context, opts Options) (*cluster, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	servers, err := stack.Start(ctx, stack.Options{NoReplica: opts.Linearizable})
	if err != nil {
		return nil, err
	}
	c := &cluster{Stack: servers, redis: servers.Redis.Nodes()[0], database: database{servers.Primary}}
	if !opts.Linearizable {
		c.nearTTL = opts.NearTTL
	}
	if err := c.startInstances(ctx, opts); err != nil {
		return nil, errors.Join(err, c.close())
	}
	return c, nil
}

func (c *cluster) startInstances(ctx context.Context, opts Options) error {
	for number := 1; number <= instances; number++ {
		in := &instance{number: number, command: opts.Instance, links: map[server]*rig.Proxy{}}
		c.instances = append(c.instances, in)
		if err := c.configure(in, opts); err != nil {
			return err
		}
	}
	var starts errgroup.Group
	for _, in := range c.instances {
		starts.Go(func() error { return in.start(ctx) })
	}
	if err := starts.Wait(); err != nil {
		return err
	}
	if err := c.database.openLedger(ctx); err != nil {
		return err
	}
	return c.CatchUp(ctx)
}

// configure leaves every other setting at the server's default.
func (c *cluster) configure(in *instance, opts Options) error {
	in.env = []string{"LISTEN_ADDR=127.0.0.1:0", "CACHE_STRATEGY=" + opts.Strategy, fmt.Sprint("NEAR_CACHE_TTL=", c.nearTTL)}
	err := errors.Join(
		in.connect(redisServer, "REDIS_URL", c.Redis.URL()),
		in.connect(primaryServer, "DATABASE_URL", c.Primary.URL(stack.Database)),
	)
	if c.Replica != nil {
		err = errors.Join(err, in.connect(replicaServer, "DATABASE_REPLICA_URL", c.Replica.URL(stack.Database)))
	}
	return err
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
