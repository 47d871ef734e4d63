// Delete-first is a mistake. It fixes the writer that dies after its commit.
//
// It leaves open a far likelier race: any read between the delete and the
// commit puts the old row back.

package pattern

import "context"

func deleteFirstPattern() Pattern {
	return Pattern{
		Name:       "delete-first",
		How:        "Cache-aside, but the writer deletes the key before it commits.",
		LeavesOpen: "Any read between the delete and the commit caches the old row until its TTL.",
		Mistake:    true,
		open:       func(env Env) (Strategy, error) { return deleteFirst{cacheAside{newEntries(env)}}, nil },
	}
}

type deleteFirst struct{ cacheAside }

func (d deleteFirst) Write(ctx context.Context, key string, commit Commit) error {
	if key != "" {
		_ = d.delete(ctx, []Row{{Key: key}})
	}
	_, err := commit(ctx)
	return err
}
