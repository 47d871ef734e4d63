// Unlocking before the commit is a mistake, and an easy one where a framework
// commits once the method has returned: the method locks, updates, deletes and
// unlocks, all inside the transaction. Nobody sees the UPDATE before the
// commit, so here it travels with the commit.
//
// It leaves open what the lock was for: a reader gets in between, and caches the old row.

package pattern

import "context"

func unlockBeforeCommitPattern() Pattern {
	return Pattern{
		Name:       "unlock-before-commit",
		How:        "Readers are rwlock's. The writer locks, deletes the key and unlocks inside its transaction, which commits afterwards.",
		LeavesOpen: "Any read between the unlock and the commit caches the old row for as long as it is read.",
		Mistake:    true,
		open:       func(env Env) (Strategy, error) { return unlockBeforeCommit{newRWLock(env)}, nil },
	}
}

type unlockBeforeCommit struct{ rwLock }

func (u unlockBeforeCommit) Write(ctx context.Context, key string, commit Commit) error {
	if key == "" { // A create locks nothing.
		return u.rwLock.Write(ctx, key, commit)
	}
	unlock := u.locks.write(ctx, key)
	_ = u.delete(ctx, []Row{{Key: key}})
	unlock()
	_, err := commit(ctx)
	return err
}
