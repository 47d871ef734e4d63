package torture

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"example.com/shelflife/internal/lab/torture/history"
	"example.com/shelflife/internal/product"
	"example.com/shelflife/internal/testkit/rig"
)

// A fault is one kind of harm.
type fault struct {
	name string
	// server is what it acts on, or "" for one instance or that instance's links.
	server server
	// stops says that the server cannot take another fault meanwhile.
	stops bool
	// inflict does the harm, holds it, and undoes it.
	inflict func(context.Context, *attack) error
}

func catalogOfFaults(withReplica bool) []fault {
	faults := []fault{
		{name: "kill-instance", inflict: killInstance},
		{name: "kill-with-backlog", inflict: killWithBacklog},
		{name: "freeze-instance", inflict: freezeInstance},
		{name: "stutter-instance", inflict: stutterInstance},
		{name: "cut-redis", inflict: cutLink(redisServer)},
		{name: "delay-redis", inflict: delayLink(redisServer)},
		{name: "cut-primary", inflict: cutLink(primaryServer)},
		{name: "delay-primary", inflict: delayLink(primaryServer)},
		{name: "flush", server: redisServer, inflict: flush},
		{name: "evict", server: redisServer, inflict: evict},
		{name: "drop-locks", server: redisServer, inflict: dropLocks},
		{name: "exhaust-redis", server: redisServer, inflict: exhaustRedis},
		{name: "restart-redis", server: redisServer, stops: true, inflict: restartRedis},
		{name: "roll-back-redis", server: redisServer, stops: true, inflict: rollBackRedis},
		{name: "raw-sql", server: primaryServer, inflict: rawSQL},
		{name: "crash-primary", server: primaryServer, stops: true, inflict: crashPrimary},
	}
	if !withReplica {
		return faults
	}
	return append(faults,
		fault{name: "pause-replay", server: replicaServer, inflict: pauseReplay},
		fault{name: "delay-replica", inflict: delayLink(replicaServer)},
	)
}

// An attack is a strike under way.
type attack struct {
	strike
	*round

	instance *instance
	// wait returns when the fault has lasted long enough.
	wait func()
}

// between does harm, waits, and then mends it.
func (a *attack) between(harm, mend func() error) error {
	if err := harm(); err != nil {
		return err
	}
	a.wait()
	return mend()
}

// every repeats harm for as long as the fault lasts.
func (a *attack) every(interval time.Duration, harm func() error) error {
	lasting, cancel := context.WithCancel(context.Background())
	go func() { a.wait(); cancel() }()
	for {
		if err := harm(); err != nil || !sleep(lasting, interval) {
			return err
		}
	}
}

func killInstance(ctx context.Context, a *attack) error {
	a.instance.kill()
	a.wait()
	return a.restart(ctx)
}

// killWithBacklog loses the invalidations that an instance has deferred. Only the relay can make up for them.
func killWithBacklog(ctx context.Context, a *attack) error {
	link := a.instance.links[redisServer]
	link.Cut(rig.Requests)
	a.wait()
	a.instance.kill()
	link.Mend(rig.Requests)
	return a.restart(ctx)
}

// restart keeps trying, as an instance needs the primary, which another fault may have stopped.
func (a *attack) restart(ctx context.Context) error {
	for {
		if err := a.instance.start(ctx); err == nil || !sleep(ctx, 100*time.Millisecond) {
			return err
		}
	}
}

func freezeInstance(_ context.Context, a *attack) error {
	return a.between(a.instance.freeze, a.instance.thaw)
}

// stutterInstance freezes it briefly and often, to catch readers between their load and their fill.
func stutterInstance(_ context.Context, a *attack) error {
	return a.every(15*time.Millisecond, func() error {
		err := a.instance.freeze()
		time.Sleep(50 * time.Millisecond)
		return errors.Join(err, a.instance.thaw())
	})
}

