//go:build slow

// Package torture_test makes a short torture run of each kind, with the real lab program.
package torture_test

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"example.com/shelflife/internal/stack/stacktest"
	"example.com/shelflife/internal/testkit"
)

// stale is a wrong answer, and not one that failed to come.
const stale = `VIOLATION of (read-after-write|within the lease)[^\n]*: a (read|count) `

// buildLab returns a lab whose file name can say which part of the design it lacks.
// It leaves out the race detector, which would leave a fraction of the load.
func buildLab(t *testing.T) string {
	const root = "../../.."
	overlay := testkit.Overlay{root + "/lacks.go": `package shelflife; import ("os"; "path/filepath"); var lacks = filepath.Base(os.Args[0])`}
	overlay.Edit(t, root+"/lease.go", "holds(now time.Time) bool {", `holds(now time.Time) bool { if lacks == "lease" { return true };`)
	overlay.Edit(t, root+"/sync.go", "Sync(ctx context.Context) error {", `Sync(ctx context.Context) error { if lacks == "sync" { return nil };`)
	return testkit.Build(t, ".", "example.com/shelflife/cmd/lab", overlay.Flag(t))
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

// The runs take turns. Each keeps two cores busy, and beside another its writes leave no time for reads.
func TestTorture(t *testing.T) {
	lab := buildLab(t)
	for _, run := range []struct {
		name, without, flags string
		passes               bool
		prints               string
	}{
		{name: "every fault", passes: true, prints: `so far: .*Postgres lost [1-9].*\nwithin the lease +covered [1-9].*PASS`},
		{name: "cluster", flags: "--redis cluster --faults freeze-redis-master,cut-primary", passes: true, prints: `\nfreeze-redis-master +[1-9].*PASS`},
		{
			name: "sentinel and PgBouncer", flags: "--redis sentinel --pgbouncer --faults kill-redis-master,fail-over-primary",
			passes: true, prints: `\nkill-redis-master +[1-9].*PASS`,
		},
		{name: "linearizable", flags: "--mode linearizable --faults evict,stutter-instance,delay-redis,overload", passes: true, prints: `\nlinearizable +covered [1-9].*PASS`},
		{name: "cache-aside is caught", flags: "--strategy cache-aside --duration 2m", prints: stale},
		{name: "versioned is caught", flags: "--strategy versioned --duration 2m", prints: stale},
		{name: "the design without its lease is caught", without: "lease", flags: "--faults cut-primary,hang-primary,cut-redis --duration 2m", prints: stale},
		{name: "the design without Sync is caught", without: "sync", flags: "--faults evict --duration 2m", prints: stale},
		{name: "a fault that the servers do not allow", flags: "--redis cluster --faults cut-redis", prints: `no fault "cut-redis": choose among .*kill-redis-master`},
	} {
		t.Run(run.name, func(t *testing.T) {
			program := lab
			if run.without != "" {
				program = filepath.Join(filepath.Dir(lab), run.without)
				stacktest.OK(t, os.Link(lab, program))
			}
			torture(t, program, run.flags, run.passes, run.prints)
		})
	}

	t.Run("pieces add up", func(t *testing.T) {
		piece := " --total " + filepath.Join(t.TempDir(), "total.json")
		torture(t, lab, "--faults flush"+piece, true, "PASS")
		torture(t, lab, "--faults evict --seed 2"+piece, true, `\nflush +[1-9]`)
	})
}
