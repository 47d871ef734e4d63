package torture

import (
	"fmt"
	"slices"
	"testing"
)

// firstDeal returns the plans until each fault has had its round.
func firstDeal(seed uint64) (plans []plan) {
	for n := newNemesis(seed, catalogOfFaults(Options{})); !n.dealtAll(); {
		plans = append(plans, n.next())
	}
	return plans
}

func TestTheSeedFixesThePlans(t *testing.T) {
	describe := func(seed uint64) (text string) {
		for _, s := range slices.Concat(firstDeal(seed)...) {
			text += fmt.Sprintln(s.name, s.victim, s.direction, s.latency, s.after, s.hold)
		}
		return text
	}
	if first, again := describe(1), describe(1); first != again {
		t.Errorf("one seed gave\n%s\nand then\n%s", first, again)
	}
	if describe(1) == describe(2) {
		t.Error("two seeds gave the same plans")
	}
}

func TestEachFaultHasARoundToItself(t *testing.T) {
	plans := firstDeal(1)
	for _, f := range catalogOfFaults(Options{}) {
		if !slices.ContainsFunc(plans, func(p plan) bool { return len(p) == 1 && p[0].name == f.name }) {
			t.Errorf("%s has none", f.name)
		}
	}
}

func TestEveryPairIsDealt(t *testing.T) {
	n := newNemesis(1, catalogOfFaults(Options{}))
	dealt := map[string]bool{}
	for range len(n.singles) + len(n.pairs) {
		p := n.next()
		if dealt[p.String()] = true; len(p) == 2 && p[0].target == process && p[1].target == process && p[0].victim == p[1].victim {
			t.Errorf("%s strike one process", p)
		}
	}
	if len(dealt) != len(n.singles)+len(n.pairs) || !dealt["cut-primary + cut-redis"] || dealt["crash-primary + fail-over-primary"] {
		t.Errorf("%d singles and %d pairs gave %v", len(n.singles), len(n.pairs), dealt)
	}
}
