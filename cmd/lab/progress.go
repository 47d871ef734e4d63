package main

import (
	"fmt"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"example.com/shelflife/internal/lab/race"
)

// showProgress returns what to call after each of so many runs. A terminal gets a bar, and a log a line now and then.
func showProgress(total int) func(race.Result) {
	if term.IsTerminal(int(os.Stderr.Fd())) {
		bar := progressbar.NewOptions(total,
			progressbar.OptionSetWriter(os.Stderr), progressbar.OptionShowCount(), progressbar.OptionClearOnFinish(), progressbar.OptionSetWidth(25))
		return func(result race.Result) {
			bar.Describe(fmt.Sprintf("%-18s", result.Scenario))
			_ = bar.Add(1) // The runs go on without their bar.
		}
	}
	start, done, lines := time.Now(), 0, min(total, 20)
	return func(result race.Result) {
		if done++; done*lines/total > (done-1)*lines/total {
			fmt.Fprintf(os.Stderr, "%3d/%d  %5.1fs  %s\n", done, total, time.Since(start).Seconds(), result.Scenario)
		}
	}
}
