package race

import (
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
)

// Legend explains Table.
const Legend = `clean   the cache was left right
healed  it would have served an old row, until the one named put that right
STALE   it still serves an old row, with at best its TTL left to remove it
!       a read that began after a write was acknowledged returned something older
*       a reader got an old price, but no write had been acknowledged: it was SQL, or its writer died
`

// tableColumns keeps a table within a terminal's width.
const tableColumns = 4

// Table lays results out as Markdown tables, aligned for a terminal too, with a row for each strategy.
func Table(results []Result) string {
	var strategies []string
	cells := map[[2]string]Result{}
	for _, result := range results {
		if !slices.Contains(strategies, result.Strategy) {
			strategies = append(strategies, result.Strategy)
		}
		cells[[2]string{result.Scenario, result.Strategy}] = result
	}
	scenarios := slices.DeleteFunc(Scenarios(), func(s Scenario) bool {
		return !slices.ContainsFunc(results, func(result Result) bool { return result.Scenario == s.Name })
	})

	var tables []string
	for columns := range slices.Chunk(scenarios, tableColumns) {
		rows := [][]string{{"strategy"}}
		for _, scenario := range columns {
			rows[0] = append(rows[0], scenario.Name)
		}
		for _, strategy := range strategies {
			row := []string{strategy}
			for _, scenario := range columns {
				row = append(row, cells[[2]string{scenario.Name, strategy}].cell())
			}
			rows = append(rows, row)
		}
		tables = append(tables, markdown(rows))
	}
	return strings.Join(tables, "\n")
}

func (r Result) cell() string {
	text := r.Outcome
	switch r.Cache {
	case Stale:
		text = "STALE"
	case Healed:
		text += ": " + r.HealedBy
	case Clean:
	}
	if r.StaleRead {
		text += " !"
	} else if r.OldRead {
		text += " *"
	}
	return text
}

// CostTable lays costs out as Table does results. Round trips are to Redis + to Postgres.
func CostTable(costs []Cost) string {
	rows := [][]string{{"strategy", "hit", "miss", "write", "needs", "write takes"}}
	trips := func(t Trips) string { return fmt.Sprint(t.Redis, " + ", t.Postgres) }
	for _, c := range costs {
		rows = append(rows, []string{
			c.Strategy, trips(c.Hit), trips(c.Miss), trips(c.Write), strings.Join(c.Needs, ", "), fmt.Sprintf("%.1f ms", float64(c.WriteMicros)/1000),
		})
	}
	return markdown(rows)
}

func markdown(rows [][]string) string {
	rule := make([]string, len(rows[0]))
	for _, row := range rows {
		for i, cell := range row {
			rule[i] = strings.Repeat("-", max(len(rule[i]), len(cell)))
		}
	}
	var out strings.Builder
	for _, row := range slices.Insert(rows, 1, rule) {
		for i, cell := range row {
			fmt.Fprintf(&out, "| %-*s ", len(rule[i]), cell)
		}
		out.WriteString("|\n")
	}
	return out.String()
}

// Transcript lists the steps of a run, and then its verdict.
func (r Result) Transcript() string {
	var out strings.Builder
	table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\tprimary\treplica\tcache\twho\twhat")
	for i, step := range r.Steps {
		who, action := step.Actor, step.Action
		if step.Instance != "" {
			who += " on " + step.Instance
		}
		if step.Protocol != "" {
			action += " [" + string(step.Protocol) + "]"
		}
		if step.Kind == StaleRead {
			action += ": STALE READ"
		}
		cached := marked(step.Cache)
		if step.Other.Holds != "" {
			cached += ", A's " + marked(step.Other)
		}
		if step.Copy.Holds != "" {
			cached += ", copy " + marked(step.Copy)
		}
		fmt.Fprintf(table, "%d\t%s\t%s\t%s\t%s\t%s\n", i, step.Primary, marked(step.Replica), cached, who, action)
	}
	_ = table.Flush() // A strings.Builder cannot fail.

	verdict := string(r.Cache)
	if r.Cache == Healed {
		verdict += " by the " + r.HealedBy
	}
	fmt.Fprintf(&out, "\nstale_read: %t\ncache:      %s\nloads:      %d\n", r.StaleRead, verdict, r.Loads)
	fmt.Fprintf(&out, "old_read:   %t", r.OldRead)
	if r.OldRead {
		fmt.Fprintf(&out, " (a reader got %s when the price was %s)", r.OldPrice, r.NewPrice)
	}
	fmt.Fprintf(&out, "\noutcome:    %s\n", r.Outcome)
	return out.String()
}

func marked(box Box) string {
	if box.Stale {
		return box.String() + " STALE"
	}
	if box.Outdated {
		return box.String() + " outdated"
	}
	return box.String()
}
