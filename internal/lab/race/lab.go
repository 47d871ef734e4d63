// Package race runs the caching strategies through scripted races, on a real
// primary, replica and Redis, and reports what it saw.
//
// Nothing here races the clock. An actor runs until it finishes, is held by the
// lab, or is blocked by another actor, and only then does the script go on. The
// lab holds an actor by wrapping what its strategy depends on: the loader, the
// commit, the Redis client, the clock and the relay's sink. For guarded, see guarded.go and log.go.
package race

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"example.com/shelflife/internal/pattern"
	"example.com/shelflife/internal/postgres"
	"example.com/shelflife/internal/product/productsql"
	"example.com/shelflife/internal/stack"
	"example.com/shelflife/internal/testkit/rig"
	"example.com/shelflife/migrations"
	"example.com/shelflife/pg"
	cdc "example.com/shelflife/relay"
)

// patience bounds each wait. Only a broken run reaches it.
const patience = time.Minute

// Lab owns a private stack, and runs one race at a time on it. It watches the
// goroutines of the whole process, so no other Lab may run in it meanwhile.
type Lab struct {
	stack            *stack.Stack
	secondRedis      *stack.RedisNode // for split-redis
	direct, metered  connections
	meters           [3]*rig.Proxy // before the primary, the replica and Redis
	primary, replica *pgxpool.Pool // the lab's own view
	runs             int64
	relay            *cdc.Relay
	feed             feed
	turn             chan struct{}
}

// connections are one way for the two instances to reach the servers.
type connections struct {
	dbs      [2]*postgres.DB
	replica  *pgxpool.Pool
	redisURL string
}

func (c *connections) open(ctx context.Context, urls [3]string) (err error) {
	for i := range c.dbs {
		if c.dbs[i], err = postgres.Open(ctx, postgres.Options{PrimaryURL: urls[0], ReplicaURL: urls[1]}); err != nil {
			return err
		}
	}
	c.redisURL = urls[2]
	c.replica, err = pgxpool.New(ctx, urls[1])
	return err
}

func (c *connections) close() {
	if c.replica != nil {
		c.replica.Close()
	}
	for _, db := range c.dbs {
		if db != nil {
			db.Close()
		}
	}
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
	// A first run teaches Redis guarded's scripts, which would else come out of order in a story.
	scenario, _ := FindScenario("paused-reader")
	guarded, _ := pattern.Find("guarded")
	if _, err := l.Run(ctx, scenario, guarded); err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}

func (l *Lab) connect(ctx context.Context) (err error) {
	urls := [3]string{l.stack.Primary.URL(stack.Database), l.stack.Replica.URL(stack.Database), l.stack.Redis.URL()}
	if err := migrations.Up(ctx, urls[0]); err != nil {
		return err
	}
	if l.secondRedis, err = l.stack.Redis.AddServer(ctx); err != nil {
		return err
	}
	var meteredURLs [3]string
	for i, url := range urls {
		if l.meters[i], meteredURLs[i], err = rig.OpenProxy(url); err != nil {
			return err
		}
	}
	if err := errors.Join(l.direct.open(ctx, urls), l.metered.open(ctx, meteredURLs)); err != nil {
		return err
	}
	l.primary, l.replica = l.direct.dbs[0].Primary, l.direct.replica
	if _, err := l.primary.Exec(ctx, createFees+";"+pg.Watch("fees")); err != nil {
		return err
	}
	if err := l.stack.CatchUp(ctx); err != nil {
		return err
	}
	products := productsql.ChangeTable()
	products.WholeRow = true // for cdc-payload
	l.relay, err = cdc.Start(ctx, cdc.Options{
		Plan:   cdc.Plan{Name: prefix, Tables: []cdc.Table{products}},
		Source: productsql.ChangeSource(l.stack.Primary.URL(stack.Database)),
		Sink:   pattern.Relayed(&l.feed), Logger: slog.New(slog.DiscardHandler),
	})
	return err
}

// Close stops the servers. No run may be under way.
func (l *Lab) Close() error {
	if l.relay != nil {
		l.relay.Close()
	}
	l.direct.close()
	l.metered.close()
	for _, meter := range l.meters {
		if meter != nil {
			meter.Close()
		}
	}
	return l.stack.Close()
}

// Run plays one scenario against one strategy. Callers take turns.
func (l *Lab) Run(ctx context.Context, scenario Scenario, strategy pattern.Pattern) (Result, error) {
	return l.play(ctx, &l.direct, scenario, strategy)
}

func (l *Lab) play(ctx context.Context, via *connections, scenario Scenario, strategy pattern.Pattern) (Result, error) {
	select {
	case l.turn <- struct{}{}:
		defer func() { <-l.turn }()
	case <-ctx.Done():
		return Result{}, ctx.Err()
	}
	ctx, cancel := context.WithTimeout(ctx, 2*patience)
	defer cancel()

	r := newRun(ctx, l, scenario)
	r.setUp(via, strategy)
	if r.ok() {
		scenario.script(r)
	}
	if err := r.tearDown(); err != nil {
		return Result{}, fmt.Errorf("%s against %s: %w", scenario.Name, strategy.Name, err)
	}
	return r.result(strategy), nil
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