func cutLink(to server) func(context.Context, *attack) error {
	return func(_ context.Context, a *attack) error {
		link := a.instance.links[to]
		link.Cut(a.direction)
		a.wait()
		link.Mend(a.direction)
		return nil
	}
}

// delayLink holds back each packet for between none and twice the strike's latency.
func delayLink(to server) func(context.Context, *attack) error {
	return func(_ context.Context, a *attack) error {
		link := a.instance.links[to]
		link.Delay(a.direction, 0, 2*a.latency)
		a.wait()
		link.Delay(a.direction, 0, 0)
		return nil
	}
}

func flush(ctx context.Context, a *attack) error {
	redis := a.cluster.redis.Client()
	return a.every(50*time.Millisecond, func() error {
		return errors.Join(redis.FlushAll(ctx).Err(), redis.ScriptFlush(ctx).Err())
	})
}

// evict takes entries, each with its floor and its ticket.
func evict(ctx context.Context, a *attack) error {
	return a.dropKeys(ctx, func(key string) bool { return !isLock(key) })
}

func dropLocks(ctx context.Context, a *attack) error { return a.dropKeys(ctx, isLock) }

func isLock(key string) bool {
	return strings.HasSuffix(key, ":mutex") || strings.HasSuffix(key, ":rw")
}

// dropKeys deletes the doomed keys of one product after another.
func (a *attack) dropKeys(ctx context.Context, doomed func(key string) bool) error {
	redis := a.cluster.redis.Client()
	return a.every(time.Millisecond, func() error {
		keys, err := redis.Keys(ctx, "*{"+product.Key(a.shelf.toRead())+"}*").Result()
		for _, key := range keys {
			if doomed(key) {
				err = errors.Join(err, redis.Del(ctx, key).Err())
			}
		}
		return err
	})
}

// exhaustRedis makes it refuse whatever needs memory.
func exhaustRedis(ctx context.Context, a *attack) error {
	limit := func(bytes string) func() error {
		return func() error { return a.cluster.redis.Client().ConfigSet(ctx, "maxmemory", bytes).Err() }
	}
	return a.between(limit("1"), limit("0"))
}

// restartRedis brings it back empty. To the protocol that is an eviction, so it is no excuse.
func restartRedis(ctx context.Context, a *attack) error {
	return a.between(a.cluster.redis.Kill, func() error { return a.cluster.redis.Start(ctx) })
}

// rollBackRedis brings it back with a snapshot from the start of the fault.
func rollBackRedis(ctx context.Context, a *attack) error {
	node := a.cluster.redis
	config, err := node.Client().ConfigGet(ctx, "d*").Result()
	if err != nil {
		return err
	}
	saved := a.now()
	return a.between(func() error { return node.Client().Save(ctx).Err() }, func() error {
		err := node.Kill()
		a.history.Rollback = &history.Rollback{Saved: saved, Killed: a.now()}
		return errors.Join(err, node.Start(ctx), os.Remove(filepath.Join(config["dir"], config["dbfilename"])))
	})
}

// rawSQL changes products, which then get no further write.
func rawSQL(ctx context.Context, a *attack) error {
	return a.every(100*time.Millisecond, func() (err error) {
		op := history.Op{Kind: history.Update, Outcome: history.RawSQL, Start: a.now()}
		op.ID, op.Price = a.shelf.toRead(), a.shelf.newPrice()
		a.shelf.retire(op.ID)
		if op.Version, err = a.cluster.database.reprice(ctx, op.ID, op.Price); errors.Is(err, pgx.ErrNoRows) {
			return nil
		}
		op.End = a.now()
		a.keep(op)
		return err
	})
}

func crashPrimary(ctx context.Context, a *attack) error {
	return a.between(a.cluster.Primary.Kill, func() error { return a.cluster.Primary.Start(ctx) })
}

func pauseReplay(ctx context.Context, a *attack) error {
	replica := a.cluster.Replica
	return a.between(func() error { return replica.PauseReplay(ctx) }, func() error { return replica.ResumeReplay(ctx) })
}
