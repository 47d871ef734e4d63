//go:build slow

package lab_test

import (
	"context"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"example.com/shelflife/internal/lab/race"
	"example.com/shelflife/internal/pattern"
)

func TestTheDocsShowTheTableOfAQuietMachineAndOfABusyOne(t *testing.T) {
	lab := startLab(t)
	measure := func() string {
		var results []race.Result
		err := lab.RunAll(t.Context(), race.Scenarios(), pattern.All(), func(result race.Result) { results = append(results, result) })
		if err != nil {
			t.Fatal(err)
		}
		checkLastReads(t, results)
		return race.Table(results)
	}
	docs, err := os.ReadFile("../../../docs/patterns.md")
	if err != nil {
		t.Fatal(err)
	}
	quiet := measure()
	if !strings.Contains(string(docs), quiet) {
		t.Errorf("docs/patterns.md lacks this table:\n%s", quiet)
	}

	// Threads of their own, so that the kernel has them compete with the servers too.
	hogs := 2 * runtime.NumCPU()
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(hogs + runtime.NumCPU()))
	ctx, stop := context.WithCancel(t.Context())
	var spinning sync.WaitGroup
	defer spinning.Wait()
	defer stop()
	for range hogs {
		spinning.Go(func() {
			for ctx.Err() == nil {
				runtime.Gosched()
			}
		})
	}
	if busy := measure(); busy != quiet {
		t.Errorf("quiet:\n%s\nbusy:\n%s", quiet, busy)
	}
}

// checkLastReads checks the lab's reading of Redis against the strategy's own.
func checkLastReads(t *testing.T, results []race.Result) {
	for _, result := range results {
		for _, step := range slices.Backward(result.Steps) {
			if answer, ok := strings.CutPrefix(step.Action, "answers v"); ok {
				if newest := strings.HasPrefix("v"+answer, step.Primary.String()); newest == (result.Cache == race.Stale) {
					t.Errorf("%s against %s:\n%s", result.Scenario, result.Strategy, result.Transcript())
				}
				break
			}
		}
	}
}
