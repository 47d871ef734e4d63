//go:build slow

package release

import (
	"fmt"
	"testing"
	"time"

	"example.com/shelflife/internal/httpapi/apitest"
	"example.com/shelflife/internal/testkit"
	"example.com/shelflife/internal/testkit/rig"
)

const streaming, standby = `"relay":"streaming"`, `"relay":"standby"`

var load = testkit.Load{Products: 12, Quiet: 4, Pace: 5 * time.Millisecond}

// serveReleased starts the first instance of a catalog that the release makes.
func (w world) serveReleased(flags ...string) *testkit.Process {
	w.Helper()
	first := w.serve(released, flags...)
	first.AwaitReadiness(streaming)
	w.AddProducts(1, load.Products+1)
	w.AwaitRelayed()
	return first
}

// finish has the instances cache the quiet products, changes those by SQL, and ends the traffic. So
// it shows that whichever holds the slot heals the others' copies too.
func (w world) finish(traffic *testkit.Traffic, instances ...*rig.Client) {
	w.Helper()
	for _, instance := range instances {
		c := apitest.New(w, instance.URL, "")
		for id := 1; id <= load.Quiet; id++ {
			c.AwaitCacheStatus(w, fmt.Sprint("/products/", id), "hit")
		}
	}
	w.Exec(`UPDATE products SET price_minor = price_minor + 1 WHERE id <= $1`, load.Quiet)
	traffic.Flow()
	traffic.Finish(testkit.NoExcuse, instances...)
}

func TestReleasedInstanceServesBesideTodays(t *testing.T) {
	w := newWorld(t)
	old := w.serveReleased()
	traffic := w.StartTraffic(load, old.Client)
	current := w.serve(today) // It migrates under the old one's traffic.
	old.AwaitReadiness(streaming)
	current.AwaitReadiness(standby)
	traffic.Route(old.Client, current.Client)
	w.finish(traffic, old.Client, current.Client)

	old.Stop()
	current.AwaitReadiness(streaming)
	old = w.serve(released)
	old.AwaitReadiness(standby)
	old.AwaitReadiness(`"status":"ready"`)
	w.PauseReplay()
	w.finish(w.StartTraffic(load, old.Client, current.Client), old.Client, current.Client)

	// The release takes the slot back, with whatever today's code has put in the log.
	current.Stop()
	old.AwaitReadiness(streaming)
	w.finish(w.StartTraffic(load, old.Client), old.Client)
}
