//go:build slow

// Package guards_test shows that each guard of the protocol is needed, and
// that its test notices: it compiles the code without the guard, through a
// build overlay, and expects that test to fail for the right reason.
package guards_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const (
	root      = "../../.."
	wrongRead = "wrong read: got version"
)

type edit struct{ old, new string }

// A mutation takes one guard out of one file.
type mutation struct {
	without string
	file    string
	edits   []edit

	pkg, test string
	failure   string // what the test must say
}

func TestEachGuardIsNeeded(t *testing.T) {
	for _, m := range slices.Concat(entryGuards, journalGuards, tagGuards, linkGuards, catalogGuards) {
		t.Run("without "+m.without, func(t *testing.T) {
			t.Parallel()
			// On a busy machine a poll can outlast its lease, and the lookup that then follows hides the fault.
			cmd := exec.CommandContext(t.Context(), "go", "test", "-vet=off", "-count=5", "-failfast",
				"-overlay", overlay(t, m.file, m.edits), "-run", "^"+m.test+"$", "./"+m.pkg)
			cmd.Dir = root
			out, err := cmd.CombinedOutput()
			if err == nil || !strings.Contains(string(out), m.failure) {
				t.Errorf("%s should fail with %q, but gave:\n%s", m.test, m.failure, out)
			}
		})
	}
}

// overlay returns a file for `go test -overlay` that applies the edits.
func overlay(t *testing.T, file string, edits []edit) string {
	t.Helper()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	original, err := filepath.Abs(filepath.Join(root, file))
	must(err)
	source, err := os.ReadFile(original)
	must(err)
	text := string(source)
	for _, e := range edits {
		if strings.Count(text, e.old) != 1 {
			t.Fatalf("%s no longer holds %q exactly once", file, e.old)
		}
		text = strings.Replace(text, e.old, e.new, 1)
	}

	dir := t.TempDir()
	mutant, index := filepath.Join(dir, "mutant"), filepath.Join(dir, "overlay.json")
	must(os.WriteFile(mutant, []byte(text), 0o600))
	mapping, err := json.Marshal(map[string]map[string]string{"Replace": {original: mutant}})
	must(err)
	must(os.WriteFile(index, mapping, 0o600))
	return index
}
