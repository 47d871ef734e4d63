package pg

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"example.com/shelflife/internal/cache/flight"
	"example.com/shelflife/internal/wait"
)

const (
	// A replica that takes longer than probeInterval to tell its position is down.
	probeInterval = 250 * time.Millisecond
	// maxReplicaWait is the longest that a read waits for the replica to catch up.
	maxReplicaWait = 100 * time.Millisecond
	// stuckAfter leaves the probe time to see the position that a read depends on.
	stuckAfter = time.Second

	beginRead = `BEGIN ISOLATION LEVEL READ COMMITTED`
)

// Reason says why the replica could not serve a fresh read.
type Reason string //nolint:errname // It is first a metric's label, and an error only on its way there.

// The reasons.
//
//nolint:errname // As for their type.
const (
	ReplicaDown     Reason = "down"
	ReplicaBehind   Reason = "behind"
	ReplicaDiverged Reason = "diverged" // it does not follow this primary
	ReplicaFailed   Reason = "failed"
)

func (r Reason) Error() string { return "replica " + string(r) }

// replica is a pool, and what probes have learnt of its server, so that no read has to find out
// that it is frozen or far behind. That only guides reads: each one checks the position itself.
type replica struct {
	pool  *pgxpool.Pool
	gauge *pgxpool.Pool // apart from pool, so that a busy replica does not look like a dead one
	polls flight.Group[position]

	alive        atomic.Pointer[context.Context]
	markDown     context.CancelFunc
	seen         atomic.Pointer[position]
	catchUp      atomic.Int64 // how long it last took to reach the primary's position
	serializable atomic.Bool  // is its default level

	stop    context.CancelFunc
	probing sync.WaitGroup
}

func watchReplica(ctx context.Context, pool *pgxpool.Pool, flushed func(context.Context) (position, error)) (r *replica, err error) {
	config := gaugeConfig(pool)
	config.ConnConfig.DefaultQueryExecMode = pgx.QueryExecModeExec // prepares nothing ahead of the BEGIN
	r = &replica{pool: pool}
	if r.gauge, err = pgxpool.NewWithConfig(ctx, config); err != nil {
		return nil, err
	}
	r.seen.Store(&position{})
	r.markUp()
	connecting, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	_ = r.gauge.Ping(connecting) // The first probe has no time to connect, and will see a failure too.
	r.probeLife(ctx)

	ctx, r.stop = context.WithCancel(context.WithoutCancel(ctx))
	// Apart, as a silent primary must not stop the watch on the replica's life.
	for _, probe := range []func(){func() { r.probeLife(ctx) }, func() { r.probeLag(ctx, flushed) }} {
		r.probing.Go(func() {
			for wait.For(ctx, probeInterval) {
				probe()
			}
		})
	}
	return r, nil
}

func (r *replica) close() {
	r.stop()
	r.probing.Wait()
	r.gauge.Close()
}

// life returns a context that ends when the replica is found to be down.
func (r *replica) life() context.Context { return *r.alive.Load() }

func (r *replica) lastSeen() position { return *r.seen.Load() }

func (r *replica) lag() time.Duration { return time.Duration(r.catchUp.Load()) }

func (r *replica) markUp() {
	alive, markDown := context.WithCancel(context.Background())
	r.markDown = markDown
	r.alive.Store(&alive)
}

func (r *replica) probeLife(ctx context.Context) {
	if _, err := r.poll(ctx); Unavailable(err) {
		r.markDown()
	} else if r.life().Err() != nil {
		r.markUp()
	}
}

func (r *replica) probeLag(ctx context.Context, flushed func(context.Context) (position, error)) {
	if r.life().Err() != nil {
		return
	}
	if target, err := flushed(ctx); err == nil {
		if took, err := r.follow(ctx, target, maxReplicaWait); err == nil {
			r.catchUp.Store(int64(took))
		}
	}
}

// await returns nil once the replica has reached target. It waits only if the read is patient and
// the replica is likely to make it.
func (r *replica) await(ctx context.Context, target position, patient bool) error {
	var wait time.Duration
	if patient && r.lag() < maxReplicaWait {
		wait = maxReplicaWait
	}
	_, err := r.follow(ctx, target, wait)
	return err
}

// follow polls until the replica has reached target. It took no time if the first answer says so.
func (r *replica) follow(ctx context.Context, target position, patience time.Duration) (took time.Duration, err error) {
	if r.lastSeen().reached(target) {
		return 0, nil
	}
	for start := time.Now(); ; took = time.Since(start) {
		at, err := r.poll(ctx)
		if err == nil {
			err = at.shortOf(target)
		}
		if !errors.Is(err, ReplicaBehind) || patience == 0 {
			return took, err
		}
		if took >= patience {
			r.catchUp.Store(int64(took)) // Nobody else need wait in vain.
			return took, err
		}
		if !wait.For(ctx, min(time.Millisecond+took/8, patience-took)) {
			return took, ctx.Err()
		}
	}
}

// poll asks for the replica's position. Concurrent callers share one query.
func (r *replica) poll(ctx context.Context) (position, error) {
	at, _, err := r.polls.Do(ctx, "", func(ctx context.Context) (at position, err error) {
		ctx, cancel := context.WithTimeout(ctx, probeInterval)
		defer cancel()
		var serializable bool
		var batch pgx.Batch
		batch.Queue(beginRead)
		batch.Queue(replayedSQL + `, current_setting('default_transaction_isolation') = 'serializable'`).QueryRow(func(row pgx.Row) error {
			return row.Scan(&at.System, &at.Timeline, &at.LSN, &serializable)
		})
		batch.Queue("COMMIT")
		if err := r.gauge.SendBatch(ctx, &batch).Close(); err != nil {
			return at, fmt.Errorf("%w: %w", ReplicaFailed, err)
		}
		r.serializable.Store(serializable)
		r.seen.Store(&at)
		return at, nil
	})
	return at, err
}
