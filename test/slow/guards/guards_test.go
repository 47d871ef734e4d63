//go:build slow

// Package guards_test shows that each guard of the protocol is needed, and
// that its test notices: it runs the code without the guard, and expects that
// test to fail for the right reason.
package guards_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"example.com/shelflife/internal/testkit"
)

const (
	root      = "../../.."
	wrongRead = "wrong read"
)

type edit struct{ old, new string }

// A mutation takes one guard out of one file: out of a script in Lua or SQL, or the bodies of Go functions.
type mutation struct {
	without string
	file    string
	edits   []edit

	pkg, test string
	failure   string // what the test must say
}

func TestEachGuardIsNeeded(t *testing.T) {
	all := slices.Concat(protocolGuards, catalogGuards)
	programs := t.TempDir()
	build := []string{"test", "-c", testkit.Race(), "-vet=off", "-o", programs, switchable(t, all).Flag(t)}
	for _, m := range all {
		build = append(build, "./"+m.pkg)
	}
	testkit.Run(t, root, nil, "go", build...)

	for _, m := range all {
		t.Run("without "+m.without, func(t *testing.T) {
			t.Parallel()
			// On a busy machine a lease can end before the test has used it, which hides the fault.
			cmd := exec.CommandContext(t.Context(), filepath.Join(programs, filepath.Base(m.pkg)+".test"),
				"-test.count=5", "-test.failfast", "-test.run=^"+m.test+"$")
			cmd.Dir, cmd.Env = filepath.Join(root, m.pkg), append(os.Environ(), m.env(t)...)
			out, err := cmd.CombinedOutput()
			if err == nil || !strings.Contains(string(out), m.failure) {
				t.Errorf("%s should fail with %q, but gave:\n%s", m.test, m.failure, out)
			}
		})
	}
}
