// Package pattern holds the classic ways to keep a cache in step with a
// database, one to a file. Each is written as it is taught, flaws included, so
// that the lab can show what it fixes and what it leaves open.
//
// Read cache_aside.go first: the others are told as changes to it. Their plumbing
// is in entries.go, batch.go, locks.go, sink.go, delayed.go, replay.go and copies.go.
// For a cache to use, see package shelflife instead.
package pattern

import (
	"fmt"
	"slices"
	"strings"
)

// Strategy is one instance's cache. One that is also a Sink expects a relay to feed it.
type Strategy interface {
	Cache
	// Close stops its background work.
	Close()
}

// Pattern describes a strategy, and can open it.
type Pattern struct {
	Name string `json:"name"`
	// How says how it works, and LeavesOpen what can still go wrong that guarded prevents.
	How        string `json:"how"`
	LeavesOpen string `json:"leaves_open"`
	// Mistake marks a pattern that exists only to show a bug.
	Mistake bool `json:"mistake"`
	// NeedsRelay marks a pattern whose writers leave the cache to the relay.
	NeedsRelay bool `json:"-"`
	// UsesDelay marks a pattern to which Options.Delay makes a difference.
	UsesDelay bool `json:"uses_delay"`

	open func(Env) (Strategy, error)
}

// All returns every pattern, from the plainest to guarded.
func All() []Pattern {
	return []Pattern{
		ttlOnlyPattern(), cacheAsidePattern(), setOnWritePattern(), deleteFirstPattern(), doubleDeletePattern(),
		cdcPattern(), cdcReplicaPattern(), cdcUpdatePattern(), cdcPayloadPattern(), cdcVersionedPattern(),
		leasePattern(), leaseFixedTokenPattern(), leaseMarkerPattern(), versionedPattern(), versionedNoTombstonePattern(),
		localDCLPattern(), globalDCLPattern(), mutexPattern(), rwLockPattern(), unlockBeforeCommitPattern(), localCopyPattern(), queuePattern(),
		guardedPattern(),
	}
}

// Find returns the pattern with this name. Its error lists the names.
func Find(name string) (Pattern, error) {
	all := All()
	if i := slices.IndexFunc(all, func(p Pattern) bool { return p.Name == name }); i >= 0 {
		return all[i], nil
	}
	names := make([]string, len(all))
	for i, p := range all {
		names[i] = p.Name
	}
	return Pattern{}, fmt.Errorf("there is no strategy %q: choose one of %s", name, strings.Join(names, ", "))
}

// Classic reports whether the pattern is written here. Guarded is only listed: package app assembles it.
func (p Pattern) Classic() bool { return p.open != nil }

// Open starts one instance of a classic pattern. It does not contact Redis.
func (p Pattern) Open(env Env) (Strategy, error) {
	if !p.Classic() {
		return nil, fmt.Errorf("%s is not a classic pattern", p.Name)
	}
	env.Options = env.withDefaults()
	return p.open(env)
}

func guardedPattern() Pattern {
	return Pattern{
		Name: "guarded",
		How:  "The default. Each change is in a log on the primary, which every instance polls, and an entry is served only if the log has no later change.",
	}
}
