package postgres

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
)

const (
	// A replica that takes longer than probeInterval to answer a ping is down.
	probeInterval = 250 * time.Millisecond
	// replicaPatience is for a replica that answers pings but not a read, as behind a table lock.
	replicaPatience = time.Second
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

// replica is a pool and a probe. The probe finds a frozen server, so that no read has to.
type replica struct {
	pool *pgxpool.Pool
	// probe is a pool of one, so that a busy replica does not look like a dead one.
	probe *pgxpool.Pool

	alive    atomic.Pointer[context.Context]
	markDown context.CancelFunc

	stop   context.CancelFunc
	prober sync.WaitGroup
}

func openReplica(ctx context.Context, url string) (*replica, error) {
	config, err := poolConfig(url)
	if err != nil {
		return nil, fmt.Errorf("replica: %w", err)
	}
	r := &replica{}
	if r.pool, err = pgxpool.NewWithConfig(ctx, config); err != nil {
		return nil, fmt.Errorf("replica: %w", err)
	}
	if r.probe, err = sidePool(ctx, config, 1); err != nil {
		r.pool.Close()
		return nil, fmt.Errorf("replica: %w", err)
	}

	r.markUp()
	r.check(ctx, 2*time.Second) // The first probe has to connect too.
	ctx, r.stop = context.WithCancel(context.WithoutCancel(ctx))
	r.prober.Go(func() {
		for {
			select {
			case <-time.After(probeInterval):
				r.check(ctx, probeInterval)
			case <-ctx.Done():
				return
			}
		}
	})
	return r, nil
}

func (r *replica) close() {
	r.stop()
	r.prober.Wait()
	r.probe.Close()
	r.pool.Close()
}

// life returns a context that ends when the replica is found to be down.
func (r *replica) life() context.Context { return *r.alive.Load() }

func (r *replica) markUp() {
	alive, markDown := context.WithCancel(context.Background())
	r.markDown = markDown
	r.alive.Store(&alive)
}

func (r *replica) check(ctx context.Context, timeout time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	if r.probe.Ping(ctx) != nil {
		r.markDown()
	} else if r.life().Err() != nil {
		r.pool.Reset() // Its connections may be to a server that has since restarted.
		r.markUp()
	}
}

// readAt runs read if the replica has replayed up to target.
func (r *replica) readAt(ctx context.Context, target Position, read func(context.Context, Querier) error) error {
	life := r.life()
	if life.Err() != nil {
		return ReplicaDown
	}
	ctx, cancel := context.WithTimeout(ctx, replicaPatience)
	defer cancel()
	defer context.AfterFunc(life, cancel)()

	// One connection for the check and the read, as the URL may stand for several replicas.
	return r.pool.AcquireFunc(ctx, func(conn *pgxpool.Conn) error {
		if err := checkReplayed(ctx, conn, target); err != nil {
			return err
		}
		return read(ctx, conn)
	})
}

// checkReplayed is a statement of its own, before the read, because a statement
// takes its snapshot before it evaluates the replay position. A connection
// remembers its last position, which saves the round trip while nothing is written.
func checkReplayed(ctx context.Context, conn *pgxpool.Conn, target Position) error {
	memory := conn.Conn().PgConn().CustomData()
	if last, ok := memory["replayed"].(Position); ok && last.reached(target) {
		return nil
	}
	replayed, err := queryPosition(ctx, conn, replayedSQL)
	if err != nil {
		return err
	}
	memory["replayed"] = replayed
	if !replayed.sameHistory(target) {
		return ReplicaDiverged
	}
	if !replayed.reached(target) {
		return ReplicaBehind
	}
	return nil
}
