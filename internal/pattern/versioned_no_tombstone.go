// Versions without a tombstone are a mistake. They fix two readers that store out of order.
//
// They leave open the very races that versions are for: the delete takes the
// version with it, so an old row finds nothing to lose against.

package pattern

import "context"

func versionedNoTombstonePattern() Pattern {
	return Pattern{
		Name:       "versioned-no-tombstone",
		How:        "Readers store as under versioned, but the writer deletes the key.",
		LeavesOpen: "A slow reader or a lagging replica finds no version to compare with, and its old row stays until its TTL.",
		Mistake:    true,
		open:       func(env Env) (Strategy, error) { return versionedNoTombstone{versioned{newEntries(env)}}, nil },
	}
}

type versionedNoTombstone struct{ versioned }

func (v versionedNoTombstone) Write(ctx context.Context, _ string, commit Commit) error {
	rows, err := commit(ctx)
	_ = v.delete(ctx, rows)
	return err
}
