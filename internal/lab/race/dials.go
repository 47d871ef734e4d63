package race

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"example.com/shelflife/internal/pattern"
)

// A Dial is a length of time in a scenario that a learner may change.
type Dial string

// The dials.
const (
	Pause Dial = "pause" // how long the reader is held between its load and its store
	Lag   Dial = "lag"   // how long the replica stays behind
	Delay Dial = "delay" // double-delete's T
)

// Dials are settings, in milliseconds.
type Dials map[Dial]int64

const longestSetting = time.Minute

// Notches returns the settings that the page offers. They lie on both sides of each sum that decides a race.
func Notches() map[Dial][]int64 {
	return map[Dial][]int64{Pause: {100, 300, 600, 1000}, Lag: {100, 300, 600, 3000}, Delay: {250, 500, 1000, 2000}}
}

// With returns the scenario with some of its dials turned.
func (s Scenario) With(settings Dials) (Scenario, error) {
	s.Dials = maps.Clone(s.Dials)
	for dial, ms := range settings {
		if _, has := s.Dials[dial]; !has {
			return Scenario{}, fmt.Errorf("the scenario %s has no dial for the %s, as lagging-fill has", s.Name, dial)
		}
		if ms < 1 || ms > longestSetting.Milliseconds() {
			return Scenario{}, fmt.Errorf("the %s must be from 1 ms to %s", dial, span(longestSetting))
		}
		s.Dials[dial] = ms
	}
	return s.told(), nil
}

// AtEachNotch returns the scenario at every combination of the notches that can matter to a strategy.
func (s Scenario) AtEachNotch(strategy pattern.Pattern) []Scenario {
	all := []Scenario{s}
	for _, dial := range slices.Sorted(maps.Keys(s.Dials)) {
		if dial == Delay && !strategy.UsesDelay {
			continue
		}
		var next []Scenario
		for _, scenario := range all {
			for _, ms := range Notches()[dial] {
				turned, _ := scenario.With(Dials{dial: ms}) // It has the dial, and a notch is in range.
				next = append(next, turned)
			}
		}
		all = next
	}
	return all
}

// told puts the settings into the story.
func (s Scenario) told() Scenario {
	s.Story = s.story
	for dial := range s.Dials {
		s.Story = strings.ReplaceAll(s.Story, "{"+string(dial)+"}", span(s.setting(dial)))
	}
	return s
}

func (s Scenario) setting(dial Dial) time.Duration {
	return time.Duration(s.Dials[dial]) * time.Millisecond
}

func span(d time.Duration) string {
	switch {
	case d >= time.Minute:
		return fmt.Sprintf("%.0f min", d.Minutes())
	case d >= time.Second:
		return fmt.Sprintf("%g s", d.Seconds())
	default:
		return fmt.Sprintf("%d ms", d.Milliseconds())
	}
}
