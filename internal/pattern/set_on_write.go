// Set-on-write is a mistake. It fixes the miss that follows each write.
//
// It leaves open all that cache-aside does, and adds a race: two writers can
// commit in one order and reach Redis in the other.

package pattern

import "context"

func setOnWritePattern() Pattern {
	return Pattern{
		Name:       "set-on-write",
		How:        "Cache-aside, but the writer stores its new row rather than delete the key.",
		LeavesOpen: "Two writers can reach Redis out of order, which leaves the older row cached until its TTL.",
		Mistake:    true,
		open:       func(env Env) (Strategy, error) { return setOnWrite{cacheAside{newEntries(env)}}, nil },
	}
}

type setOnWrite struct{ cacheAside }

func (s setOnWrite) Write(ctx context.Context, _ string, commit Commit) error {
	rows, err := commit(ctx)
	if err != nil { // Nobody may know what the rows hold now.
		_ = s.delete(ctx, rows)
		return err
	}
	_ = s.overwrite(ctx, rows, s.opts.TTL)
	return nil
}
