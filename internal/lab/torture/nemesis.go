package torture

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"example.com/shelflife/internal/testkit/rig"
)

const (
	// mixEvery makes each third round a mixture of up to mixSize faults.
	mixEvery, mixSize = 3, 5

	shortestHold, longestUsualHold = 300 * time.Millisecond, 700 * time.Millisecond
	// One strike in longHoldOdds outlasts the lock leases, the rebuild wait and the relay's hold on its slot.
	longHold, longHoldOdds = 3500 * time.Millisecond, 25
)

// A strike is a fault with its particulars.
type strike struct {
	fault

	victim      int // an index among the instances, or among a Cluster's masters
	direction   rig.Direction
	latency     time.Duration
	after, hold time.Duration
}

// A plan is the strikes of one round.
type plan []strike

// solo reports whether nothing but the service itself can mend what the fault breaks.
func (p plan) solo() bool { return len(p) == 1 }

func (p plan) String() string {
	names := make([]string, len(p))
	for i, s := range p {
		names[i] = s.name
	}
	return cmp.Or(strings.Join(names, " + "), "no fault")
}

// A nemesis plans the rounds, from its seed alone. It deals the faults like
// cards, one to a round, so that each has its turn, and mixes several in between.
type nemesis struct {
	random       *rand.Rand
	faults, deck []fault
	rounds       int
	dealt        int
}

func newNemesis(seed uint64, faults []fault) *nemesis {
	return &nemesis{random: rand.New(rand.NewPCG(seed, 0)), faults: faults}
}

func (n *nemesis) dealtAll() bool { return n.dealt >= len(n.faults) }

func (n *nemesis) next() plan {
	if n.rounds++; n.rounds%mixEvery == 0 {
		return n.mix()
	}
	if len(n.deck) == 0 {
		n.deck = n.shuffled()
	}
	top := n.deck[0]
	n.deck = n.deck[1:]
	n.dealt++
	return plan{n.aim(top)}
}

func (n *nemesis) mix() plan {
	var mixed plan
	for _, f := range n.shuffled() {
		s := n.aim(f)
		s.after = n.between(0, shortestHold)
		if len(mixed) < mixSize && !f.alone && !slices.ContainsFunc(mixed, s.clashes) {
			mixed = append(mixed, s)
		}
	}
	slices.SortFunc(mixed, func(a, b strike) int { return cmp.Compare(a.after, b.after) })
	return mixed
}

func (n *nemesis) aim(f fault) strike {
	s := strike{
		fault:     f,
		victim:    n.random.IntN(instances),
		direction: []rig.Direction{rig.Requests, rig.Replies}[n.random.IntN(2)],
		// A little past the near TTL, well past it, and around the Redis timeout.
		latency: time.Duration([]int{5, 40, 150}[n.random.IntN(3)]) * time.Millisecond,
		hold:    n.between(shortestHold, longestUsualHold),
	}
	if n.random.IntN(longHoldOdds) == 0 {
		s.hold = longHold
	}
	return s
}

// clashes reports whether one strike would keep the nemesis from making or undoing the other.
func (s strike) clashes(other strike) bool {
	if s.server == "" || other.server == "" {
		return s.server == other.server && s.victim == other.victim
	}
	return s.server == other.server && (s.stops || other.stops)
}

func (n *nemesis) shuffled() []fault {
	deck := slices.Clone(n.faults)
	n.random.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
	return deck
}

func (n *nemesis) between(low, high time.Duration) time.Duration {
	return low + time.Duration(n.random.Int64N(int64(high-low)))
}
