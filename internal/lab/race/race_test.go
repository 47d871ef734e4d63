package race_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"example.com/shelflife/internal/lab/race"
	"example.com/shelflife/internal/pattern"
)

// table runs cells on demand. The whole of it, and its copy in the docs, are checked in test/slow/lab.
type table struct{ lab *race.Lab }

func (tb table) cell(t *testing.T, scenarioName, strategyName string) race.Result {
	t.Helper()
	scenario, scenarioErr := race.FindScenario(scenarioName)
	strategy, strategyErr := pattern.Find(strategyName)
	if err := errors.Join(scenarioErr, strategyErr); err != nil {
		t.Fatal(err)
	}
	result, err := tb.lab.Run(t.Context(), scenario, strategy)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func TestLab(t *testing.T) {
	lab, err := race.Start(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := lab.Close(); err != nil {
			t.Error(err)
		}
	})

	// First, so that the rest show that it left the stack sound.
	t.Run("an interrupted run fails", func(t *testing.T) { testInterruption(t, lab) })

	measured := table{lab}
	t.Run("the articles are right", measured.testArticles)
	t.Run("each mistake is caught", measured.testMistakes)
	t.Run("guarded is never stale", measured.testGuarded)
	t.Run("loads are counted", measured.testLoads)
	t.Run("waits are recorded as blocked", measured.testBlocked)
	t.Run("what the articles only tell is staged", measured.testWarnings)
	t.Run("a run says what its readers got", measured.testOldReads)
	t.Run("the cache's box shows tokens and refusals", measured.testTokens)
	t.Run("guarded shows its log, its lease and its Sync", measured.testProtocol)
	t.Run("a Redis that fails leaves every classic pattern stale", measured.testRedisFailures)
	t.Run("T must exceed the lag plus the pause", measured.testDials)
	t.Run("costs are counted on the wire", measured.testCosts)
	t.Run("a name decides nothing", func(t *testing.T) {
		scenario, _ := race.FindScenario("paused-reader")
		impostor, _ := pattern.Find("cache-aside")
		impostor.Name = "guarded"
		if result, err := lab.Run(t.Context(), scenario, impostor); err != nil || result.Cache != race.Stale {
			t.Errorf("got %q, %v; want stale", result.Cache, err)
		}
	})
}

func testInterruption(t *testing.T, lab *race.Lab) {
	strategy, _ := pattern.Find("rwlock")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var waiting []race.Kind
	_, err := lab.Run(ctx, race.Interrupted(func(kinds []race.Kind) { waiting = kinds; cancel() }), strategy)
	if !errors.Is(err, context.Canceled) || !slices.Equal(waiting, []race.Kind{race.Held, race.Blocked}) {
		t.Errorf("got %v with actors %v; want it cancelled with one held and one blocked", err, waiting)
	}
}

func (tb table) expectStale(t *testing.T, scenario, strategy string, want bool) race.Result {
	t.Helper()
	result := tb.cell(t, scenario, strategy)
	if (result.Cache == race.Stale) != want {
		t.Errorf("%s against %s: want stale=%t, got\n%s", scenario, strategy, want, result.Transcript())
	}
	return result
}

// testArticles checks the 18 cells that are commonly claimed. "Only past T" takes two scenarios.
func (tb table) testArticles(t *testing.T) {
	strategies := []string{"cache-aside", "double-delete", "cdc", "lease", "lease-marker", "versioned"}
	for scenario, leftStale := range map[string][]bool{
		"paused-reader":      {true, false, true, false, false, false},
		"paused-reader-long": {true, true, true, false, false, false},
		"replica-lag":        {true, false, true, true, false, false},
		"replica-lag-long":   {true, true, true, true, false, false},
		"lost-invalidation":  {true, true, false, true, true, true},
	} {
		for i, strategy := range strategies {
			tb.expectStale(t, scenario, strategy, leftStale[i])
		}
	}
	for _, scenario := range []string{"replica-lag", "replica-lag-long"} {
		tb.expectStale(t, scenario, "cdc-replica", false)
		if !tb.cell(t, scenario, "versioned").StaleRead {
			t.Errorf("%s: versioned should give the lagging replica's row to its reader", scenario)
		}
	}
}

func (tb table) testMistakes(t *testing.T) {
	for _, test := range []struct{ scenario, mistake, corrected string }{
		{"racing-writers", "set-on-write", "cache-aside"},
		{"read-during-write", "delete-first", "cache-aside"},
		{"lease-reuse", "lease-fixed-token", "lease"},
		{"paused-reader", "versioned-no-tombstone", "versioned"},
		{"read-during-write", "unlock-before-commit", "rwlock"},
	} {
		tb.expectStale(t, test.scenario, test.mistake, true)
		if result := tb.cell(t, test.scenario, test.corrected); result.Cache != race.Clean || result.StaleRead {
			t.Errorf("%s against %s:\n%s", test.scenario, test.corrected, result.Transcript())
		}
	}
}

func (tb table) testGuarded(t *testing.T) {
	for _, scenario := range race.Scenarios() {
		if result := tb.expectStale(t, scenario.Name, "guarded", false); result.StaleRead {
			t.Errorf("%s:\n%s", scenario.Name, result.Transcript())
		}
	}
	// Were the writer still waiting for its lock, no old row would reach Redis after the write.
	if transcript := tb.cell(t, "evicted-tombstone", "guarded").Transcript(); !strings.Contains(transcript, "stores v1 ($10.00), which the log has outdated already") {
		t.Errorf("the old row was never stored:\n%s", transcript)
	}
}

func (tb table) testLoads(t *testing.T) {
	for strategy, want := range map[string]int{"cache-aside": 12, "local-dcl": 2, "mutex": 1, "guarded": 1} {
		if got := tb.cell(t, "stampede", strategy).Loads; got != want {
			t.Errorf("%s loaded %d times in the stampede, want %d", strategy, got, want)
		}
	}
}

func (tb table) testBlocked(t *testing.T) {
	for _, test := range []struct {
		scenario, strategy string
		want               int
	}{
		{"stampede", "cache-aside", 0}, {"stampede", "local-dcl", 10}, {"stampede", "queue", 10},
		{"stampede", "mutex", 11}, {"stampede", "lease", 11}, {"stampede", "guarded", 11},
		{"paused-reader", "mutex", 0}, {"paused-reader", "rwlock", 1}, {"replica-lag", "cdc-replica", 1},
	} {
		result, blocked := tb.cell(t, test.scenario, test.strategy), map[string]bool{}
		for _, step := range result.Steps {
			if step.Kind == race.Blocked {
				blocked[step.Actor] = true
			}
		}
		if len(blocked) != test.want {
			t.Errorf("%s against %s: want %d blocked, got\n%s", test.scenario, test.strategy, test.want, result.Transcript())
		}
	}
}
