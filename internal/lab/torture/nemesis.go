package torture

import (
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"example.com/shelflife/internal/testkit/rig"
)

const (
	shortestHold, longestUsualHold = 3 * lease, 7 * lease
	// One strike in longHoldOdds outlasts the locks, the rebuild wait and the eviction of a silent member.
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

// A plan is the strikes of one round: one, or two that overlap.
type plan []strike

func (p plan) String() string {
	names := make([]string, len(p))
	for i, s := range p {
		names[i] = s.name
	}
	return strings.Join(names, " + ")
}

// A nemesis plans the rounds, from its seed alone. It deals single faults and pairs like cards, so
// that each has its turn. The two decks alternate until every single fault is dealt, and then only pairs follow.
type nemesis struct {
	random         *rand.Rand
	singles, pairs [][]fault
	rounds         int
	singlesDealt   int
}

func newNemesis(seed uint64, faults []fault) *nemesis {
	n := &nemesis{random: rand.New(rand.NewPCG(seed, 0))}
	for i, f := range faults {
		n.singles = append(n.singles, []fault{f})
		for _, other := range slices.DeleteFunc(slices.Clone(faults[:i]), f.clashes) {
			n.pairs = append(n.pairs, []fault{other, f})
		}
	}
	for _, deck := range [][][]fault{n.singles, n.pairs} {
		n.random.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
	}
	return n
}

// clashes reports whether one fault would keep the nemesis from making or undoing the other.
func (f fault) clashes(other fault) bool { return f.target == other.target && (f.stops || other.stops) }

func (n *nemesis) dealtAll() bool { return n.singlesDealt >= len(n.singles) }

func (n *nemesis) next() plan {
	if n.rounds++; n.pairs == nil || n.rounds%2 == 1 && !n.dealtAll() {
		n.singlesDealt++
		return plan{n.aim(n.singles[n.singlesDealt%len(n.singles)][0])}
	}
	pair := n.pairs[(n.rounds-n.singlesDealt)%len(n.pairs)]
	p := plan{n.aim(pair[0]), n.aim(pair[1])}
	p[n.random.IntN(2)].after = n.between(0, shortestHold)
	switch {
	case p[0].target == process && p[1].target == process:
		p[1].victim = (p[0].victim + 1) % instances
	case n.random.IntN(2) == 0: // Two faults on one instance can cut it off from all news.
		p[1].victim = p[0].victim
	}
	return p
}

func (n *nemesis) aim(f fault) strike {
	s := strike{
		fault:     f,
		victim:    n.random.IntN(instances),
		direction: []rig.Direction{rig.Requests, rig.Replies}[n.random.IntN(2)],
		latency:   []time.Duration{lease / 20, lease / 2, 3 * lease / 2}[n.random.IntN(3)],
		hold:      n.between(shortestHold, longestUsualHold),
	}
	if n.random.IntN(longHoldOdds) == 0 {
		s.hold = longHold
	}
	return s
}

func (n *nemesis) between(low, high time.Duration) time.Duration {
	return low + time.Duration(n.random.Int64N(int64(high-low)))
}
