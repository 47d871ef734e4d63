//go:build slow

package lab_test

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"
	"github.com/go-json-experiment/json"

	"example.com/shelflife/internal/lab/race"
	"example.com/shelflife/internal/stack/stacktest"
)

// testExport records once, since that takes every run that the lab has.
func testExport(t *testing.T, lab command) {
	t.Run("another site is left alone", func(t *testing.T) {
		theirs := filepath.Join(t.TempDir(), "index.html")
		stacktest.OK(t, os.WriteFile(theirs, []byte("mine"), 0o644))
		_, stderr := lab.run(t, 1, "export", filepath.Dir(theirs))
		if left, _ := os.ReadFile(theirs); string(left) != "mine" || !strings.Contains(stderr, "index.html would be overwritten") {
			t.Errorf("the file holds %q after\n%s", left, stderr)
		}
	})

	dir := filepath.Join(t.TempDir(), "my site", "lab")
	lab.run(t, 0, "export", dir)
	table := readScript[recording](t, filepath.Join(dir, "recording.js")).Results
	var runs []race.Result
	for _, cell := range table {
		runs = append(runs, readScript[[]race.Result](t, filepath.Join(dir, "runs", cell.Scenario+"_"+cell.Strategy+".js"))...)
	}
	t.Run("the docs show its table", func(t *testing.T) { testDocs(t, table) })
	t.Run("verdicts agree with the last reads", func(t *testing.T) { testLastReads(t, runs) })
	t.Run("the lessons hold at every notch", func(t *testing.T) { testEveryNotch(t, runs) })
	t.Run("stories agree with the steps", func(t *testing.T) { testStories(t, runs) })
	t.Run("a busy machine finds the same", func(t *testing.T) { testBusyMachine(t, lab, table) })

	onDisk := (&url.URL{Scheme: "file", Path: filepath.Join(dir, "index.html")}).String()
	t.Run("the guided path, from disk, by keyboard, on a phone", func(t *testing.T) { testGuidedPath(openBrowser(t, onDisk)) })
	t.Run("Back, a reload and links, from disk", func(t *testing.T) { testNothingIsLost(openBrowser(t, onDisk)) })
	t.Run("no text contradicts its run", func(t *testing.T) { testTextFollowsTheRun(openBrowser(t, onDisk), runs) })

	host := httptest.NewServer(http.FileServer(http.Dir(filepath.Dir(dir))))
	t.Cleanup(host.Close)
	t.Run("the table and the dials, in a folder of a web host", func(t *testing.T) { testExploring(openBrowser(t, host.URL+"/lab/")) })
}

type recording struct {
	Results []race.Result `json:"results"`
}

func readScript[T recording | []race.Result](t *testing.T, path string) (value T) {
	t.Helper()
	script, err := os.ReadFile(path)
	stacktest.OK(t, err)
	_, assigned, _ := bytes.Cut(script, []byte(" = "))
	stacktest.OK(t, json.Unmarshal(bytes.TrimSuffix(assigned, []byte(";\n")), &value))
	return value
}

func testExploring(b browser) {
	b.t.Log("the table is whole, has costs, and is one stop for the Tab key")
	b.open(desktop, "#view=table")
	b.expect(`text("#progress") === "575 runs, recorded" && text("#stampede_guarded") === "1" && text("tr:has(#stampede_cdc)").endsWith("msRedis, relay")`)
	b.expect(`all("#raw-sql_guarded.old-read, #paused-reader_cdc.stale-read").length === 2 && all("#table a[tabindex='0']").length === 1`)
	b.photograph("table")
	b.tabTo("#table a")
	b.press(kb.ArrowDown, kb.ArrowRight, kb.ArrowRight, kb.Enter)
	b.expect(`location.hash === "#scenario=paused-reader&strategy=cache-aside&pause=100" && all("#sliders input").length === 1 && text(".cost").includes("miss 2 + 1")`)
	b.back()
	b.expect(`document.activeElement.id === "paused-reader_cache-aside"`)

	b.t.Log("a dial plays the race again")
	b.open(desktop, "#scenario=lagging-fill&strategy=double-delete")
	b.expect(`text(".verdict").includes("healed")`)
	b.tabTo("#lag")
	b.press(kb.ArrowRight, kb.ArrowRight)
	b.expect(`text(".verdict").includes("left stale") && text("#story").includes("600 ms") && location.hash.includes("lag=600")`)
	b.press(kb.Tab, kb.ArrowRight)
	b.expect(`text("#tries li") === "pause 100 ms, lag 600 ms, T 1 s↻ healed by the second delete"`)

	b.t.Log("a run says what its reader got, and a lucky one what else can happen")
	b.open(desktop, "#scenario=raw-sql&strategy=guarded")
	b.expect(`text(".verdict").includes("a reader got $10.00 when the price was $15.00")`)
	for strategy, lost := range map[string]string{"cdc-update": "lagging-fill", "rwlock": "evicted-marker", "lease-marker": "lag-past-marker"} {
		b.open(desktop, "#scenario=replica-lag&strategy="+strategy)
		b.expect(fmt.Sprintf(`text(".caveat").includes("not safe") && text(".caveat a") === %q`, lost))
	}

	b.t.Log("the box says why a store was refused, and a term what it means")
	b.open(desktop, "#scenario=lease-reuse&strategy=lease")
	b.click(".chip.refused")
	b.expect(`text(".box .token") === "lease #2" && text(".box .refusal") === "store refused: the key holds lease #2, not its lease #1"`)
	b.tabTo(".box.replica .term")
	b.press(kb.Enter)
	b.expect(`text("#definition:popover-open").includes("copies the primary")`)
	b.press(kb.Escape)
	b.expect(`all(":popover-open").length === 0`)

	b.t.Log("a link opens at its step, at any width")
	for _, width := range []int64{phone, 1000, desktop} {
		b.open(width, "#scenario=evicted-tombstone&strategy=versioned&versus=guarded&step=15")
		b.expect(`all(".panel").length === 2 && text("#position").startsWith("15 /")`)
		b.expectFit(width)
		b.photograph(fmt.Sprint("race-", width))
	}

	b.t.Log("the longest fix plays in 20 s")
	b.open(desktop, "#lesson=7&fix=1&step=1")
	b.expect(`text("#position").startsWith("1 /")`)
	b.run(`window.setInterval = (_, ms) => (window.pace = ms)`)
	b.click("#play")
	b.expect(`all("#scrubber")[0].max > 20 && Math.round(pace * all("#scrubber")[0].max) <= 20000`)

	b.t.Log("what was not recorded is explained")
	b.open(desktop, "#scenario=paused-reader&strategy=lease&pause=777")
	b.expect(`text("#notice").endsWith("the nearest: pause 600 ms.") && all("#pause")[0].checkVisibility() && text("#story").includes("600 ms")`)
	b.open(desktop, "#scenario=../index&strategy=lease")
	b.expect(`text("#notice") === 'There is no scenario "../index".'`)
}
