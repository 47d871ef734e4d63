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

// calm is the time under full load before the faults.
const calm = 100 * time.Millisecond

// crew is the clients of each instance. They are its own, so that a frozen one holds up no others.
var crew = []struct {
	ofProfiles, writes bool
	act                act
}{
	{act: readInBursts(1)}, {act: readInBursts(32)}, {act: readInBursts(1024)},
	{writes: true, act: (*client).write}, {writes: true, act: (*client).write},
	{ofProfiles: true, act: readInBursts(8)}, {ofProfiles: true, act: readInBursts(1024)},
	{ofProfiles: true, writes: true, act: (*client).write},
}

// A round is a spell of load and faults on products of its own, and then the wait for full service.
type round struct {
	cluster *cluster
	number  int
	start   time.Time

	products, profiles shelf
	categories, clubs  []string
	lastMark           atomic.Int64

	plan     plan
	recovery time.Duration
	ledger   ledger

	mu      sync.Mutex
	history history.Round
	notes   []notes
}

func newRound(c *cluster, number int) *round {
	r := &round{
		cluster: c, number: number, start: time.Now(),
		categories: []string{fmt.Sprint("cups-", number), fmt.Sprint("pots-", number)},
		clubs:      []string{fmt.Sprint("chess-", number), fmt.Sprint("rowing-", number)},
		ledger:     ledger{index: map[ledgerRow]int{}},
		history:    history.Round{Linearizable: c.opts.Linearizable},
	}
	if !c.opts.Linearizable {
		r.history.Lease = lease
	}
	return r
}

func (r *round) now() time.Duration { return time.Since(r.start) }

// newMark returns a number that no other write of the round has.
func (r *round) newMark() int64 { return r.lastMark.Add(1) }

func (r *round) newSKU(mark int64) string      { return fmt.Sprintf("R%d-%d", r.number, mark) }
func (r *round) newProfileID(mark int64) int64 { return -(int64(r.number)*1_000_000 + mark) }
func (r *round) category() string              { return pick(r.categories) }
func (r *round) club() string                  { return pick(r.clubs) }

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
	writers.Go(func() { r.watchLedger(writing) })
	writers.Go(func() { r.writeRawSQL(writing) })
	for _, in := range r.cluster.instances {
		for _, member := range crew {
			group, until := &readers, reading
			if member.writes {
				group, until = &writers, writing
			}
			group.Go(func() { r.newClient(in, member.ofProfiles).repeat(until, member.act) })
		}
	}

	err := r.strikeAll(ctx)
	mended := r.now()
	if err == nil {
		r.awaitWrites(ctx)
	}
	r.recovery = r.now() - mended
	stopWriting()
	writers.Wait()
	if err := errors.Join(err, r.cluster.crashes()); err != nil {
		return err
	}
	closing, cancel := context.WithTimeout(ctx, 2*patience)
	defer cancel()
	if err := r.closeLedger(closing); err != nil {
		return fmt.Errorf("read the ledger: %w", err)
	}
	wait.For(ctx, lease) // Every commit is due after this.
	stopReading()
	readers.Wait()
	r.awaitHits(ctx)
	return r.cluster.exec(closing, emptyTables)
}

// strikeAll follows the plan, once there are products to harm.
func (r *round) strikeAll(ctx context.Context) error {
	for min(len(r.products.known()), len(r.profiles.known())) < busyProducts && wait.For(ctx, retryPause) {
		if r.now() > patience {
			return errors.New("the instances create no products, or no profiles")
		}
	}
	var strikes errgroup.Group
	for _, s := range r.plan {
		strikes.Go(func() error { return r.strike(ctx, s) })
	}
	return strikes.Wait()
}

// strike makes one fault and undoes it.
func (r *round) strike(ctx context.Context, s strike) error {
	if !wait.For(ctx, calm+s.after) {
		return nil
	}
	a := &attack{strike: s, round: r, instance: r.cluster.instances[s.victim], wait: func() { wait.For(ctx, s.hold) }}
	// Even after Ctrl-C the fault is undone, to release the requests that it holds.
	inflicting, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
	defer cancel()
	fault := history.Fault{Name: s.name, Start: r.now()}
	if s.target == process || s.target == links {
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
