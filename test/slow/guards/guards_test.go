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
	"strings"
	"testing"
)

const (
	root      = "../../.."
	wrongRead = "wrong read: got version"
)

type edit struct{ old, new string }

var mutations = []struct {
	without string
	file    string
	edits   []edit

	pkg, test string
	failure   string // what the test must say
}{
	{
		"the ticket", "internal/cache/fill.lua",
		[]edit{{"if ticket_stands and ", "if "}},
		"test/cache", "TestTicketStopsAPausedReaderAfterEviction", wrongRead,
	},
	{
		"the time in the ticket", "internal/cache/begin.lua",
		[]edit{{" .. ':' .. table.concat(redis.call('TIME'), '.')", ""}},
		"test/cache", "TestLateBeginCannotRestoreACancelledTicket", wrongRead,
	},
	{
		"sharing the ticket", "internal/cache/begin.lua",
		[]edit{{"if ticket and ticket ~= '' then", "if false then"}},
		"test/cache", "TestOverlappingRebuildsShareATicket", "cancelled an earlier one",
	},
	{
		"the floor", "internal/cache/fill.lua",
		[]edit{{" and tonumber(version) >= floor", ""}},
		"test/cache", "TestFloorKeepsReadsFromGoingBack", wrongRead,
	},
	{
		"raising the floor on a refused fill", "internal/cache/fill.lua",
		[]edit{{"if tonumber(version) > floor then", "if false then"}},
		"test/cache", "TestFloorKeepsReadsFromGoingBack", wrongRead,
	},
	{
		"always dropping the data", "internal/cache/invalidate.lua",
		[]edit{{"redis.call('HDEL', key, 'data', 'ticket')", "if tonumber(version) > floor then redis.call('HDEL', key, 'data', 'ticket') end"}},
		"test/cache", "TestVersionThatWentBackStillInvalidates", wrongRead,
	},
	{
		"dropping the data first", "internal/cache/invalidate.lua",
		[]edit{{"redis.call('HDEL', key, 'data', 'ticket')", ""}, {"return 1", "redis.call('HDEL', key, 'data', 'ticket') return 1"}},
		"test/cache", "TestFullRedisStillInvalidates", wrongRead,
	},
	{
		"the LSN check", "pg/position.go",
		[]edit{{" && p.LSN >= target.LSN", ""}},
		"test/cache", "TestMissDoesNotReadALaggingReplica", wrongRead,
	},
	{
		"the started-after rule", "internal/cache/flight/flight.go",
		[]edit{{"g.next[key] = nil\n\tgo func", "g.next[key] = c\n\tgo func"}, {"c := g.next[key]\n", "var c *call[T]\n"}},
		"test/cache", "TestReadAfterAWriteDoesNotJoinAnOlderLoad", wrongRead,
	},
	{
		"the writer's wait", "internal/cache/write.go",
		[]edit{{".Add(c.opts.WriteWait)", ""}},
		"test/cache", "TestWriterOutwaitsNearCopies", wrongRead,
	},
	{
		"timing near copies from the request", "internal/cache/near.go",
		[]edit{{"sent.Add(", "time.Now().Add("}},
		"test/cache", "TestReplyDelayedAcrossAWriteIsNotKeptNear", wrongRead,
	},
	{
		"the relay's wait for visibility", "pg/slot_stream.go",
		[]edit{{"s.awaitVisible(ctx, batch.xids)", "error(nil)"}},
		"test/relay", "TestRelayWaitsUntilTheCommitIsVisible", "stale read",
	},
	{
		"the rebuild mutex", "internal/cache/locks.go",
		[]edit{{`+":mutex"`, `+time.Now().String()`}},
		"test/cache", "TestStampedeOnTwoInstancesLoadsOnce", "the database was read",
	},
}

func TestEachGuardIsNeeded(t *testing.T) {
	for _, m := range mutations {
		t.Run("without "+m.without, func(t *testing.T) {
			t.Parallel()
			cmd := exec.CommandContext(t.Context(), "go", "test", "-race", "-vet=off", "-count=1",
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
