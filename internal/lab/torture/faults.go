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

// A target is what a fault acts on.
type target int

const (
	process target = iota // of one instance
	links                 // of one instance
	redisServers
	postgresServers
)

// A fault is one kind of harm.
type fault struct {
	name   string
	target target
	// stops says that the servers cannot take another fault meanwhile.
	stops bool
	// inflict does the harm, holds it, and undoes it.
	inflict func(context.Context, *attack) error
}

// catalogOfFaults returns those that the run's servers allow.
func catalogOfFaults(opts Options) []fault {
	faults := []fault{
		{name: "kill-instance", target: process, inflict: killInstance},
		{name: "freeze-instance", target: process, inflict: freezeInstance},
		{name: "stutter-instance", target: process, inflict: stutterInstance},
		{name: "overload", target: process, inflict: overload},
		{name: "cut-primary", target: links, inflict: cutLink(primaryServer)},
		{name: "delay-primary", target: links, inflict: delayLink(primaryServer)},
		{name: "hang-primary", target: links, inflict: hangLink(primaryServer)},
		{name: "flush", target: redisServers, inflict: flush},
		{name: "evict", target: redisServers, inflict: evict},
		{name: "drop-subscribers", target: redisServers, inflict: dropSubscribers},
		{name: "exhaust-redis", target: redisServers, inflict: exhaustRedis},
		{name: "alter-schema", target: postgresServers, inflict: alterSchema},
		{name: "disable-triggers", target: postgresServers, inflict: disableTriggers},
		{name: "kill-backend", target: postgresServers, stops: true, inflict: killBackend},
		{name: "crash-primary", target: postgresServers, stops: true, inflict: crashPrimary},
	}
	if opts.Redis == stack.Single {
		faults = append(faults,
			fault{name: "cut-redis", target: links, inflict: cutLink(redisServer)},
			fault{name: "delay-redis", target: links, inflict: delayLink(redisServer)},
			fault{name: "hang-redis", target: links, inflict: hangLink(redisServer)},
			fault{name: "split-redis", target: links, inflict: splitRedis},
			fault{name: "roll-back-redis", target: redisServers, stops: true, inflict: rollBackRedis})
	} else {
		faults = append(faults,
			fault{name: "kill-redis-master", target: redisServers, stops: true, inflict: killMaster},
			fault{name: "freeze-redis-master", target: redisServers, stops: true, inflict: freezeMaster})
	}
	if !opts.Linearizable {
		faults = append(faults,
			fault{name: "delay-replica", target: links, inflict: delayLink(replicaServer)},
			fault{name: "pause-replay", target: postgresServers, inflict: pauseReplay},
			fault{name: "switch-primary", target: postgresServers, stops: true, inflict: switchPrimary},
			fault{name: "fail-over-primary", target: postgresServers, stops: true, inflict: failOverPrimary})
	}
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
