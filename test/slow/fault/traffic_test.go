//go:build slow

package fault

import (
	"time"

	"example.com/shelflife/internal/testkit"
	"example.com/shelflife/internal/testkit/rig"
)

// Traffic reads and writes through a fault, and judges every answer.
type traffic struct {
	*testkit.Traffic

	slowest time.Duration // set by finish
}

type excuse = testkit.Excuse

const noExcuse, staleReads, unavailable = testkit.NoExcuse, testkit.StaleReads, testkit.Unavailable

func (w *world) startTraffic(instances ...*process) *traffic {
	return &traffic{Traffic: w.primary().StartTraffic(testkit.Load{Products: products, Quiet: quiet, Pace: 10 * time.Millisecond}, clients(instances)...)}
}

func (t *traffic) flow() { t.Flow() }

func (t *traffic) finish(excused excuse, instances ...*process) {
	t.Finish(excused, clients(instances)...)
	t.slowest = t.Slowest()
}

func clients(instances []*process) (all []*rig.Client) {
	for _, instance := range instances {
		all = append(all, instance.Client)
	}
	return all
}
