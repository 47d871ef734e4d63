package history

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
	"time"
)

// contextOps is how many operations are shown beside a violation's witnesses.
const contextOps = 8

// Explain returns the short history that shows v, and the round's faults up to then.
func (r *Round) Explain(v Violation) string {
	var b strings.Builder
	fmt.Fprintf(&b, "VIOLATION of %s, product %d: %s\n", v.Check, v.ID, v.Summary)
	from, to := time.Duration(0), never
	if len(v.Witness) > 0 {
		from, to = v.Witness[0].Start, v.Witness[len(v.Witness)-1].End
	}

	table := tabwriter.NewWriter(&b, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\tfrom ms\tto ms\tinstance\trequest\tanswer")
	ops := slices.Concat(v.Witness, r.context(v, from, to))
	slices.SortStableFunc(ops, byStart)
	for _, op := range ops {
		mark := ""
		if slices.Contains(v.Witness, op) {
			mark = ">"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%d\t%s\t%s\n", mark, ms(op.Start), ms(op.End), op.Instance, op.Kind, op.answer())
	}
	_ = table.Flush() // A Builder takes everything.

	faults := slices.DeleteFunc(slices.Clone(r.Faults), func(f Fault) bool { return f.Start > to })
	for _, fault := range faults {
		when := "active"
		if fault.End < from {
			when = "earlier"
		}
		fmt.Fprintf(&b, "  fault %s: %s, from %s to %s ms\n", when, fault.Name, ms(fault.Start), ms(fault.End))
	}
	if len(faults) == 0 {
		b.WriteString("  no fault had begun\n")
	}
	return b.String()
}

// context picks the operations nearest to the witnesses that can have changed
// the product or its entry: the writes, and the reads that stored.
func (r *Round) context(v Violation, from, to time.Duration) []Op {
	var ops []Op
	for _, op := range r.Ops {
		shown := slices.ContainsFunc(v.Witness, func(w Op) bool { return w.Start == op.Start && w.Instance == op.Instance })
		if op.ID == v.ID && op.Start <= to && !shown && (!op.isRead() || strings.Contains(op.CacheStatus, "stored")) {
			ops = append(ops, op)
		}
	}
	slices.SortFunc(ops, func(a, b Op) int { return cmp.Compare((a.End - from).Abs(), (b.End - from).Abs()) })
	return ops[:min(len(ops), contextOps)]
}

func (o Op) answer() string {
	answer := fmt.Sprintf("v%d, price %d", o.Version, o.Price)
	switch {
	case o.Refused, o.isRead() && (o.Version == Absent || o.Version == unborn):
		answer = "not found"
	case o.Kind == Delete:
		answer = "deleted"
	case o.Version == 0:
		answer = fmt.Sprint("price ", o.Price)
	}
	return fmt.Sprintf("%s (%s)", answer, cmp.Or(string(o.Outcome), strings.TrimPrefix(o.CacheStatus, "shelflife; ")))
}

func ms(d time.Duration) string { return fmt.Sprintf("%.2f", d.Seconds()*1000) }
