package tenancy

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"example.com/shelflife/internal/cache"
	"example.com/shelflife/internal/wait"
)

// A Tenant is one instance's hold on its keys.
type Tenant struct {
	// Prefix starts them.
	Prefix string

	opts Options
	// finishedUntil is counted from started, so that it follows the monotonic clock.
	started       time.Time
	finishedUntil atomic.Int64

	latest  atomic.Pointer[record]
	arrived time.Time // at the latest record's place
	// When the present run of rivals' signatures began, and when one was last seen.
	firstRival, lastRival time.Time
	yielded               bool

	purgeOwed chan struct{}
	stop      context.CancelFunc
	running   sync.WaitGroup
}

func settle(ctx context.Context, opts Options, here record, stale bool) (*Tenant, error) {
	t := &Tenant{Prefix: Prefix(opts.Prefix, here.id), opts: opts, started: here.asked, arrived: here.asked, purgeOwed: make(chan struct{}, 1)}
	t.note(here)
	if stale {
		if t.purge(ctx) != nil {
			t.owePurge()
		}
	} else if here.cachedEra == "" {
		if err := t.recordCached(ctx, here.era); err != nil {
			return nil, err
		}
	}
	t.sign(ctx, here)

	ctx, t.stop = context.WithCancel(context.WithoutCancel(ctx))
	t.running.Go(func() { t.payPurges(ctx) })
	t.running.Go(func() {
		for wait.For(ctx, pollInterval) {
			if err := t.poll(ctx); err != nil {
				opts.Evict(err)
				return
			}
		}
	})
	return t, nil
}

// Close comes after the last request. If the instance gave way to rivals, it removes what it left among their keys.
func (t *Tenant) Close() {
	t.stop()
	t.running.Wait()
	if !t.yielded {
		ctx, cancel := context.WithTimeout(context.Background(), pollInterval/2)
		defer cancel()
		_ = t.poll(ctx) // The last signature should cover the last write.
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	if err := cache.PurgePrefix(ctx, t.opts.Redis, t.Prefix); err != nil {
		t.opts.Logger.Error("the other database's cache may hold this one's rows: run `server purge`", "cause", err)
	}
}

// poll fails only if the instance must stop.
func (t *Tenant) poll(ctx context.Context) error {
	before := t.latest.Load()
	here, err := readRecordAfter(ctx, t.opts.DB, before.era, before.progress)
	if err != nil {
		return nil //nolint:nilerr // The probes report an outage, and "finished" lapses.
	}
	if Prefix(t.opts.Prefix, here.id) != t.Prefix {
		return errors.New("the catalog's id has changed, and with it its keys: start this instance again")
	}
	if here.place != before.place {
		t.arrived = here.asked
	}
	t.note(here)
	if here.intruded && exec(ctx, t.opts.DB, reopenSQL) == nil {
		t.opts.Logger.Error("the first release was started without `server upgrade undo`, so reads may have been stale: the catalog is upgrading again")
	}
	if here.era != before.era {
		t.owePurge() // Even if another instance has purged, this one may have read the old primary since.
	}
	t.sign(ctx, here)
	if t.yielded = t.lastRival.Sub(t.firstRival) > followTime+silence; t.yielded {
		return errShared(t.Prefix)
	}
	return nil
}

func (t *Tenant) note(here record) {
	t.latest.Store(&here)
	var until time.Duration
	if !here.upgrading && !here.intruded {
		until = here.asked.Sub(t.started) + finishedFor
	}
	t.finishedUntil.Store(int64(until))
}

// sign also looks out for rivals that Join could not see, as while Redis or their primary was
// down. Whoever came later gives way.
func (t *Tenant) sign(ctx context.Context, here record) {
	ours := signature{Place: here.place, Era: here.era, Progress: here.progress, Since: t.arrived.UnixMilli(), At: time.Now().UnixMilli()}
	theirs, err := sign(ctx, t.opts.Redis, t.Prefix, ours)
	if err != nil || theirs.Place == "" || theirs.Place == ours.Place || theirs.Since > ours.Since {
		return
	}
	if time.Since(t.lastRival) > silence {
		t.firstRival = time.Now()
	}
	t.lastRival = time.Now()
}

func (t *Tenant) owePurge() {
	select {
	case t.purgeOwed <- struct{}{}:
	default:
	}
}

// payPurges runs apart from the polls, which a long purge must not hold up.
func (t *Tenant) payPurges(ctx context.Context) {
	for {
		select {
		case <-t.purgeOwed:
			if t.purge(ctx) != nil && wait.For(ctx, pollInterval) {
				t.owePurge()
			}
		case <-ctx.Done():
			return
		}
	}
}

func (t *Tenant) purge(ctx context.Context) error {
	era := t.latest.Load().era
	if err := cache.PurgePrefix(ctx, t.opts.Redis, t.Prefix); err != nil {
		return err
	}
	t.opts.Logger.Warn("purged the cache, as the database has been failed over, restored or restarted", "era", era)
	return t.recordCached(ctx, era)
}

func (t *Tenant) recordCached(ctx context.Context, era string) error {
	return exec(ctx, t.opts.DB, `UPDATE catalog SET cached_era = era WHERE era::text = $1`, era)
}
