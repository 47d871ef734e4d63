package torture

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"example.com/shelflife/internal/lab/torture/history"
)

// Report is what one run, or several, did and found.
type Report struct {
	Rounds  int
	Elapsed time.Duration
	// Operations counts the requests that were answered, and Failures the others. A batch, a page or a basket is one.
	Operations, Failures history.Counts
	Faults               history.Counts
	// Deferred counts the writes that were answered as such, by the fault that was the cause.
	Deferred history.Counts
	// Healing is, for each fault, the longest that the cache took to be right again after it.
	Healing  map[string]time.Duration
	Coverage history.Coverage
	// Violations holds one short history for each check that failed.
	Violations []string
}

// NewReport returns an empty report, to add others to.
func NewReport() *Report { return newReport(nil) }

func newReport(faults []fault) *Report {
	r := &Report{
		Operations: history.Counts{}, Failures: history.Counts{}, Faults: history.Counts{}, Deferred: history.Counts{},
		Healing: map[string]time.Duration{}, Coverage: history.Coverage{},
	}
	for _, f := range faults {
		r.Faults[f.name] = 0 // so that one that never struck shows
	}
	return r
}

// Add adds other to r.
func (r *Report) Add(other *Report) {
	r.Rounds += other.Rounds
	r.Elapsed += other.Elapsed
	r.Operations.Add(other.Operations)
	r.Failures.Add(other.Failures)
	r.Faults.Add(other.Faults)
	r.Deferred.Add(other.Deferred)
	for name, took := range other.Healing {
		r.Healing[name] = max(r.Healing[name], took)
	}
	r.Coverage.Add(other.Coverage)
	r.Violations = append(r.Violations, other.Violations...)
}

// record judges a round that has been played.
func (r *Report) record(played *round) {
	r.Rounds++
	var ops [][]history.Op
	for _, seen := range played.notes {
		r.Operations.Add(seen.operations)
		r.Failures.Add(seen.failures)
		for _, write := range seen.deferred {
			r.Deferred[played.blame(write)]++
		}
		ops = append(ops, seen.ops)
	}
	played.history.Ops = slices.Concat(ops...)
	for _, s := range played.plan {
		r.Faults[s.name]++
	}
	if played.plan.solo() {
		name := played.plan[0].name
		r.Healing[name] = max(r.Healing[name], played.healing)
	}
	for _, violation := range played.history.Judge(r.Coverage) {
		r.Violations = append(r.Violations, played.history.Explain(violation))
	}
}

// blame names the fault that kept a write from Redis: of those on Redis or on its instance, the one that lasted closest to it.
func (r *round) blame(write history.Op) string {
	cause, ended := "no fault (Redis was too slow)", time.Duration(0)
	for _, f := range r.history.Faults {
		s := r.plan[slices.IndexFunc(r.plan, func(s strike) bool { return s.name == f.Name })]
		if s.defers && (f.Instance == 0 || f.Instance == write.Instance) && f.Start <= write.End && f.End > ended {
			cause, ended = f.Name, f.End
		}
	}
	return cause
}

func (r *Report) reaches(opts Options, dealtAll bool) bool {
	return r.Operations.Total() >= opts.Operations && r.Elapsed >= opts.Duration && (dealtAll || opts.Duration > 0)
}

// Summary returns the size of the run, in one line.
func (r *Report) Summary() string {
	return fmt.Sprintf("%d operations, %d deferred writes and %d faults in %d rounds, %v",
		r.Operations.Total(), r.Deferred.Total(), r.Faults.Total(), r.Rounds, r.Elapsed.Round(100*time.Millisecond))
}

func (r *Report) String() string {
	var b strings.Builder
	fmt.Fprintf(&b, "answered %s\nfailed   %s\ndeferred %s\n\n", r.Operations, r.Failures, r.Deferred)
	table := tabwriter.NewWriter(&b, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "fault\ttimes\tslowest convergence")
	for _, name := range slices.Sorted(maps.Keys(r.Faults)) {
		healing := "-"
		if took, ok := r.Healing[name]; ok {
			healing = took.Round(time.Millisecond).String()
		}
		fmt.Fprintf(table, "%s\t%d\t%s\n", name, r.Faults[name], healing)
	}
	_ = table.Flush() // A Builder takes everything.
	fmt.Fprintf(&b, "\n%s", r.Coverage)
	for _, violation := range r.Violations {
		fmt.Fprintf(&b, "\n%s", violation)
	}
	return b.String()
}
