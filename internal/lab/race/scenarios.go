package race

import (
	"fmt"
	"slices"
	"strings"
)

// Scenario is a schedule to force on a strategy.
type Scenario struct {
	Name string `json:"name"`
	// Family names the danger that it shares with its neighbours. To pass one of them proves little.
	Family string `json:"family"`
	// Story tells the schedule, and which instance each actor uses.
	Story string `json:"story"`
	// Warm says that both instances have read the product when the scenario starts.
	Warm bool     `json:"warm"`
	Asks Question `json:"asks"`
	// CountsLoads says that it asks HowManyLoads.
	CountsLoads bool `json:"counts_loads"`
	// Dials holds the setting of each dial that it has.
	Dials Dials `json:"dials,omitzero"`

	story string // with "{dial}" for each setting
	// outlastsLockWait says that a fixed pause is longer than guarded waits for its read/write lock.
	outlastsLockWait bool
	noProduct        bool // the id is one that was never created
	neighbours       int  // further products
	twoTables        bool
	split            bool // A and the relay use a Redis of their own
	script           func(*run)
}

// Question is what a scenario is meant to find out.
type Question string

// The questions.
const (
	HowIsTheCacheLeft Question = "cache"
	HowManyLoads      Question = "loads"
	WhoWaits          Question = "wait"
	DoLoadsBunch      Question = "burst"
)

const (
	stopsAReader = "The lab stops a reader on A between its load and its store, and a writer on B sets out to change the row. "
	stopsReplay  = "Replay is paused. A writer on A changes the row"
)

