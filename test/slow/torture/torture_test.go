//go:build slow

// Package torture_test makes a short torture run of each kind, with the real lab program.
package torture_test

import (
	"bytes"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"example.com/shelflife/internal/testkit"
)

func TestTorture(t *testing.T) {
	// Without the race detector, which would leave a fraction of the load.
	lab := testkit.Build(t, ".", "example.com/shelflife/cmd/lab")

	// A run ends at a count of rounds and operations, not at a time, so a busy machine makes it longer, not thinner.
	for _, run := range []struct {
		name, flags string
		passes      bool
		prints      string
	}{
		{"guarded", "--operations 20000", true, `(?s)\nread-after-write +covered [1-9].*PASS`},
		{"guarded is linearizable", "--operations 20000 --mode linearizable --seed 2", true, `(?s)\nlinearizable +covered [1-9].*PASS`},
		{"cache-aside is caught", "--strategy cache-aside", false, `VIOLATION of (read-after-write|convergence)`},
		{"versioned is caught", "--strategy versioned", false, `VIOLATION of (read-after-write|convergence)`},
	} {
		t.Run(run.name, func(t *testing.T) {
			t.Parallel()
			out, err := exec.CommandContext(t.Context(), lab, strings.Fields("torture "+run.flags)...).CombinedOutput()
			t.Logf("lab torture %s\n%s", run.flags, bytes.TrimSpace(out))
			if passed := err == nil; passed != run.passes {
				t.Errorf("passed: %t, want %t (%v)", passed, run.passes, err)
			}
			if !regexp.MustCompile(run.prints).Match(out) {
				t.Errorf("the output does not match %s", run.prints)
			}
		})
	}
}
