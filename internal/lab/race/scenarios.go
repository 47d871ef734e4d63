package race

import (
	"fmt"
	"strings"
	"time"
)

// Scenario is a schedule to force on a strategy.
type Scenario struct {
	Name string `json:"name"`
	// Story tells the schedule, and which instance each actor uses.
	Story string `json:"story"`
	// Warm says that the product is cached when the scenario starts.
	Warm bool `json:"warm"`
	// CountsLoads says that the question is the number of database reads.
	CountsLoads bool `json:"counts_loads"`

	// outlastsLockWait says that a pause is longer than guarded waits for its read/write lock.
	outlastsLockWait bool
	// noProduct says that the id is one that was never created.
	noProduct bool
	script    func(*run)
}

// The pauses lie around double-delete's 500 ms, and below the marker's 2 s and the tombstone's 10 s.
const (
	shortPause  = 100 * time.Millisecond
	middlePause = 300 * time.Millisecond // past guarded's wait for a lock
	longPause   = time.Second

	crowd = 12
)

// Scenarios returns all of them.
func Scenarios() []Scenario {
	return []Scenario{{
		Name: "racing-writers", Warm: true, script: racingWriters,
		Story: "A writer on A commits, and is held before it touches the cache. Meanwhile a second writer, on B, does all of its work.",
	}, {
		Name: "read-during-write", Warm: true, script: readDuringWrite,
		Story: "The lab stops a writer on A that is about to commit. Meanwhile a reader on B does a whole read.",
	}, {
		Name: "paused-reader", script: pausedReader(shortPause),
		Story: "The lab stops a reader on A between its load and its store, while a writer on B changes the row. The stop lasts 100 ms, within double-delete's delay.",
	}, {
		Name: "paused-reader-long", outlastsLockWait: true, script: pausedReader(longPause),
		Story: "The lab stops a reader on A between its load and its store, while a writer on B changes the row. The stop lasts 1 s, past double-delete's delay.",
	}, {
		Name: "lease-reuse", script: leaseReuse,
		Story: "The lab stops a reader on A between its load and its store, while a writer on B changes the row. It is let go once a second reader, on B, has begun to refill the key.",
	}, {
		Name: "replica-lag", Warm: true, script: replicaLag(shortPause),
		Story: "Replay is paused. A writer on A changes the row, and readers on B keep asking for it. Replay resumes after 100 ms, within double-delete's delay.",
	}, {
		Name: "replica-lag-long", Warm: true, script: replicaLag(longPause),
		Story: "Replay is paused. A writer on A changes the row, and readers on B keep asking for it. Replay resumes after 1 s, past double-delete's delay.",
	}, {
		Name: "lost-invalidation", Warm: true, script: lostInvalidation,
		Story: "A writer on A commits, and its instance dies before it can tell the cache.",
	}, {
		Name: "evicted-tombstone", outlastsLockWait: true, script: evictedTombstone,
		Story: "The lab stops a reader on A for 300 ms between its load and its store. A writer on B changes the row, and then Redis evicts the key.",
	}, {
		Name: "expired-lock", script: expiredLock,
		Story: "A reader on A loads the old row, is held, and loses any locks that it has. A writer on B changes the row.",
	}, {
		Name: "raw-sql", Warm: true, script: rawSQL,
		Story: "Someone changes the row with SQL, and the service is not told.",
	}, {
		Name: "stale-hot-key", Warm: true, script: staleHotKey,
		Story: "Someone changes the row with SQL. Readers on B ask for it every 4 minutes, until well past its TTL of 10.",
	}, {
		Name: "stampede", CountsLoads: true, script: stampede,
		Story: "Twelve readers, half on A and half on B, miss the same key. No load ends until all of them have arrived.",
	}, {
		Name: "missing-id", CountsLoads: true, noProduct: true, script: missingID,
		Story: "Twelve readers, on A and B by turns, ask one after another for an id that does not exist.",
	}}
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

func racingWriters(r *run) {
	first := r.write(r.a, afterCommit)
	r.write(r.b, nowhere)
	r.release(first)
	aftermath(r)
}

func readDuringWrite(r *run) {
	writer := r.write(r.a, beforeCommit)
	r.read(r.b, nowhere)
	r.release(writer)
	aftermath(r)
}

func pausedReader(pause time.Duration) func(*run) {
	return func(r *run) {
		reader := r.read(r.a, afterLoad)
		r.write(r.b, nowhere)
		r.runRelay()
		r.pass(pause)
		r.release(reader)
		aftermath(r)
	}
}

func leaseReuse(r *run) {
	first := r.read(r.a, afterLoad)
	r.write(r.b, nowhere)
	r.runRelay()
	second := r.read(r.b, afterLoad)
	r.release(first)
	r.read(r.a, nowhere)
	r.release(second)
	aftermath(r)
}

func replicaLag(lag time.Duration) func(*run) {
	return func(r *run) {
		r.pauseReplay()
		r.write(r.a, nowhere)
		r.runRelay()
		r.read(r.b, nowhere)
		r.pass(lag)
		r.read(r.b, nowhere)
		r.resumeReplay()
		aftermath(r)
	}
}

func lostInvalidation(r *run) {
	r.kill(r.write(r.a, afterCommit))
	r.expireLocks()
	aftermath(r)
}

func evictedTombstone(r *run) {
	reader := r.read(r.a, afterLoad)
	r.write(r.b, nowhere)
	r.pass(middlePause)
	r.runRelay()
	r.evict()
	r.release(reader)
	aftermath(r)
}

func expiredLock(r *run) {
	reader := r.read(r.a, afterLoad)
	r.expireLocks()
	r.write(r.b, nowhere)
	r.runRelay()
	r.release(reader)
	aftermath(r)
}

func rawSQL(r *run) {
	r.updateBySQL()
	aftermath(r)
}

func staleHotKey(r *run) {
	r.updateBySQL()
	r.read(r.b, nowhere)
	r.runRelay()
	for range 4 {
		r.pass(4 * time.Minute)
		r.read(r.b, nowhere)
	}
}

func stampede(r *run) {
	readers := make([]*actor, crowd)
	for i := range readers {
		readers[i] = r.read(r.either(i), afterLoad)
	}
	for _, reader := range readers {
		r.release(reader)
	}
}

func missingID(r *run) {
	for i := range crowd {
		r.read(r.either(i), nowhere)
	}
}

// aftermath reads before anything in the background has had its turn, and again after.
func aftermath(r *run) {
	r.read(r.b, nowhere)
	r.runRelay()
	r.pass(longPause)
	r.read(r.b, nowhere)
}
