package tenancy

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/redis/go-redis/v9"

	"example.com/shelflife/internal/postgres"
	"example.com/shelflife/pg"
)

// Options says where an instance keeps its data.
type Options struct {
	DB    *postgres.DB
	Redis redis.UniversalClient
	// Prefix is CACHE_PREFIX. Without one, the catalog's id gives the prefix, and a copy gets a new id.
	Prefix string
	Logger *slog.Logger
	// Evict is called, once, if the instance must stop serving. It can start again.
	Evict func(cause error)
}

// Join settles which keys are this database's, and keeps them in step with it until Close.
// Redis may be down.
func Join(ctx context.Context, opts Options) (*Tenant, error) {
	here, err := readRecord(ctx, opts.DB)
	if err != nil {
		return nil, err
	}
	prefix := Prefix(opts.Prefix, here.id)
	last, rivals, redisErr := watchSignatures(ctx, opts.Redis, prefix, here) // Without Redis, a rival is found later.

	switch isCopy, err := opts.isCopy(ctx, here, rivals, redisErr == nil && last == signature{}); {
	case err != nil:
		return nil, err
	case isCopy:
		if err := opts.takeNewID(ctx, here.id); err != nil {
			return nil, err
		}
		last = signature{}
	}
	if here, err = readRecordAfter(ctx, opts.DB, last.Era, last.Progress); err != nil {
		return nil, err
	}
	if own := Prefix(opts.Prefix, here.id); own != prefix {
		opts.Logger.Warn("this database may be a copy of one that uses the same Redis, so it has taken keys of its own", "cache_prefix", own, "was", prefix)
	}

	// The first release's entries are as good as ours.
	stale := here.cachedEra != "" && here.cachedEra != here.era || last.Place != "" && last.Place != here.place
	return settle(ctx, opts, here, stale)
}

// isCopy fails for a copy that cannot be given a new id.
func (o Options) isCopy(ctx context.Context, here record, rivals, unsigned bool) (bool, error) {
	prefix := Prefix(o.Prefix, here.id)
	if rivals {
		// Instances of the first release would not notice a new id.
		if fixed, err := holds(ctx, o.DB, `$1 OR `+firstReleaseHereSQL, o.Prefix != ""); err != nil || !fixed {
			return true, err
		}
		return false, errShared(prefix)
	}
	inherited := here.cachedEra == "" || here.upgrading && here.cachedEra != here.era
	if o.Prefix != "" || !unsigned || !inherited {
		return false, nil
	}
	// The first release signs nothing, so a catalog that it has left may be a copy of one that it
	// still serves. With its slot gone the cache would be purged anyway: new keys cost nothing.
	return holds(ctx, o.DB, `EXISTS (SELECT FROM relay_state WHERE slot = $1::text)
		AND NOT EXISTS (SELECT FROM pg_replication_slots WHERE slot_name = $1::text AND database = current_database())
		AND NOT `+firstReleaseHereSQL, pg.SlotName(prefix))
}

func errShared(prefix string) error {
	return fmt.Errorf("instances on another database are using the prefix %s in this Redis, and one of the two is a copy: "+
		"give it a CACHE_PREFIX or a Redis of its own, or stop the others if this database replaces theirs", prefix)
}

// takeNewID does nothing if another instance has just done it.
func (o Options) takeNewID(ctx context.Context, old string) error {
	// A slot that came with a disk snapshot would hold the log for nobody. A role that may not drop it has made none.
	_, _ = o.DB.Control.Exec(ctx, `SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots
		WHERE slot_name = $1 AND database = current_database() AND NOT active`, pg.SlotName(Prefix("", old)))
	return exec(ctx, o.DB, `UPDATE catalog SET id = DEFAULT, cached_era = era WHERE id = $1`, old)
}
