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

// Hits names the reads of this kind that a cache answered, which are counted apart.
func (k Kind) Hits() string { return string(k) + " (cache hit)" }

func (o *Op) sort() string {
	if o.Hit() {
		return o.Kind.Hits()
	}
	return string(o.Kind)
}

// Coverage counts the operations that each check has judged, by their sort.
type Coverage map[Check]Counts

func (c Coverage) of(check Check) Counts {
	if c[check] == nil {
		c[check] = Counts{}
	}
	return c[check]
}

// Add adds other to c.
func (c Coverage) Add(other Coverage) {
	for check, counts := range other {
		c.of(check).Add(counts)
	}
}

// Sufficient reports each way in which the checks saw too little to prove anything.
// sorts are the reads that read-after-write must have covered: kinds, or their Hits.
func (c Coverage) Sufficient(sorts ...string) error {
	var errs []error
	for _, sort := range sorts {
		if n := c.of(ReadAfterWrite)[sort]; n < minCovered {
			errs = append(errs, fmt.Errorf("%s covered %d reads by %s, and needs %d", ReadAfterWrite, n, sort, minCovered))
		}
	}
	c.of(WithinLease) // It must not be missing altogether.
	for _, check := range slices.Sorted(maps.Keys(c)) {
		if n := c[check].Total(); n < minCovered {
			errs = append(errs, fmt.Errorf("%s covered %d operations, and needs %d", check, n, minCovered))
		}
	}
	return errors.Join(errs...)
}

func (c Coverage) String() string {
	var b strings.Builder
	for _, check := range []Check{ReadAfterWrite, WithinLease, Linearizable, GenuineValues, NoLostWrite} {
		if c[check] != nil {
			fmt.Fprintf(&b, "%-17s covered %s\n", check, c[check])
		}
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