// Scenarios returns all of them.
func Scenarios() []Scenario {
	return slices.Concat(family("write order", []Scenario{{
		Name: "racing-writers", Warm: true, script: racingWriters,
		story: "A writer on A is held just after its commit. Meanwhile a second writer, on B, goes as far as it can.",
	}, {
		Name: "read-during-write", Warm: true, script: readDuringWrite,
		story: "The lab stops a writer on A that is about to commit. Meanwhile a reader on B asks for the product.",
	}}), family("slow readers", []Scenario{{
		Name: "paused-reader", Dials: Dials{Pause: 100, Delay: 500}, script: func(r *run) { pausedReader(r, r.b, r.scenario.setting(Pause)) },
		story: stopsAReader + "The stop lasts {pause}.",
	}, {
		Name: "paused-reader-long", outlastsLockWait: true, script: func(r *run) { pausedReader(r, r.b, longPause) },
		story: stopsAReader + "The stop lasts 1 s, past double-delete's T.",
	}, {
		Name: "one-instance", script: func(r *run) { pausedReader(r, r.a, shortPause) },
		story: "As paused-reader, but the slow reader and the writer are both on A.",
	}, {
		Name: "lease-reuse", script: leaseReuse,
		story: stopsAReader + "It is let go once a second reader, on B, has asked for the same key.",
	}, {
		Name: "evicted-tombstone", outlastsLockWait: true, script: evictedTombstone,
		story: "The lab stops a reader on A for 300 ms between its load and its store. A writer on B changes the row. If that leaves anything under the key, Redis evicts it.",
	}, {
		Name: "expired-lock", script: expiredLock,
		story: "A reader on A loads the old row and is held. If it has locks, they expire. A writer on B changes the row.",
	}}), family("replica lag", []Scenario{{
		Name: "replica-lag", Warm: true, Dials: Dials{Lag: 100, Delay: 500}, script: func(r *run) { replicaLag(r, r.scenario.setting(Lag)) },
		story: stopsReplay + ". A reader on B comes {lag} later, and only then does replay resume.",
	}, {
		Name: "replica-lag-long", Warm: true, script: func(r *run) { replicaLag(r, longPause) },
		story: stopsReplay + ". A reader on B comes 1 s later, past double-delete's T, and only then does replay resume.",
	}, {
		Name: "lagging-fill", Dials: Dials{Pause: 100, Lag: 100, Delay: 500}, script: laggingFill,
		story: stopsReplay + ". A reader on B comes {lag} later. If it has to load, it stalls for {pause} before it stores, and the replica catches up meanwhile.",
	}, {
		Name: "lag-past-marker", Warm: true, script: func(r *run) { replicaLag(r, pastMarker) },
		story: stopsReplay + ". A reader on B comes 3 s later, past the marker's 2 s, and only then does replay resume.",
	}, {
		Name: "evicted-marker", Warm: true, script: evictedMarker,
		story: stopsReplay + ". If that leaves an entry, a tombstone or a marker, Redis evicts it. A reader on B asks before replay resumes.",
	}}), family("lost messages", []Scenario{{
		Name: "lost-invalidation", Warm: true, script: lostInvalidation,
		story: "A writer on A commits, and its instance dies before it can tell the cache.",
	}, {
		Name: "failed-delete", Warm: true, script: failedDelete,
		story: "A writer on A commits, and from then on A cannot reach Redis. The writer lives on.",
	}, {
		Name: "raw-sql", Warm: true, script: rawSQL,
		story: "Someone changes the row with SQL, and the service is not told.",
	}, {
		Name: "stale-hot-key", Warm: true, script: staleHotKey,
		story: "Someone changes the row with SQL. Readers on B ask for it every 4 minutes, until well past its TTL of 10.",
	}}), family("Redis fails", []Scenario{{
		Name: "redis-rollback", Warm: true, script: redisRollback,
		story: "Redis saves a snapshot. A writer on A changes the row, and is acknowledged. Redis then starts again from that snapshot.",
	}, {
		Name: "split-redis", Warm: true, split: true, script: writeAndRelay,
		story: "A and B use two different Redis servers, as after a failover that only one of them saw. A writer on A changes the row. If there is a relay, it is on A's side.",
	}}), family("events", []Scenario{{
		Name: "reordered-events", Warm: true, script: reorderedEvents,
		story: "Two writers on A change the row, one after the other. If there is a relay, the second event reaches it first, as in a queue that is not partitioned by key.",
	}, {
		Name: "two-tables", Warm: true, twoTables: true, script: writeAndRelay,
		story: "The cached price is the product's own plus a fee from a second table. A writer on A adds a fee of $5, and notes that in the product's row.",
	}}), family("load", []Scenario{{
		Name: "stampede", Asks: HowManyLoads, script: stampede,
		story: "Twelve readers, half on A and half on B, miss the same key. No load ends until all of them have arrived.",
	}, {
		Name: "missing-id", Asks: HowManyLoads, noProduct: true, script: missingID,
		story: "Twelve readers, on A and B by turns, ask one after another for an id that does not exist.",
	}, {
		Name: "slow-neighbour", Asks: WhoWaits, neighbours: 1, script: slowNeighbour,
		story: "The lab stops a reader on A while it rebuilds product 101. Another reader on A misses product 102.",
	}, {
		Name: "mass-expiry", Asks: DoLoadsBunch, neighbours: crowd - 1, script: massExpiry,
		story: "Twelve products are cached in the same moment, for 10 minutes. Every 10 s, a reader asks for those that have expired.",
	}}))
}

func family(name string, all []Scenario) []Scenario {
	for i, s := range all {
		if s.Asks == "" {
			s.Asks = HowIsTheCacheLeft
		}
		s.Family, s.CountsLoads = name, s.Asks == HowManyLoads
		all[i] = s.told()
	}
	return all
}

// FindScenario returns the scenario with this name. Its error lists the names.
func FindScenario(name string) (Scenario, error) {
	var names []string
	for _, scenario := range Scenarios() {
		if scenario.Name == name {
			return scenario, nil
		}
		names = append(names, scenario.Name)
	}
	return Scenario{}, fmt.Errorf("there is no scenario %q: choose one of %s", name, strings.Join(names, ", "))
}
