//go:build slow

// Package torture_test makes a short torture run of each kind, with the real lab program.
package torture_test

import (
	"bytes"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"example.com/shelflife/internal/testkit"
)

// roomy is a lease that holds however busy the machine is, so that the journal answers the reads. A later flag overrides it.
const roomy = "--near-ttl 50ms "

// stale is a wrong answer, and not one that failed to come.
const stale = `VIOLATION of (read-after-write|convergence)[^\n]*: a (read|count) `

// buildLab leaves out the race detector, which would leave a fraction of the load.
func buildLab(t *testing.T, flags ...string) string {
	t.Helper()
	return testkit.Build(t, ".", "example.com/shelflife/cmd/lab", flags...)
}

// torture wants a run to pass or fail, and to print something. A run ends at a count of rounds
// and operations, not at a time, so a busy machine makes it longer, not thinner.
func torture(t *testing.T, lab, flags string, passes bool, prints string) {
	t.Helper()
	out, err := exec.CommandContext(t.Context(), lab, strings.Fields("torture "+flags)...).CombinedOutput()
	t.Logf("lab torture %s\n%s", flags, bytes.TrimSpace(out))
	if passed := err == nil; passed != passes {
		t.Errorf("passed: %t, want %t (%v)", passed, passes, err)
	}
	if !regexp.MustCompile("(?s)" + prints).Match(out) {
		t.Errorf("the output does not match %s", prints)
	}
}

func TestTorture(t *testing.T) {
	t.Parallel()
	lab := buildLab(t)
	// A run of failovers alone would excuse more reads than it covers.
	const others = ",evict,flush,drop-journal,trim-journal,drop-locks,stall-relay,pause-replay"
	for _, run := range []struct {
		name, flags string
		passes      bool
		prints      string
	}{
		{"every fault", "--operations 20000", true, `so far: .*\ndeferred [1-9].*\nread-after-write +covered [1-9].*PASS`},
		{"upgrade", "--upgrade-from 0baa143 --faults upgrade-or-undo,stall-relay --operations 200000 --seed 2", true, `\nupgrade-or-undo +[1-9].*PASS`},
		{"cluster", "--redis cluster --faults freeze-redis-master" + others, true, `Redis rolled back [1-9].*PASS`},
		{"sentinel", "--redis sentinel --faults kill-redis-master" + others, true, `Redis rolled back [1-9].*PASS`},
		{"linearizable", "--mode linearizable --faults evict,stutter-instance,delay-redis,overload --operations 20000", true, `status 503.*\nlinearizable +covered [1-9].*PASS`},
		{"cache-aside is caught", "--strategy cache-aside --duration 2m", false, stale},
		{"versioned is caught", "--strategy versioned --duration 2m", false, stale},
		{"a fault that the servers do not allow", "--redis cluster --faults cut-redis", false, `no fault "cut-redis": choose among .*kill-redis-master`},
	} {
		t.Run(run.name, func(t *testing.T) {
			t.Parallel()
			torture(t, lab, roomy+run.flags, run.passes, run.prints)
		})
	}

	t.Run("pieces add up", func(t *testing.T) {
		t.Parallel()
		piece := roomy + "--operations 100000 --total " + filepath.Join(t.TempDir(), "total.json")
		torture(t, lab, piece+" --faults flush", true, "PASS")
		torture(t, lab, piece+" --faults drop-locks --seed 2", true, `\nflush +[1-9]`)
	})
}
