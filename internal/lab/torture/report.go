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
	// Faults counts each fault's strikes, and Pairs the rounds of two.
	Faults, Pairs history.Counts
	// Lost counts the commits that Postgres itself lost in a failover.
	Lost int
	// Recovery is, for each fault, the longest that it then took until every instance had acknowledged a write.
	Recovery map[string]time.Duration
	Coverage history.Coverage
	// Violations holds one short history for each check that failed.
	Violations []string
}

// NewReport returns an empty report, to add others to.
func NewReport() *Report { return newReport(nil) }

func newReport(faults []fault) *Report {
	r := &Report{
		Operations: history.Counts{}, Failures: history.Counts{}, Faults: history.Counts{}, Pairs: history.Counts{},
		Recovery: map[string]time.Duration{}, Coverage: history.Coverage{},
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
	r.Pairs.Add(other.Pairs)
	r.Lost += other.Lost
	for name, took := range other.Recovery {
		r.Recovery[name] = max(r.Recovery[name], took)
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
		ops = append(ops, seen.ops)
	}
	played.history.Ops = slices.Concat(ops...)
	for _, s := range played.plan {
		r.Faults[s.name]++
		r.Recovery[s.name] = max(r.Recovery[s.name], played.recovery)
	}
	if len(played.plan) > 1 {
		r.Pairs[played.plan.String()]++
	}
	for _, commit := range played.history.Commits {
		if commit.Lost {
			r.Lost++
		}
	}
	for _, violation := range played.history.Judge(r.Coverage) {
		r.Violations = append(r.Violations, played.history.Explain(violation))
	}
}

func (r *Report) reaches(opts Options, dealtAll bool) bool {
	longEnough := r.Elapsed >= opts.Duration
	if opts.Duration == 0 {
		longEnough = dealtAll && r.Coverage.Sufficient(opts.mustCover()...) == nil
	}
	return longEnough && r.Operations.Total() >= opts.Operations
}

// Summary returns the size of the run, in one line.
func (r *Report) Summary() string {
	return fmt.Sprintf("%d operations and %d faults, with %d different pairs, in %d rounds, %v",
		r.Operations.Total(), r.Faults.Total(), len(r.Pairs), r.Rounds, r.Elapsed.Round(100*time.Millisecond))
}

func (r *Report) String() string {
	var b strings.Builder
	fmt.Fprintf(&b, "answered %s\nfailed   %s\nPostgres lost %d commits in failovers\n\n", r.Operations, r.Failures, r.Lost)
	table := tabwriter.NewWriter(&b, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "fault\ttimes\tslowest recovery")
	for _, name := range slices.Sorted(maps.Keys(r.Faults)) {
		fmt.Fprintf(table, "%s\t%d\t%v\n", name, r.Faults[name], r.Recovery[name].Round(time.Millisecond))
	}
	_ = table.Flush() // A Builder takes everything.
	fmt.Fprintf(&b, "\n%s", r.Coverage)
	for _, violation := range r.Violations {
		fmt.Fprintf(&b, "\n%s", violation)
	}
	return b.String()
}
