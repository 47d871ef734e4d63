//go:build slow

package lab_test

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/go-json-experiment/json"

	"example.com/shelflife/internal/lab/race"
	"example.com/shelflife/internal/stack/stacktest"
)

// testDocs checks the count of stale verdicts at the end of each strategy's row, and of each race's.
func testDocs(t *testing.T, table []race.Result) {
	docs, err := os.ReadFile("../../../docs/patterns.md")
	stacktest.OK(t, err)
	counts := map[string]int{}
	for _, cell := range table {
		if scenario, _ := race.FindScenario(cell.Scenario); scenario.Asks != race.HowIsTheCacheLeft {
			continue
		}
		for _, name := range []string{cell.Scenario, cell.Strategy} {
			counts[name] += map[race.Verdict]int{race.Stale: 1}[cell.Cache]
		}
	}
	for name, count := range counts {
		if !regexp.MustCompile(fmt.Sprintf("(?m)^\\| `%s` \\|.*\\| %d \\|$", name, count)).Match(docs) {
			t.Errorf("in docs/patterns.md, the row of %s should end in %d", name, count)
		}
	}
}

// testBusyMachine repeats one strategy for each way in which an actor can wait.
func testBusyMachine(t *testing.T, lab command, table []race.Result) {
	waiters := []string{"double-delete", "cdc-replica", "lease", "local-dcl", "rwlock", "queue", "guarded"}
	quiet := race.Table(slices.DeleteFunc(slices.Clone(table), func(r race.Result) bool { return !slices.Contains(waiters, r.Strategy) }))

	// Threads of their own, so that the kernel has them compete with the lab and its servers.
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
	stdout, _ := lab.run(t, 0, "race", "--json", "--strategy", strings.Join(waiters, ","))
	var results []race.Result
	stacktest.OK(t, json.Unmarshal([]byte(stdout), &results))
	if busy := race.Table(results); busy != quiet {
		t.Errorf("quiet:\n%s\nbusy:\n%s", quiet, busy)
	}
}

// testLastReads checks the lab's reading of Redis against the strategy's own.
func testLastReads(t *testing.T, runs []race.Result) {
	for _, run := range runs {
		for _, step := range slices.Backward(run.Steps) {
			if !strings.HasPrefix(step.Action, "answers v") {
				continue
			}
			asked := step.Cache
			if strings.Contains(step.Action, "own memory") && step.Copy.Holds != "" && slices.Contains(step.Copy.Notes, "on "+step.Instance) {
				asked = step.Copy
			}
			if newest := strings.Contains(step.Action, "("+step.Primary.Price+")"); newest == asked.Stale || !newest && run.Cache != race.Stale {
				t.Errorf("%s against %s at %v:\n%s", run.Scenario, run.Strategy, run.Dials, run.Transcript())
			}
			break
		}
	}
}

// testEveryNotch holds each recorded run to what the guided path says of it.
func testEveryNotch(t *testing.T, runs []race.Result) {
	var settings int
	for _, run := range runs {
		broken := run.Strategy == "guarded" && (run.StaleRead || run.Cache == race.Stale)
		if run.Scenario == "lagging-fill" && run.Strategy == "double-delete" {
			settings++
			broken = (run.Cache == race.Healed) != (run.Dials[race.Delay] > run.Dials[race.Lag]+run.Dials[race.Pause])
		}
		if broken {
			t.Errorf("%s against %s at %v:\n%s", run.Scenario, run.Strategy, run.Dials, run.Transcript())
		}
	}
	if settings != 4*4*4 {
		t.Errorf("double-delete was recorded at %d settings, want each of 64", settings)
	}
}
