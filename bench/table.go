package main

import (
	"fmt"
	"strings"
	"time"
)

// table starts a Markdown table.
func (b *bench) table(title string, columns ...string) {
	if b.latency > 0 {
		title += ", with a round trip of " + ms(b.latency) + " to each server"
	}
	fmt.Printf("\n### %s\n\n", title)
	row(columns...)
	fmt.Println("|---" + strings.Repeat("|--:", len(columns)-1) + "|")
}

func row(cells ...string) { fmt.Println("| " + strings.Join(cells, " | ") + " |") }

func rate(t turn) string { return fmt.Sprintf("%.0f", t.rate) }

func ms(d time.Duration) string { return fmt.Sprintf("%.2f ms", d.Seconds()*1000) }

func over(a, b time.Duration) string { return fmt.Sprintf("%+.2f ms", (a-b).Seconds()*1000) }

func share(part, whole int64) string {
	return fmt.Sprintf("%.3g%% (%d of %d)", 100*float64(part)/float64(max(whole, 1)), part, whole)
}

func megabytes(bytes float64) string { return fmt.Sprintf("%.0f MB", bytes/1e6) }

func ratio[T float64 | time.Duration](a, b T) string {
	return fmt.Sprintf("%.2f", float64(a)/float64(b))
}
