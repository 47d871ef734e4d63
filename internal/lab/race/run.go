package race

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"example.com/shelflife/internal/pattern"
)

// A run is one scenario being played against one strategy. Its first error
// ends its context, after which the script's remaining moves do nothing.
type run struct {
	*Lab
	ctx   context.Context
	fail  context.CancelCauseFunc
	redis *redis.Client // the lab's own, which no hook watches
	a, b  *instance
	id    int64 // the product's

	running sync.WaitGroup

	// mu guards the rest, and the actors' fields. Each step is taken and
	// observed under it, so a step's state is the one that it left.
	mu     sync.Mutex
	actors []*actor
	gates  []*gate
	steps  []Step
	state  State

	move         int
	elapsed      time.Duration // in the story
	replayPaused bool
	relayed      int64 // the last version that the relay was given
	acknowledged int64 // the highest version that a writer was told of
	loads        int
	staleRead    bool
	healedBy     string
}

func newRun(ctx context.Context, l *Lab) *run {
	r := &run{Lab: l, redis: l.stack.Redis.Nodes()[0].Client(), relayed: 1}
	r.ctx, r.fail = context.WithCancelCause(ctx)
	return r
}

func (r *run) ok() bool { return r.ctx.Err() == nil }

func (r *run) check(err error) {
	if err != nil {
		r.fail(err)
	}
}

func (r *run) setUp(scenario Scenario, strategy pattern.Pattern) {
	r.feed.forget()
	r.check(r.redis.FlushAll(r.ctx).Err())
	if scenario.noProduct {
		r.id = 1 << 40
	} else {
		r.check(r.dbs[0].Primary.QueryRow(r.ctx, `
			INSERT INTO products (sku, name, price_minor, currency) VALUES ($1, 'Stoneware mug', $2, 'USD') RETURNING id`,
			rand.Text(), firstPrice).Scan(&r.id))
	}
	r.observeDatabase()

	watched(r.ctx, func() {
		r.a = r.openInstance("A", r.dbs[0], scenario, strategy)
		r.b = r.openInstance("B", r.dbs[1], scenario, strategy)
	})
	opening := "The cache starts empty"
	if scenario.Warm && r.ok() {
		r.read(r.a, nowhere)
		opening = "The cache starts warm"
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	r.actors, r.steps, r.loads, r.move = nil, nil, 0, 0
	r.record(&actor{name: "Start"}, Acts, opening)
}

// tearDown leaves the stack fit for the next run, however this one went.
func (r *run) tearDown() error {
	r.mu.Lock()
	for _, a := range r.actors {
		if !a.done {
			r.fail(fmt.Errorf("%s never finished", a.name))
		}
	}
	r.mu.Unlock()
	err := context.Cause(r.ctx)

	r.fail(nil) // This opens every gate.
	r.running.Wait()
	r.a.close()
	r.b.close()
	if r.replayPaused {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(r.ctx), patience)
		defer cancel()
		err = errors.Join(err, r.stack.Replica.ResumeReplay(ctx))
	}
	return err
}

// record adds a step, with what Redis holds after it. The caller holds mu.
func (r *run) record(a *actor, kind Kind, action string) {
	r.observeCache()
	r.recordObserved(a, kind, action)
}

// recordObserved is record for a caller that has just called observeCache.
func (r *run) recordObserved(a *actor, kind Kind, action string) {
	if a.role == reader && !a.spoke && !a.hit {
		action = "misses, and " + action
	}
	a.spoke, a.blocked, a.retries = true, kind == Blocked, false

	if n := len(r.steps); n > 0 && r.steps[n-1].Cache.Stale && !r.state.Cache.Stale && a.role != writer {
		r.healedBy = string(a.role)
	}
	step := Step{Move: r.move, Actor: a.name, Action: action, Kind: kind, State: r.state}
	if a.instance != nil {
		step.Instance = a.instance.name
	}
	r.steps = append(r.steps, step)
}

// say records a plain step, for a caller that does not hold mu.
func (r *run) say(a *actor, action string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.record(a, Acts, action)
}

func (r *run) result(scenario Scenario, strategy pattern.Pattern) Result {
	result := Result{
		Scenario: scenario.Name, Strategy: strategy.Name,
		StaleRead: r.staleRead, Cache: Clean, Loads: r.loads, Steps: r.steps,
	}
	if r.state.Cache.Stale {
		result.Cache = Stale
	} else if r.healedBy != "" {
		result.Cache, result.HealedBy = Healed, r.healedBy
	}
	return result
}
