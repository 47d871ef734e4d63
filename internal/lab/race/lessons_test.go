package race_test

import (
	"slices"
	"strings"
	"testing"

	"example.com/shelflife/internal/lab/race"
	"example.com/shelflife/internal/pattern"
	"example.com/shelflife/internal/stack/stacktest"
)

// testWarnings pairs each strategy that a scenario catches with one that it does not.
func (tb table) testWarnings(t *testing.T) {
	for _, test := range []struct{ scenario, caught, bad, spared, good string }{
		{"evicted-marker", "lease-marker", "stale", "cdc-replica", "healed"},
		{"evicted-marker", "rwlock", "stale", "double-delete", "healed"},
		{"lag-past-marker", "lease-marker", "stale", "versioned", "clean"},
		{"lagging-fill", "cdc-update", "stale", "cdc-versioned", "clean"},
		{"two-tables", "cdc-payload", "stale", "cdc-update", "healed"},
		{"reordered-events", "cdc-payload", "stale", "cdc", "healed"},
		{"failed-delete", "double-delete", "stale", "cdc", "healed"},
		{"one-instance", "cache-aside", "stale", "queue", "clean"},
		{"read-during-write", "local-copy", "stale", "cache-aside", "clean"},
		{"read-during-write", "ttl-only", "stale", "cdc-payload", "healed"},
		{"slow-neighbour", "global-dcl", "waits", "local-dcl", "no wait"},
		{"mass-expiry", "cache-aside", "all at once", "mutex", "spread"},
	} {
		for strategy, want := range map[string]string{test.caught: test.bad, test.spared: test.good} {
			if result := tb.cell(t, test.scenario, strategy); result.Outcome != want {
				t.Errorf("%s against %s: want %q, got\n%s", test.scenario, strategy, want, result.Transcript())
			}
		}
	}
}

func (tb table) testOldReads(t *testing.T) {
	for _, test := range []struct {
		scenario, strategy string
		old, stale         bool
	}{
		{"raw-sql", "guarded", true, false},
		{"lost-invalidation", "cache-aside", true, false},
		{"paused-reader", "cache-aside", true, true},
		{"paused-reader", "lease", false, false}, // Its slow reader began before the write.
	} {
		got := tb.cell(t, test.scenario, test.strategy)
		if got.OldRead != test.old || got.StaleRead != test.stale || test.old != (got.OldPrice == "$10.00" && got.NewPrice == "$15.00") {
			t.Errorf("%+v: got\n%s", test, got.Transcript())
		}
	}
}

func (tb table) testTokens(t *testing.T) {
	for _, test := range []struct{ scenario, strategy, token, refusal string }{
		{"paused-reader", "lease", "lease #1", "its lease #1 is gone"},
		{"lease-reuse", "lease", "lease #2", "the key holds lease #2, not its lease #1"},
		{"paused-reader", "versioned", "", "the cache has seen v2"},
	} {
		got := tb.cell(t, test.scenario, test.strategy)
		if !slices.ContainsFunc(got.Steps, func(s race.Step) bool { return s.Cache.Token == test.token }) ||
			!slices.ContainsFunc(got.Steps, func(s race.Step) bool { return s.Refusal == test.refusal }) {
			t.Errorf("%+v: got\n%s", test, got.Transcript())
		}
	}
	marked := tb.cell(t, "replica-lag", "lease-marker")
	if !slices.ContainsFunc(marked.Steps, func(s race.Step) bool { return slices.Contains(s.Cache.Notes, "marker for 2 s") }) {
		t.Errorf("no step shows the marker: %+v", marked.Steps)
	}
}

func (tb table) testDials(t *testing.T) {
	scenario, _ := race.FindScenario("lagging-fill")
	strategy, _ := pattern.Find("double-delete")
	for delay, want := range map[int64]race.Verdict{700: race.Stale, 701: race.Healed} {
		turned, err := scenario.With(race.Dials{race.Lag: 450, race.Pause: 250, race.Delay: delay})
		stacktest.OK(t, err)
		got, err := tb.lab.Run(t.Context(), turned, strategy)
		stacktest.OK(t, err)
		if got.Cache != want || !strings.Contains(got.Story, "450 ms") {
			t.Errorf("with T = %d ms, want %s, got %s\n%s", delay, want, got.Story, got.Transcript())
		}
	}
}

func (tb table) testCosts(t *testing.T) {
	cost := func(name string) race.Cost {
		strategy, _ := pattern.Find(name)
		cost, err := tb.lab.Cost(t.Context(), strategy)
		stacktest.OK(t, err)
		return cost
	}
	twice, relayed := cost("double-delete"), cost("cdc")
	if twice.Hit != (race.Trips{Redis: 1}) || twice.Miss != (race.Trips{Redis: 2, Postgres: 1}) || twice.Write.Redis != 1 ||
		twice.WriteMicros <= 0 || !slices.Equal(twice.Needs, []string{"Redis", "worker"}) {
		t.Errorf("double-delete costs %+v", twice)
	}
	if relayed.Write.Redis != 0 || relayed.Write.Postgres == 0 || !slices.Equal(relayed.Needs, []string{"Redis", "relay"}) {
		t.Errorf("cdc costs %+v", relayed)
	}
	if guarded := cost("guarded"); guarded.Hit != (race.Trips{Redis: 1}) || guarded.Write.Postgres <= relayed.Write.Postgres {
		t.Errorf("guarded costs %+v, and its write should poll on top of cdc's %+v", guarded, relayed.Write)
	}
}

// testProtocol follows a write and the next read through guarded's steps, as the library names them.
func (tb table) testProtocol(t *testing.T) {
	const (
		commit = "commit: commits v2, releases the write lock, sync: Sync, "
		reread = ", acknowledges v2, lookup: passes over v1, mutex: takes the mutex, load: loads v2, answers v2, store: stores v2"
	)
	for scenario, want := range map[string]string{
		"two-tables":    commit + "sync: publishes, sync: hears" + reread,
		"split-redis":   commit + "sync: publishes, sync: waits one lease, poll: polls" + reread,
		"failed-delete": "cut off, sync: Sync, sync: cannot publish, sync: waits one lease, poll: polls, acknowledges v2",
		"raw-sql":       "commits v2, answers v1, 1 s, poll: polls, poll: polls, lookup: passes over v1",
		"expired-lock":  "answers v1, store: stores v1, releases the read lock",
	} {
		result := tb.cell(t, scenario, "guarded")
		var steps []string
		for _, step := range result.Steps {
			steps = append(steps, strings.TrimPrefix(string(step.Protocol)+": "+step.Label, ": "))
			if acknowledges := step.Label == "acknowledges v2"; acknowledges && step.Log.Members[1].Known != step.Log.Changes {
				t.Errorf("%s: B is not shown to know of the acknowledged write: %+v", scenario, step.Log)
			}
		}
		if got := strings.Join(steps, ", "); !strings.Contains(got, want) {
			t.Errorf("%s: the steps are\n%s\nand should include\n%s", scenario, got, want)
		}
	}
}

// testRedisFailures checks the two races that no pattern which trusts Redis survives.
func (tb table) testRedisFailures(t *testing.T) {
	for _, scenario := range []string{"redis-rollback", "split-redis"} {
		for _, strategy := range pattern.All() {
			if result := tb.expectStale(t, scenario, strategy.Name, strategy.Classic()); result.StaleRead != strategy.Classic() {
				t.Errorf("%s against %s:\n%s", scenario, strategy.Name, result.Transcript())
			}
		}
	}
}
