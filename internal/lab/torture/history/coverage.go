package history

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// minCovered is the fewest operations that a check must cover for a run to count.
const minCovered = 50

// Hits names the reads of this kind that a cache answered, which read-after-write counts apart.
func (k Kind) Hits() string { return string(k) + " (cache hit)" }

// Coverage says how much each check has seen.
type Coverage map[Check]*Tally

// A Tally counts one check's operations: the covered ones by sort, the excused ones by reason.
type Tally struct {
	Covered, Excused Counts
	// Stale counts the excused reads that needed their excuse.
	Stale int
}

func (c Coverage) of(check Check) *Tally {
	if c[check] == nil {
		c[check] = &Tally{Covered: Counts{}, Excused: Counts{}}
	}
	return c[check]
}

// Add adds other to c.
func (c Coverage) Add(other Coverage) {
	for check, tally := range other {
		sum := c.of(check)
		sum.Covered.Add(tally.Covered)
		sum.Excused.Add(tally.Excused)
		sum.Stale += tally.Stale
	}
}

// Sufficient reports each way in which the checks saw too little to prove anything.
// sorts are the reads that read-after-write must have covered: kinds, or their Hits.
func (c Coverage) Sufficient(sorts ...string) error {
	var errs []error
	for _, sort := range sorts {
		if n := c.of(ReadAfterWrite).Covered[sort]; n < minCovered {
			errs = append(errs, fmt.Errorf("%s covered %d reads by %s, and needs %d", ReadAfterWrite, n, sort, minCovered))
		}
	}
	for _, check := range slices.Sorted(maps.Keys(c)) {
		covered, excused := c[check].Covered.Total(), c[check].Excused.Total()
		if covered < minCovered {
			errs = append(errs, fmt.Errorf("%s covered %d operations, and needs %d", check, covered, minCovered))
		} else if excused > covered {
			errs = append(errs, fmt.Errorf("%s excused %d operations, and covered only %d", check, excused, covered))
		}
	}
	return errors.Join(errs...)
}

func (c Coverage) String() string {
	var b strings.Builder
	for _, check := range []Check{ReadAfterWrite, Linearizable, Convergence, GenuineValues, NoLostWrite} {
		tally := c[check]
		if tally == nil {
			continue
		}
		fmt.Fprintf(&b, "%-17s covered %s\n%-17s excused %s", check, tally.Covered, "", tally.Excused)
		if tally.Stale > 0 {
			fmt.Fprintf(&b, "; %d of these were stale", tally.Stale)
		}
		b.WriteString("\n")
	}
	return b.String()
}

// Counts counts things by name.
type Counts map[string]int

// Add adds other to c.
func (c Counts) Add(other Counts) {
	for name, n := range other {
		c[name] += n
	}
}

// Total returns the sum of the counts.
func (c Counts) Total() (total int) {
	for _, n := range c {
		total += n
	}
	return total
}

func (c Counts) String() string {
	if len(c) == 0 {
		return "0"
	}
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(c)) {
		parts = append(parts, fmt.Sprint(name, " ", c[name]))
	}
	return fmt.Sprintf("%d: %s", c.Total(), strings.Join(parts, ", "))
}
