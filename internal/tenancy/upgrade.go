package tenancy

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"

	"example.com/shelflife/internal/cache"
	"example.com/shelflife/internal/postgres"
	"example.com/shelflife/internal/wait"
)

// finishedFor is how long an instance believes "finished" after it asked.
const finishedFor = 5 * time.Second

const reopenSQL = `UPDATE catalog SET upgrading = true`

// Upgrading reports whether instances of the first release may be running: the catalog says so,
// or has not lately said otherwise.
func (t *Tenant) Upgrading() bool { return int64(time.Since(t.started)) >= t.finishedUntil.Load() }

// Upgrading reads the catalog's upgrade state.
func Upgrading(ctx context.Context, db *postgres.DB) (bool, error) {
	upgrading, err := holds(ctx, db, `upgrading FROM catalog`)
	return upgrading, explainOldSchema(err)
}

// FinishUpgrade lets instances rely on what the first release does not do. It purges first, as
// that one's writes have not been invalidating tags.
func FinishUpgrade(ctx context.Context, db *postgres.DB, client redis.UniversalClient, prefix string) error {
	if upgrading, err := Upgrading(ctx, db); err != nil || !upgrading {
		return err
	}
	// The sessions of an instance that has just stopped take a moment to end.
	for start := time.Now(); ; {
		present, err := holds(ctx, db, firstReleaseHereSQL)
		if err != nil {
			return err
		}
		if !present {
			break
		}
		if time.Since(start) > 2*time.Second {
			return errors.New("an instance of the first release is still connected (application_name shelflife in pg_stat_activity): stop it first")
		}
		if !wait.For(ctx, 100*time.Millisecond) {
			return ctx.Err()
		}
	}
	if err := cache.PurgePrefix(ctx, client, prefix); err != nil {
		return fmt.Errorf("purge the cache: %w", err)
	}
	return exec(ctx, db, `UPDATE catalog SET upgrading = false`)
}

// UndoUpgrade returns once no instance can still believe "finished", even one that is frozen or
// cut off from the database.
func UndoUpgrade(ctx context.Context, db *postgres.DB) error {
	// It waits even if the state was set already, as by a run that was interrupted.
	if err := exec(ctx, db, reopenSQL); err != nil {
		return explainOldSchema(err)
	}
	wait.For(ctx, finishedFor+finishedFor/10)
	return ctx.Err()
}
