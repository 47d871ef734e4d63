//go:build slow

package lab_test

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/shelflife/internal/lab/race"
	"example.com/shelflife/internal/pattern"
	"example.com/shelflife/internal/stack/stacktest"
)

func stale(run race.Result) bool { return run.Cache == race.Stale }
func sound(run race.Result) bool { return !stale(run) && !run.OldRead }

// tells reports whether a step says something like this.
func tells(words string) func(race.Result) bool {
	said := regexp.MustCompile(words)
	return func(run race.Result) bool {
		return slices.ContainsFunc(run.Steps, func(s race.Step) bool { return said.MatchString(s.Actor + " " + s.Instance + " " + s.Action) })
	}
}

// meanings are what the path's words say of the run beside them. They are written apart from the
// page's own tests of a run, so that a text under the wrong test is caught.
var meanings = map[string]func(race.Result) bool{
	`until (the|its) TTL|Only the TTL|too early|had already run|was spent|It succeeds|v1 looks new|says: No$|nothing protected`: stale,
	`says nothing of a write|nothing checks|can always be lost|Nothing in Redis says|B never asks|“set or delete\?” again`:      stale,

	`every reader got|later readers got \$15|the reader (loaded|got) \$15|and loaded \$15`: sound,
	`still got|protects the cache, but not the reader`:                                     func(run race.Result) bool { return run.OldRead && !stale(run) },
	`second delete removed|says: Yes$`:                                                     func(run race.Result) bool { return run.HealedBy == "second delete" },
	`longer than either`: func(run race.Result) bool {
		return run.Dials[race.Delay] > max(run.Dials[race.Lag], run.Dials[race.Pause])
	},
	`One on each instance`: func(run race.Result) bool { return run.Loads == 2 },
	`One reader loaded`:    func(run race.Result) bool { return run.Loads == 1 },

	`store was refused|kept \$10 out`: tells(`Reader .* not allowed to store v1`),
	`refused the late event`:          tells(`Relay . is refused`),
	`relay made the delete`:           tells(`Relay . deletes`),
	`evicts the tombstone`:            tells(`Redis +evicts`),
	`nothing to forget`:               tells(`nothing to evict`),
	`outlasted the marker`:            tells(`the marker expires`),
	`\$15 from the primary`:           tells(`loads v2 from the primary`),
	`\$10 from the replica`:           tells(`loads v1 from the replica`),
	`passed over the entry`:           tells(`Reader . B passes over v1`),
	`took one lease longer`:           tells(`Writer .* waits one lease`),
}

var lengthOfTime = regexp.MustCompile(`[\d.]+ m?s\b`)

// A view is the text that the guided path shows beside one run.
type view struct {
	Setup, Story, Heading, Finding, Page string
	Right                                int // choices marked as the right one
}

// testTextFollowsTheRun opens each lesson and each fix at every notch of its dials.
func testTextFollowsTheRun(b browser, runs []race.Result) {
	b.open(desktop, "")
	b.expect(`all("#choices button").length`)
	lessons := evaluate[[]struct{ Scenario, Strategy, Fix string }](b,
		`lessons.map(({scenario, strategy, fix}) => ({Scenario: scenario, Strategy: strategy, Fix: fix}))`)
	used, metRelay := map[string]bool{}, false
	for i, lesson := range lessons {
		for _, part := range [][2]string{{lesson.Strategy, "guess=1&seen=1"}, {lesson.Fix, "fix=1"}} {
			strategy, err := pattern.Find(part[0])
			stacktest.OK(b.t, err)
			metRelay = metRelay || strategy.NeedsRelay
			for _, run := range runs {
				if run.Scenario != lesson.Scenario || run.Strategy != strategy.Name {
					continue
				}
				address := fmt.Sprintf("#lesson=%d&%s%s&step=999", i+1, part[1], inAddress(run.Dials))
				shown := b.view(address)
				for _, fault := range contradictions(shown, run, used) {
					b.t.Errorf("%s: %s\n%+v\n%s", address, fault, shown, run.Transcript())
				}
				if !metRelay && strings.Contains(strings.ToLower(shown.Page), "relay") {
					b.t.Errorf("%s names the relay before the path has:\n%s", address, shown.Page)
				}
			}
		}
	}
	for words := range meanings {
		if !used[words] {
			b.t.Errorf("the path never says %q", words)
		}
	}
}

