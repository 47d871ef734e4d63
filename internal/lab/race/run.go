package race

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"example.com/shelflife/internal/pattern"
)

const idsPerRun = 1000

// A run is one scenario being played against one strategy. Its first error
// ends its context, after which the script's remaining moves do nothing.
type run struct {
	*Lab
	ctx  context.Context
	fail context.CancelCauseFunc
	// B uses redis, and so does A unless the scenario splits them.
	redis, redisOfA *redisView
	a, b            *instance
	id              int64 // the product's; its neighbours follow it
	scenario        Scenario

	running sync.WaitGroup

	// mu guards the rest, and the actors' fields. Each step is taken and
	// observed under it, so a step's state is the one that it left.
	mu     sync.Mutex
	actors []*actor
	gates  []*gate
	steps  []Step
	state  State
	tokens []string

	move               int
	elapsed            time.Duration // in the story
	replayPaused       bool
	relayed            int64 // the last version that the relay was given
	acknowledged       Box   // the newest row that a writer acknowledged
	logged             int   // changes in guarded's log
	loads              int
	peakLoads          int
	staleRead          bool
	servesOld          bool   // the last read got an old row from the cache
	oldPrice, newPrice string // of the first old read
	healedBy           string
}

func newRun(ctx context.Context, l *Lab, scenario Scenario) *run {
	l.runs++ // Each has ids of its own, whose last digits are those of the stories.
	r := &run{Lab: l, scenario: scenario, id: l.runs*idsPerRun + 101, redis: &redisView{RedisNode: l.stack.Redis.Nodes()[0]}, relayed: 1}
	r.redisOfA = r.redis
	if scenario.split {
		r.redisOfA = &redisView{RedisNode: l.secondRedis}
	}
	r.ctx, r.fail = context.WithCancelCause(ctx)
	return r
}

func (r *run) products() []int64 {
	ids := make([]int64, 1+r.scenario.neighbours)
	for i := range ids {
		ids[i] = r.id + int64(i)
	}
	return ids
}

func (r *run) ok() bool { return r.ctx.Err() == nil }

func (r *run) check(err error) {
	if err != nil {
		r.fail(err)
	}
}

func (r *run) setUp(via *connections, strategy pattern.Pattern) {
	r.feed.forget()
	r.check(r.redis.Client().FlushAll(r.ctx).Err())
	r.check(r.redisOfA.Client().FlushAll(r.ctx).Err())
	if !r.scenario.noProduct {
		_, err := r.primary.Exec(r.ctx, `
			INSERT INTO products (id, sku, name, price_minor, currency) OVERRIDING SYSTEM VALUE
			SELECT id, 'MUG-' || id, 'Stoneware mug', $2, 'USD' FROM unnest($1::bigint[]) AS id`, r.products(), firstPrice)
		r.check(err)
	}
	_, err := r.primary.Exec(r.ctx, `DELETE FROM shelflife_log; DELETE FROM shelflife_members`)
	r.check(err)
	r.observeDatabase()

	r.a, r.b = r.openInstance("A", via, 0, r.redisOfA, strategy), r.openInstance("B", via, 1, r.redis, strategy)
	r.catchUpReplica()
	opening := "The cache starts [empty]"
	if r.scenario.Warm && r.ok() {
		r.read(r.a, nowhere)
		r.read(r.b, nowhere)
		opening = "The cache starts [warm]"
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	r.actors, r.steps, r.tokens, r.loads, r.move = nil, nil, nil, 0, 0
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
func (r *run) record(a *actor, kind Kind, words string) {
	r.observeCache()
	r.recordObserved(a, kind, words)
}

// recordObserved is record for a caller that has just called observeCache.
func (r *run) recordObserved(a *actor, kind Kind, words string) {
	switch {
	case a.role != reader || a.spoke || a.hit || a.unwatched:
	case r.scenario.neighbours > 0:
		words = fmt.Sprintf("misses product %d, and %s", a.product%idsPerRun, words)
	default:
		words = "misses, and " + words
	}
	a.spoke, a.blocked, a.retries = true, kind == Blocked, false

	if n := len(r.steps); n > 0 && r.steps[n-1].cachesStale() && !r.state.cachesStale() && a.role != writer {
		r.healedBy = string(a.role)
	}
	step := Step{Move: r.move, Actor: a.name, Kind: kind, Protocol: a.within, Refusal: a.refusal, State: r.state}
	a.refusal = ""
	step.Action, step.Label = labelled(words)
	if a.instance != nil {
		step.Instance = a.instance.name
	}
	r.steps = append(r.steps, step)
}

// say records a plain step, for a caller that does not hold mu.
func (r *run) say(a *actor, words string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.record(a, Acts, words)
}

func (r *run) result(strategy pattern.Pattern) Result {
	result := Result{
		Scenario: r.scenario.Name, Strategy: strategy.Name, Story: r.scenario.Story, Dials: r.scenario.Dials,
		OldRead: r.oldPrice != "", OldPrice: r.oldPrice, NewPrice: r.newPrice,
		StaleRead: r.staleRead, Cache: Clean, Loads: r.loads, Steps: r.steps,
	}
	if r.state.cachesStale() || r.servesOld {
		result.Cache = Stale
	} else if r.healedBy != "" {
		result.Cache, result.HealedBy = Healed, r.healedBy
	}
	result.Outcome = r.outcome(result.Cache)
	return result
}

func (r *run) outcome(verdict Verdict) string {
	switch asks := r.scenario.Asks; {
	case asks == HowManyLoads:
		return plural(r.loads, "load")
	case asks == WhoWaits && slices.ContainsFunc(r.steps, func(s Step) bool { return s.Kind == Blocked }):
		return "waits"
	case asks == WhoWaits:
		return "no wait"
	case asks == DoLoadsBunch && r.peakLoads == len(r.products()):
		return "all at once"
	case asks == DoLoadsBunch:
		return "spread"
	default:
		return string(verdict)
	}
}

func plural(count int, noun string) string {
	if count != 1 {
		noun += "s"
	}
	return fmt.Sprint(count, " ", noun)
}
