package torture

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"example.com/shelflife/internal/stack"
	"example.com/shelflife/internal/wait"
)

// A fault is one kind of harm.
type fault struct {
	name string
	// server is what it acts on, or "" for one instance or that instance's links.
	server server
	// stops says that the server cannot take another fault meanwhile, and alone that nothing can.
	stops, alone bool
	// defers says that it can keep an invalidation from Redis, or hold it up past the timeout.
	defers bool
	// inflict does the harm, holds it, and undoes it.
	inflict func(context.Context, *attack) error
}

// catalogOfFaults returns those that the run's servers allow.
func catalogOfFaults(opts Options) []fault {
	faults := []fault{
		{name: "kill-instance", inflict: killInstance},
		{name: "freeze-instance", defers: true, inflict: freezeInstance},
		{name: "stutter-instance", defers: true, inflict: stutterInstance},
		{name: "overload", defers: true, inflict: overload},
		{name: "cut-primary", inflict: cutLink(primaryServer)},
		{name: "delay-primary", inflict: delayLink(primaryServer)},
		{name: "flush", server: redisServer, inflict: flush},
		{name: "evict", server: redisServer, inflict: evict},
		{name: "drop-locks", server: redisServer, inflict: dropLocks},
		{name: "drop-journal", server: redisServer, inflict: dropJournal},
		{name: "trim-journal", server: redisServer, inflict: trimJournal},
		{name: "exhaust-redis", server: redisServer, defers: true, inflict: exhaustRedis},
		{name: "raw-sql", server: primaryServer, inflict: rawSQL},
		{name: "stall-relay", server: primaryServer, inflict: stallRelay},
		{name: "crash-primary", server: primaryServer, stops: true, inflict: crashPrimary},
	}
	add := func(allowed bool, more ...fault) {
		if allowed {
			faults = append(faults, more...)
		}
	}
	add(opts.Redis == stack.Single,
		fault{name: "kill-with-backlog", defers: true, inflict: killWithBacklog},
		fault{name: "cut-redis", defers: true, inflict: cutLink(redisServer)},
		fault{name: "delay-redis", defers: true, inflict: delayLink(redisServer)},
		fault{name: "restart-redis", server: redisServer, stops: true, defers: true, inflict: restartRedis},
		fault{name: "roll-back-redis", server: redisServer, stops: true, defers: true, inflict: rollBackRedis})
	add(opts.Redis == stack.Single && opts.Upgrade == nil, // The first release does not follow an address that moves.
		fault{name: "move-redis", alone: true, defers: true, inflict: moveRedis})
	add(opts.Redis != stack.Single,
		fault{name: "kill-redis-master", server: redisServer, stops: true, defers: true, inflict: killMaster},
		fault{name: "freeze-redis-master", server: redisServer, stops: true, defers: true, inflict: freezeMaster})
	add(!opts.Linearizable,
		fault{name: "pause-replay", server: replicaServer, inflict: pauseReplay},
		fault{name: "delay-replica", inflict: delayLink(replicaServer)})
	add(!opts.Linearizable && !opts.Kafka, // Debezium would need a new slot and a new address.
		fault{name: "switch-primary", alone: true, inflict: switchPrimary})
	add(opts.Kafka,
		fault{name: "freeze-kafka", server: primaryServer, inflict: freezeKafka},
		fault{name: "freeze-debezium", server: primaryServer, inflict: freezeDebezium})
	add(opts.Upgrade != nil, fault{name: "upgrade-or-undo", alone: true, inflict: upgradeOrUndo})
	return faults
}

func chooseFaults(opts Options) (chosen []fault, err error) {
	all := catalogOfFaults(opts)
	var names []string
	for _, f := range all {
		if names = append(names, f.name); opts.Faults == nil || slices.Contains(opts.Faults, f.name) {
			chosen = append(chosen, f)
		}
	}
	for _, name := range opts.Faults {
		if !slices.Contains(names, name) {
			return nil, fmt.Errorf("this run has no fault %q: choose among %s", name, strings.Join(names, ", "))
		}
	}
	return chosen, nil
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

// lasting returns a context that ends with the fault.
func (a *attack) lasting() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	go func() { a.wait(); cancel() }()
	return ctx
}

// every repeats harm for as long as the fault lasts.
func (a *attack) every(interval time.Duration, harm func() error) error {
	for lasting := a.lasting(); ; {
		if err := harm(); err != nil || !wait.For(lasting, interval) {
			return err
		}
	}
}
