package torture

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"example.com/shelflife/internal/lab/torture/history"
)

const (
	readersEach, writersEach = 6, 2 // per instance, so that a frozen one holds up only its own

	// calm is the time under full load before the faults, and after a mixture of them.
	calm = 100 * time.Millisecond
	// healWithin is what "right again within seconds" is held to. The TTL is ten minutes.
	healWithin = 10 * time.Second
)

// A round is a spell of load and faults on products of its own, and then the wait for the cache to be right.
type round struct {
	cluster *cluster
	number  int
	start   time.Time
	shelf   *shelf

	plan    plan
	healing time.Duration

	mu                   sync.Mutex
	history              history.Round
	operations, failures history.Counts
}

func newRound(c *cluster, opts Options, number int) *round {
	return &round{
		cluster: c, number: number, start: time.Now(),
		shelf:      &shelf{category: fmt.Sprint("round-", number)},
		history:    history.Round{Instances: instances, Linearizable: opts.Linearizable},
		operations: history.Counts{}, failures: history.Counts{},
	}
}

func (r *round) now() time.Duration { return time.Since(r.start) }

func (r *round) keep(ops ...history.Op) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.history.Ops = append(r.history.Ops, ops...)
}

// play fills in the round's history.
func (r *round) play(ctx context.Context, p plan) error {
	r.plan = p
	reading, stopReading := context.WithCancel(ctx)
	writing, stopWriting := context.WithCancel(ctx)
	var readers, writers sync.WaitGroup
	defer readers.Wait()
	defer stopReading()
	for _, in := range r.cluster.instances {
		for range readersEach {
			readers.Go(func() { r.newClient(in).repeat(reading, (*client).read) })
		}
		for range writersEach {
			writers.Go(func() { r.newClient(in).repeat(writing, (*client).write) })
		}
	}

	err := r.strikeAll(ctx, stopWriting)
	sleep(writing, calm)
	stopWriting()
	writers.Wait()
	if err := errors.Join(err, r.cluster.crashes()); err != nil {
		return err
	}
	return errors.Join(r.settle(ctx), ctx.Err())
}

// strikeAll follows the plan, once there are products to harm.
func (r *round) strikeAll(ctx context.Context, stopWriting func()) error {
	for len(r.shelf.known()) < busyProducts && sleep(ctx, retryPause) {
		if r.now() > patience {
			return errors.New("the instances create no products")
		}
	}
	var strikes errgroup.Group
	for _, s := range r.plan {
		strikes.Go(func() error { return r.strike(ctx, s, stopWriting) })
	}
	return strikes.Wait()
}

// strike makes one fault and undoes it. If it is alone, the writes stop before
// it is undone: a later write would hide a stale entry by invalidating it.
func (r *round) strike(ctx context.Context, s strike, stopWriting func()) error {
	if !sleep(ctx, calm+s.after) {
		return nil
	}
	a := &attack{strike: s, round: r, instance: r.cluster.instances[s.victim], wait: func() {
		sleep(ctx, s.hold)
		if r.plan.solo() {
			stopWriting()
		}
	}}
	// Even after Ctrl-C the fault is undone, to release the requests that it holds.
	inflicting, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
	defer cancel()
	fault := history.Fault{Name: s.name, Start: r.now()}
	if s.server == "" {
		fault.Name += fmt.Sprint(" on instance ", a.instance.number)
	}
	if err := s.inflict(inflicting, a); err != nil {
		return fmt.Errorf("%s: %w", fault.Name, err)
	}
	fault.End = r.now()

	r.mu.Lock()
	defer r.mu.Unlock()
	r.history.Faults = append(r.history.Faults, fault)
	return nil
}

// settle waits until every instance gives every product's last commit, and
// then reads them all once more, for the convergence check. It only reads.
func (r *round) settle(ctx context.Context) (err error) {
	began := time.Now()
	asking, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if r.history.Commits, r.history.Rows, err = r.cluster.database.takeLedger(asking, r.shelf.category); err != nil {
		return fmt.Errorf("read the ledger: %w", err)
	}
	last := map[int64]int64{}
	for _, commit := range r.history.Commits {
		last[commit.ID] = max(last[commit.ID], commit.Version)
	}

	r.sweep(ctx, last, func(read history.Op) bool { return read.Version == last[read.ID] })
	r.healing = time.Since(began)
	time.Sleep(r.cluster.nearTTL) // A copy taken just before the healing may be served for that long.
	r.history.Settled = r.now()
	r.sweep(ctx, last, func(history.Op) bool { return true })
	return nil
}

// sweep reads each product on each instance until an answer that came through the cache will do, or healWithin is up.
func (r *round) sweep(ctx context.Context, versions map[int64]int64, willDo func(history.Op) bool) {
	ctx, cancel := context.WithTimeout(ctx, healWithin)
	defer cancel()
	var sweepers sync.WaitGroup
	for _, in := range r.cluster.instances {
		sweepers.Go(func() {
			c := r.newClient(in)
			defer c.close()
			for id := range versions {
				for {
					if read, ok := c.get(id); ok && !read.Bypassed() && willDo(read) || !sleep(ctx, retryPause) {
						break
					}
				}
			}
		})
	}
	sweepers.Wait()
}
