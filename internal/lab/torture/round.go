package torture

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"example.com/shelflife/internal/lab/torture/history"
	"example.com/shelflife/internal/wait"
)

// calm is the time under full load before the faults, and after a mixture of them.
const calm = 100 * time.Millisecond

// crew is the clients of each instance. They are its own, so that a frozen one holds up no others.
var crew = []struct {
	ofProfiles, writes bool
	act                act
}{
	{act: readInBursts(1)}, {act: readInBursts(32)}, {act: readInBursts(32)},
	{writes: true, act: (*client).write}, {writes: true, act: (*client).write},
	{ofProfiles: true, act: readInBursts(8)},
	{ofProfiles: true, writes: true, act: (*client).write},
}

// A round is a spell of load and faults on products of its own, and then the wait for the cache to be right.
type round struct {
	cluster *cluster
	number  int
	start   time.Time

	products, profiles shelf
	categories         []string
	lastMark           atomic.Int64

	plan    plan
	healing time.Duration

	mu      sync.Mutex
	history history.Round
	notes   []notes
}

func newRound(c *cluster, number int) *round {
	return &round{
		cluster: c, number: number, start: time.Now(),
		categories: []string{fmt.Sprint("cups-", number), fmt.Sprint("pots-", number)},
		history:    history.Round{Linearizable: c.opts.Linearizable},
	}
}

func (r *round) now() time.Duration { return time.Since(r.start) }

// newMark returns a number that no other write of the round has.
func (r *round) newMark() int64 { return r.lastMark.Add(1) }

func (r *round) newSKU(mark int64) string      { return fmt.Sprintf("R%d-%d", r.number, mark) }
func (r *round) newProfileID(mark int64) int64 { return -(int64(r.number)*1_000_000 + mark) }
func (r *round) category() string              { return pick(r.categories) }

func isProfile(id int64) bool { return id < 0 }

func (r *round) keep(seen notes) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.notes = append(r.notes, seen)
}

// play fills in the round's history and notes.
func (r *round) play(ctx context.Context, p plan) error {
	r.plan = p
	reading, stopReading := context.WithCancel(ctx)
	writing, stopWriting := context.WithCancel(ctx)
	var readers, writers sync.WaitGroup
	defer readers.Wait()
	defer stopReading()
	for _, in := range r.cluster.instances {
		for _, member := range crew {
			group, until := &readers, reading
			if member.writes {
				group, until = &writers, writing
			}
			group.Go(func() { r.newClient(in, member.ofProfiles).repeat(until, member.act) })
		}
	}

	err := r.strikeAll(ctx, stopWriting)
	wait.For(writing, calm)
	stopWriting()
	writers.Wait()
	if err := errors.Join(err, r.cluster.crashes()); err != nil {
		return err
	}
	return errors.Join(r.settle(ctx, func() { stopReading(); readers.Wait() }), ctx.Err())
}

// strikeAll follows the plan, once there are products to harm.
func (r *round) strikeAll(ctx context.Context, stopWriting func()) error {
	for min(len(r.products.known()), len(r.profiles.known())) < busyProducts && wait.For(ctx, retryPause) {
		if r.now() > patience {
			return errors.New("the instances create no products, or no profiles")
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
	if !wait.For(ctx, calm+s.after) {
		return nil
	}
	a := &attack{strike: s, round: r, instance: r.cluster.instances[s.victim], wait: func() {
		wait.For(ctx, s.hold)
		if r.plan.solo() {
			stopWriting()
		}
	}}
	// Even after Ctrl-C the fault is undone, to release the requests that it holds.
	inflicting, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
	defer cancel()
	fault := history.Fault{Name: s.name, Start: r.now()}
	if s.server == "" && !s.alone {
		fault.Instance = a.instance.number
	}
	if err := s.inflict(inflicting, a); err != nil {
		return fmt.Errorf("%s: %w", s.name, err)
	}
	fault.End = r.now()

	r.mu.Lock()
	defer r.mu.Unlock()
	r.history.Faults = append(r.history.Faults, fault)
	return nil
}
