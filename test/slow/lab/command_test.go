//go:build slow

package lab_test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"example.com/shelflife/internal/stack/stacktest"
	"example.com/shelflife/internal/testkit"
)

// A command is the built program.
type command string

func (c command) run(t *testing.T, wantExit int, args ...string) (stdout, stderr string) {
	t.Helper()
	var out, log strings.Builder
	cmd := exec.CommandContext(t.Context(), string(c), args...)
	cmd.Stdout, cmd.Stderr = &out, &log
	if err := cmd.Run(); cmd.ProcessState.ExitCode() != wantExit {
		t.Fatalf("lab %s: %v, want the exit code %d\n%s", args, err, wantExit, &log)
	}
	return out.String(), log.String()
}

func TestTheCommands(t *testing.T) {
	lab := command(testkit.Build(t, ".", "example.com/shelflife/cmd/lab"))
	t.Run("race", func(t *testing.T) { testRace(t, lab) })
	t.Run("export", func(t *testing.T) { testExport(t, lab) })
	t.Run("cost", func(t *testing.T) {
		stdout, _ := lab.run(t, 0, "cost", "--strategy", "cache-aside")
		wantTexts(t, stdout, "| cache-aside | 1 + 0 | 2 + 1 | 1 + ", " ms ")
	})
}

func testRace(t *testing.T, lab command) {
	run := func(t *testing.T, wantExit int, args string) (stdout, stderr string) {
		t.Helper()
		return lab.run(t, wantExit, strings.Fields(args)...)
	}
	const oneCell = "race --scenario paused-reader --strategy cache-aside"

	t.Run("steps", func(t *testing.T) {
		stdout, stderr := run(t, 0, oneCell+" --pause 1.5s")
		wantTexts(t, stderr, "1/1")
		wantTexts(t, stdout, "paused-reader: ", "lasts 1.5 s", "cache-aside: ", "STALE READ", "stale_read: true\ncache:      stale\nloads:      1\n")
	})

	t.Run("JSON", func(t *testing.T) {
		stdout, _ := run(t, 0, oneCell+" --json")
		var cells []map[string]jsontext.Value
		stacktest.OK(t, json.Unmarshal([]byte(stdout), &cells))
		if len(cells) != 1 {
			t.Fatalf("got %d cells, want 1", len(cells))
		}
		for key, want := range map[string]string{
			"scenario": `"paused-reader"`, "strategy": `"cache-aside"`, "stale_read": "true", "old_read": "true", "cache": `"stale"`, "loads": "1",
		} {
			if got := string(cells[0][key]); got != want {
				t.Errorf("%s is %s, want %s", key, got, want)
			}
		}
		wantTexts(t, string(cells[0]["steps"]), `"actor"`, `"action"`, `"kind": "stale_read"`)
	})

	t.Run("bad names", func(t *testing.T) {
		stdout, stderr := run(t, 1, "race --scenario slow-reader --strategy write-back --json")
		wantTexts(t, stderr, `no scenario "slow-reader"`, "paused-reader", `no strategy "write-back"`, "cache-aside")
		if stdout != "" || strings.Contains(stderr, "starting") {
			t.Errorf("the lab went on after a bad name:\n%s%s", stdout, stderr)
		}
		_, stderr = run(t, 1, "race --lag 1s")
		wantTexts(t, stderr, "racing-writers has no dial for the lag")
	})
}

func wantTexts(t *testing.T, output string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(output, text) {
			t.Errorf("the output lacks %q:\n%s", text, output)
		}
	}
}
