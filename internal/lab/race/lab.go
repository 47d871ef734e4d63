// Package race runs the caching strategies through scripted races, on a real
// primary, replica and Redis, and reports what it saw.
//
// Nothing here races the clock. An actor runs until it finishes, is held by the
// lab, or is blocked by another actor, and only then does the script go on. The
// lab holds an actor by wrapping what its strategy depends on: the loader, the
// commit, the Redis client, the clock and the relay's sink.
package race

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"example.com/shelflife/internal/cdc"
	"example.com/shelflife/internal/pattern"
	"example.com/shelflife/internal/postgres"
	"example.com/shelflife/internal/stack"
	"example.com/shelflife/migrations"
)

// patience bounds each wait. Only a broken run reaches it.
const patience = time.Minute

// Lab owns a private stack, and runs one race at a time on it. It watches the
// goroutines of the whole process, so no other Lab may run in it meanwhile.
type Lab struct {
	stack   *stack.Stack
	dbs     [2]*postgres.DB // one for each instance
	replica *pgxpool.Pool
	relay   *cdc.Relay
	feed    feed
	turn    chan struct{}
}

// Start starts the servers. The context bounds only the start: Close stops them.
func Start(ctx context.Context) (*Lab, error) {
	if err := showLabels(ctx); err != nil {
		return nil, err
	}
	servers, err := stack.Start(ctx, stack.Options{})
	if err != nil {
		return nil, err
	}
	l := &Lab{stack: servers, turn: make(chan struct{}, 1)}
	if err := l.connect(ctx); err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}

func (l *Lab) connect(ctx context.Context) (err error) {
	urls := postgres.Options{PrimaryURL: l.stack.Primary.URL(stack.Database), ReplicaURL: l.stack.Replica.URL(stack.Database)}
	if err := migrations.Up(ctx, urls.PrimaryURL); err != nil {
		return err
	}
	if err := l.stack.CatchUp(ctx); err != nil {
		return err
	}
	for i := range l.dbs {
		if l.dbs[i], err = postgres.Open(ctx, urls); err != nil {
			return err
		}
	}
	if l.replica, err = pgxpool.New(ctx, urls.ReplicaURL); err != nil {
		return err
	}
	l.relay = cdc.Start(l.dbs[1], l.stack.Redis.Nodes()[0].Client(), &l.feed, cdc.Options{
		Slot: cdc.SlotName(prefix), Table: "products", Logger: slog.New(slog.DiscardHandler),
	})
	return await(ctx, "the relay to start", func() bool { return l.relay.State() == cdc.Streaming })
}

// Close stops the servers. No run may be under way.
func (l *Lab) Close() error {
	if l.relay != nil {
		l.relay.Close()
	}
	if l.replica != nil {
		l.replica.Close()
	}
	for _, db := range l.dbs {
		if db != nil {
			db.Close()
		}
	}
	return l.stack.Close()
}

// Run plays one scenario against one strategy. Callers take turns.
func (l *Lab) Run(ctx context.Context, scenario Scenario, strategy pattern.Pattern) (Result, error) {
	select {
	case l.turn <- struct{}{}:
		defer func() { <-l.turn }()
	case <-ctx.Done():
		return Result{}, ctx.Err()
	}
	ctx, cancel := context.WithTimeout(ctx, 2*patience)
	defer cancel()

	r := newRun(ctx, l)
	r.setUp(scenario, strategy)
	if r.ok() {
		scenario.script(r)
	}
	if err := r.tearDown(); err != nil {
		return Result{}, fmt.Errorf("%s against %s: %w", scenario.Name, strategy.Name, err)
	}
	return r.result(scenario, strategy), nil
}

// RunAll plays each scenario against each strategy, and passes on every result as it comes.
func (l *Lab) RunAll(ctx context.Context, scenarios []Scenario, strategies []pattern.Pattern, each func(Result)) error {
	for _, scenario := range scenarios {
		for _, strategy := range strategies {
			result, err := l.Run(ctx, scenario, strategy)
			if err != nil {
				return err
			}
			each(result)
		}
	}
	return nil
}

// await polls until cond holds.
func await(ctx context.Context, what string, cond func() bool) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for pause := 200 * time.Microsecond; !cond(); pause = min(2*pause, 5*time.Millisecond) {
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return fmt.Errorf("wait for %s: %w", what, context.Cause(ctx))
		}
	}
	return nil
}
