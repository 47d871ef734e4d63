// A TTL alone fixes nothing, but it bounds everything: no row stays old for longer.
//
// It leaves open stale reads after every write, until the entry expires.

package pattern

import "context"

func ttlOnlyPattern() Pattern {
	return Pattern{
		Name:       "ttl-only",
		How:        "Readers fill the cache from the replica when they find it empty. Writers only commit.",
		LeavesOpen: "Every write leaves the old row cached until its TTL.",
		open:       func(env Env) (Strategy, error) { return newTTLOnly(env), nil },
	}
}

type ttlOnly struct{ cacheAside }

func newTTLOnly(env Env) ttlOnly { return ttlOnly{cacheAside{newEntries(env)}} }

func (ttlOnly) Write(ctx context.Context, _ string, commit Commit) error {
	_, err := commit(ctx)
	return err
}
