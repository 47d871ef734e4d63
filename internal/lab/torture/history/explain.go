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
	fmt.Fprint(&b, "VIOLATION of ", v.Check)
	if v.ID > 0 {
		fmt.Fprint(&b, ", product ", v.ID)
	} else if v.ID < 0 {
		fmt.Fprint(&b, ", profile ", v.ID)
	}
	fmt.Fprintf(&b, ": %s\n", v.Summary)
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
		if fault.Instance != 0 {
			fault.Name += fmt.Sprint(" on instance ", fault.Instance)
		}
		fmt.Fprintf(&b, "  fault %s: %s, from %s to %s ms\n", when, fault.Name, ms(fault.Start), ms(fault.End))
	}
	if len(faults) == 0 {
		b.WriteString("  no fault had begun\n")
	}
	return b.String()
}

// context picks the operations nearest to the witnesses that can have changed
// the product or its entry: the writes, and the reads that loaded it.
func (r *Round) context(v Violation, from, to time.Duration) []*Op {
	var ops []*Op
	for i := range r.Ops {
		op := &r.Ops[i]
		shown := slices.ContainsFunc(v.Witness, func(w *Op) bool { return w.Start == op.Start && w.Instance == op.Instance })
		if op.ID == v.ID && op.Start <= to && !shown && !op.Hit() && op.Kind != List {
			ops = append(ops, op)
		}
	}
	slices.SortFunc(ops, func(a, b *Op) int { return cmp.Compare((a.End - from).Abs(), (b.End - from).Abs()) })
	return ops[:min(len(ops), contextOps)]
}

func (o *Op) answer() string {
	answer := fmt.Sprintf("v%d, price %d", o.Version, o.Price)
	if o.SKU != "" {
		answer += fmt.Sprintf(", SKU %s, in %s, active %t", o.SKU, o.Category, o.Active)
	}
	switch {
	case o.View != nil:
		answer = o.View.String()
	case o.Refused, o.isRead() && (o.Version == Absent || o.Version == unborn):
		answer = "not found"
	case o.Kind == Delete:
		answer = "deleted"
	case o.Version == 0:
		answer = fmt.Sprint("mark ", o.Mark)
	}
	if o.lost {
		answer += ", lost in the failover"
	}
	return fmt.Sprintf("%s (%s)", answer, cmp.Or(string(o.Outcome), strings.TrimPrefix(o.CacheStatus, "shelflife; ")))
}

func ms(d time.Duration) string { return fmt.Sprintf("%.2f", d.Seconds()*1000) }
