package race

import (
	"cmp"
	"context"
	"slices"
	"time"

	"example.com/shelflife/internal/pattern"
	"example.com/shelflife/internal/product"
)

// costSamples is enough to shrug off a first use, or a probe in the background.
const costSamples = 15

// Cost is what a strategy takes when nothing races. Each figure is a low quartile, since
// probes in the background and a busy machine can only add to it.
type Cost struct {
	Strategy string `json:"strategy"`
	// Hit is an instance's first read of a cached product, so no copy in memory answers it.
	Hit         Trips `json:"hit"`
	Miss        Trips `json:"miss"`
	Write       Trips `json:"write"`
	WriteMicros int64 `json:"write_us"`
	// Needs lists what must run besides the requests.
	Needs []string `json:"needs"`
}

// Trips are round trips, counted on the wire.
type Trips struct {
	Redis    int64 `json:"redis"`
	Postgres int64 `json:"postgres"`
}

// Cost measures a strategy through proxies that count.
func (l *Lab) Cost(ctx context.Context, strategy pattern.Pattern) (Cost, error) {
	cost := Cost{Strategy: strategy.Name, Needs: []string{"Redis"}}
	scenario := Scenario{Name: "cost", neighbours: costSamples - 1, script: func(r *run) { r.measure(&cost) }}
	_, err := l.play(ctx, &l.metered, scenario, strategy)
	return cost, err
}

// Costs measures each strategy, and passes on every cost as it comes.
func (l *Lab) Costs(ctx context.Context, strategies []pattern.Pattern, each func(Cost)) error {
	for _, strategy := range strategies {
		cost, err := l.Cost(ctx, strategy)
		if err != nil {
			return err
		}
		each(cost)
	}
	return nil
}

func (r *run) measure(cost *Cost) {
	read := func(on *instance) func(context.Context, int64) error {
		return func(ctx context.Context, id int64) error {
			_, err := on.service.Get(ctx, id)
			return err
		}
	}
	cost.Miss, _ = r.sample(read(r.a))
	cost.Hit, _ = r.sample(read(r.b))
	var took time.Duration
	cost.Write, took = r.sample(func(ctx context.Context, id int64) error {
		_, err := r.a.service.Patch(ctx, id, product.Input{PriceMinor: new(int64(firstPrice + priceRise))}, nil)
		return err
	})
	cost.WriteMicros = took.Microseconds()

	if r.b.relay != nil {
		cost.Needs = append(cost.Needs, "relay")
	}
	if r.members() != nil {
		cost.Needs = append(cost.Needs, "triggers", "polls")
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if slices.ContainsFunc(r.gates, func(g *gate) bool { return g.actor.role == worker }) {
		cost.Needs = append(cost.Needs, "worker")
	}
}

// sample makes one request for each product.
func (r *run) sample(request func(context.Context, int64) error) (Trips, time.Duration) {
	ctx := context.WithValue(r.ctx, actorKey{}, &actor{unwatched: true})
	var toRedis, toPostgres []int64
	var times []time.Duration
	for _, id := range r.products() {
		before, start := r.trips(), time.Now()
		watched(ctx, func() { r.check(request(ctx, id)) })
		times = append(times, time.Since(start))
		r.rest() // Guarded stores and unlocks in the background.
		after := r.trips()
		toRedis, toPostgres = append(toRedis, after.Redis-before.Redis), append(toPostgres, after.Postgres-before.Postgres)
	}
	return Trips{lowQuartile(toRedis), lowQuartile(toPostgres)}, lowQuartile(times)
}

func (l *Lab) trips() Trips {
	return Trips{Redis: l.meters[2].Requests(), Postgres: l.meters[0].Requests() + l.meters[1].Requests()}
}

func lowQuartile[T cmp.Ordered](samples []T) T {
	slices.Sort(samples)
	return samples[len(samples)/4]
}
