package main

import (
	"fmt"
	"strings"
	"time"
)

// table starts a Markdown table.
func table(title string, columns ...string) {
	fmt.Printf("\n### %s\n\n", title)
	row(columns...)
	fmt.Println("|---" + strings.Repeat("|--:", len(columns)-1) + "|")
}

func row(cells ...string) { fmt.Println("| " + strings.Join(cells, " | ") + " |") }

// atLeast and atMost add a line to the table of targets, which ends the run.
func (b *bench) atLeast(target, measured float64, figure string) {
	b.addTarget(figure, measured, fmt.Sprint("≥ ", target), measured >= target)
}

func (b *bench) atMost(target, measured float64, figure string) {
	b.addTarget(figure, measured, fmt.Sprint("≤ ", target), measured <= target)
}

func (b *bench) addTarget(figure string, measured float64, target string, met bool) {
	verdict := "missed"
	if met {
		verdict = "met"
	}
	b.targets = append(b.targets, []string{figure, decimal(measured), target, verdict})
}

func (b *bench) printTargets() {
	if b.targets != nil {
		table("Targets", "", "Measured", "Target", "")
	}
	for _, cells := range b.targets {
		row(cells...)
	}
}

func ratio[T float64 | time.Duration](a, b T) float64 { return float64(a) / float64(b) }

func decimal(x float64) string { return fmt.Sprintf("%.2f", x) }

func whole(x float64) string { return fmt.Sprintf("%.0f", x) }

func ms(d time.Duration) string { return fmt.Sprintf("%.2f ms", d.Seconds()*1000) }

func seconds(d time.Duration) string { return fmt.Sprintf("%.1f s", d.Seconds()) }

func megabytes(bytes float64) string { return fmt.Sprintf("%.0f MB", bytes/1e6) }

func share(part, all int64) string { return fmt.Sprintf("%d of %d", part, all) }
