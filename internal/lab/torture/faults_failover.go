package torture

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"

	"example.com/shelflife/internal/stack"
)

func killMaster(ctx context.Context, a *attack) error {
	old := a.shard().master
	return a.failOver(ctx, old.Kill, func() error { return old.Start(ctx) })
}

// freezeMaster wakes it after the failover, with its entries and connections, and still taking itself for the master.
func freezeMaster(ctx context.Context, a *attack) error {
	old := a.shard().master
	return a.failOver(ctx, old.Freeze, old.Thaw)
}

// failOver has the sentinels or the Cluster promote a replica that is behind.
func (a *attack) failOver(ctx context.Context, lose, bringBack func() error) error {
	s := a.shard()
	old, next := s.master, s.standby
	password := next.Client().Options().Password
	err := errors.Join(s.catchUp(ctx),
		next.Client().ConfigSet(ctx, "masterauth", "cut off").Err(), next.Client().ClientKillByFilter(ctx, "TYPE", "master").Err())
	if err != nil {
		return err
	}
	a.wait()
	if err := errors.Join(lose(), next.Client().ConfigSet(ctx, "masterauth", password).Err()); err != nil {
		return err
	}
	if err := errors.Join(a.cluster.awaitMaster(ctx, next), bringBack()); err != nil {
		return err
	}
	s.master, s.standby = next, old
	if a.cluster.opts.Redis == stack.Sentinel { // The sentinels would do the same, after eight seconds.
		host, port, _ := net.SplitHostPort(next.Addr())
		err = old.Client().Do(ctx, "REPLICAOF", host, port).Err()
	}
	return errors.Join(err, s.catchUp(ctx))
}

// catchUp waits until the standby follows the master, and has all that this had when it was asked.
func (s *shard) catchUp(ctx context.Context) error {
	offset := func(node *stack.RedisNode) int64 {
		n, _ := strconv.ParseInt(replication(ctx, node, "master_repl_offset"), 10, 64)
		return n
	}
	written := offset(s.master)
	return insist(ctx, func() error {
		if replication(ctx, s.standby, "master_link_status") != "up" || offset(s.standby) < written {
			return fmt.Errorf("the Redis at %s does not follow the one at %s", s.standby.Addr(), s.master.Addr())
		}
		return nil
	})
}

// awaitMaster waits until a replica has been promoted, and every sentinel names it.
func (c *cluster) awaitMaster(ctx context.Context, node *stack.RedisNode) error {
	return insist(ctx, func() error {
		promoted := replication(ctx, node, "role") == "master"
		for _, sentinel := range c.Redis.Sentinels() {
			promoted = promoted && strings.Contains(sentinel.Client().Info(ctx, "sentinel").Val(), "address="+node.Addr()+",")
		}
		if !promoted {
			return fmt.Errorf("the Redis at %s was not promoted", node.Addr())
		}
		return nil
	})
}

func replication(ctx context.Context, node *stack.RedisNode, field string) string {
	return node.Client().InfoMap(ctx, "replication").Item("Replication", field)
}
