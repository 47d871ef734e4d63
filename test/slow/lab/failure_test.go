//go:build slow

package lab_test

import (
	"net/http"
	"sync/atomic"

	"github.com/chromedp/chromedp/kb"
)

// flaky stands before the site, and fails or holds its calls when told to.
type flaky struct {
	site                http.Handler
	failTable, failRuns atomic.Bool
	runsHeld            atomic.Pointer[chan struct{}]
}

func (f *flaky) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	isRun := r.URL.Path == "/api/runs"
	if isRun && f.failRuns.Load() || r.URL.Path == "/api/table" && f.failTable.Load() {
		http.Error(w, "no luck", http.StatusBadGateway)
		return
	}
	if held := f.runsHeld.Load(); isRun && held != nil {
		select {
		case <-*held:
		case <-r.Context().Done():
		}
	}
	f.site.ServeHTTP(w, r)
}

func testFailures(b browser, network *flaky) {
	b.t.Log("a page whose first request fails tries again")
	network.failTable.Store(true)
	b.open(desktop, "#view=table")
	b.expect(`text("#notice").includes("Trying again")`)
	network.failTable.Store(false)
	b.expect(`text("#progress").startsWith("Running") && text("#notice") === ""`)

	b.t.Log("and so does a table that is filling")
	network.failTable.Store(true)
	b.expect(`text("#progress").includes("Trying again")`)
	network.failTable.Store(false)
	b.expect(`text("#progress").startsWith("Running")`)

	b.t.Log("a run that fails can be tried again, with the guess kept")
	network.failRuns.Store(true)
	b.open(desktop, "#lesson=4")
	b.click("#choices button")
	b.expect(`text("#notice").includes("no luck") && location.hash.includes("guess=1")`)
	network.failRuns.Store(false)
	b.click("#retry")
	b.expect(`document.activeElement.id === "play"`)
	b.press(kb.End)

	b.t.Log("a dial's run that fails leaves the last run, with its own dials")
	network.failRuns.Store(true)
	b.focus("#delay")
	b.press(kb.ArrowRight)
	b.expect(`all("#retry").length && all(".panel")[0].checkVisibility() && text("label:has(#delay) span") === "500 ms" && text(".verdict").includes("left stale")`)
	network.failRuns.Store(false)
	b.click("#retry")
	b.expect(`text("label:has(#delay) span") === "1 s" && text(".verdict").includes("healed") && text("#notice") === ""`)

	b.t.Log("a try shows its own dials, though another is being dragged")
	held := make(chan struct{})
	network.runsHeld.Store(&held)
	b.focus("#delay")
	b.press(kb.ArrowRight)
	b.run(`all("#lag")[0].value = 3, all("#lag")[0].dispatchEvent(new Event("input"))`)
	b.expect(`text("#notice") === "Running…" && text("label:has(#lag) span") === "3 s"`)
	close(held)
	b.expect(`text("#tries li") === "pause 300 ms, lag 300 ms, T 2 s↻ healed by the second delete" && location.hash.includes("lag=300&")`)
}