func (b browser) view(address string) view {
	b.t.Helper()
	b.run(fmt.Sprintf(`location.hash = %q`, address))
	b.expect(`!location.hash.endsWith("999")`) // The page puts the last step's number there.
	return evaluate[view](b, `{
		Setup: text("#setup"), Story: text("#story"), Heading: text("#debrief > h3"), Finding: text("#finding"),
		Page: ["#setup", "#question", "#stage", "#debrief"].filter((part) => all(part)[0].checkVisibility()).map(text).join(),
		Right: all("#prediction:not([hidden]) .right").length,
	}`)
}

func inAddress(dials race.Dials) (fields string) {
	for dial, ms := range dials {
		fields += fmt.Sprintf("&%s=%d", dial, ms)
	}
	return fields
}

func contradictions(shown view, run race.Result, used map[string]bool) (faults []string) {
	if shown.Heading != "" && shown.Right != 1 {
		faults = append(faults, "no one choice is right")
	}
	_, answer, _ := strings.Cut(strings.Replace(shown.Heading, "Right: ", "says: ", 1), "says: ")
	// The markers of 2 s and the stories' fixed pauses are checked with the stories.
	allowed := append(slices.Collect(maps.Values(run.Dials)), run.Dials[race.Lag]+run.Dials[race.Pause])
	if run.Strategy == "lease-marker" {
		allowed = append(allowed, pattern.Defaults().MarkerTTL.Milliseconds())
	}
	for i, text := range []string{shown.Finding, shown.Setup, "says: " + answer} {
		text = strings.Join(strings.Fields(text), " ")
		var checked bool
		for words, holds := range meanings {
			if said := regexp.MustCompile(words).FindString(text); said != "" {
				used[words], checked = true, true
				if !holds(run) {
					faults = append(faults, fmt.Sprintf("%q is not true", said))
				}
			}
		}
		if i == 0 && !checked {
			faults = append(faults, "the explanation is missing, or says nothing that this test knows")
		}
		for _, said := range lengthOfTime.FindAllString(text, -1) {
			if d, _ := time.ParseDuration(strings.ReplaceAll(said, " ", "")); !slices.Contains(allowed, d.Milliseconds()) {
				faults = append(faults, said+" is no setting of this run")
			}
		}
	}
	if shown.Story != run.Story {
		faults = append(faults, "the story is another run's")
	}
	return faults
}

// testStories holds each run of the table, at each notch, to its story and to plain speech.
func testStories(t *testing.T, runs []race.Result) {
	for _, run := range runs {
		var faults []string
		for _, dial := range []race.Dial{race.Pause, race.Lag} {
			length := strings.NewReplacer("ms", " ms", "s", " s").Replace((time.Duration(run.Dials[dial]) * time.Millisecond).String())
			inBoth := strings.Contains(run.Story, length) && tells("moves on by "+length)(run)
			if run.Dials[dial] > 0 && !inBoth {
				faults = append(faults, fmt.Sprintf("the %s of %s is not in both the story and the steps", dial, length))
			}
		}
		for _, step := range run.Steps {
			parts := regexp.MustCompile(`,? and |, `).Split(step.Action, -1)
			if len(slices.Compact(slices.Sorted(slices.Values(parts)))) < len(parts) || step.Label == "" {
				faults = append(faults, fmt.Sprintf("%q repeats itself, or has no label", step.Action))
			}
		}
		if faults != nil {
			t.Errorf("%s against %s: %s\n%s\n%s", run.Scenario, run.Strategy, faults, run.Story, run.Transcript())
		}
	}
}
