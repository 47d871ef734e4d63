//go:build slow

// Package lab_test runs the lab's commands, drives its page in headless Chromium, and repeats its races on a busy machine.
package lab_test

import (
	"context"
	"errors"
	"net/http/httptest"
	"sync"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"example.com/shelflife/internal/lab/race"
	"example.com/shelflife/internal/lab/web"
	"example.com/shelflife/internal/stack/stacktest"
)

func TestTheLivePage(t *testing.T) {
	lab, err := race.Start(t.Context())
	stacktest.OK(t, err)
	t.Cleanup(func() { stacktest.OK(t, lab.Close()) })
	site := web.New(lab)
	network := &flaky{site: site.Handler()}
	server := httptest.NewServer(network)
	t.Cleanup(server.Close)
	b := openBrowser(t, server.URL+"/")

	t.Log("choosing a cell runs it, and the address names it")
	b.open(desktop, "#view=table")
	b.expect(`all("td a").length === 23 * 25 && text("#paused-reader_cache-aside") === "·"`)
	b.click("#paused-reader_cache-aside")
	b.expect(`text(".now").includes("starts empty") && text(".verdict").includes("left stale")`)
	b.expect(`location.hash === "#scenario=paused-reader&strategy=cache-aside&pause=100" && text("#paused-reader_cache-aside") === "✕"`)

	t.Log("buttons and keys step both ways, and the stale box says so in words")
	b.click("#next")
	b.expect(`text(".now").includes("loads v1 from the replica") && location.hash.endsWith("step=1")`)
	b.press(kb.ArrowRight, kb.ArrowRight)
	b.expect(`text(".now").includes("commits v2") && text(".box.primary").includes("$15.00") && all(".is-stale").length === 0`)
	b.expect(`text(".lane:has(.current .chip) th") === "Writer 1B" && text(".current .chip") === "commits v2"`)
	b.press(kb.ArrowLeft)
	b.click("#back")
	b.expect(`text(".box.primary").includes("$10.00") && location.hash.endsWith("step=1")`)
	b.press(kb.End)
	b.expect(`all(".is-stale").length === 1 && text(".box.cache").includes("$10.00v1stale")`)

	t.Log("a second strategy keeps in step with the first, and history goes back")
	b.do(chromedp.SetValue(chromedp.CSS("#versus"), "guarded"))
	b.expect(`all(".panel h3").map((h) => h.textContent).join() === "cache-aside,guarded" && location.hash.includes("versus=guarded")`)
	b.click("#end")
	b.expect(`all(".box.cache").map((box) => box.matches(".is-stale")).join() === "true,false"`)
	b.back()
	b.expect(`all(".panel").length === 1 && all(".is-stale").length === 1`)

	t.Log("a dial takes any setting, which leaves the table alone")
	b.open(desktop, "#scenario=paused-reader&strategy=double-delete&pause=777")
	b.expect(`text("#story").includes("777 ms") && text("#tries").includes("pause 777 ms, T 500 ms✕ left stale")`)
	b.open(desktop, "#view=table")
	b.expect(`text("#paused-reader_cache-aside") === "✕" && text("#paused-reader_double-delete") === "·"`)

	t.Log("a bad address is explained, and stays text")
	for hash, message := range map[string]string{
		"#scenario=<img id=injected>&strategy=lease":         `no scenario "<img id=injected>"`,
		"#scenario=paused-reader&strategy=lease&pause=1s":    "whole number of milliseconds",
		"#scenario=paused-reader&strategy=lease&pause=99999": "from 1 ms to 1 min",
		"#scenario=paused-reader&strategy=lease&lag=100":     "no dial for the lag",
	} {
		b.open(desktop, hash)
		b.expect(`text("#notice").includes('` + message + `') && all("#injected").length === 0`)
	}

	testNothingIsLost(b)
	testFailures(b, network)

	t.Log("the table fills in, and nothing comes from elsewhere")
	b.open(desktop, "#view=table")
	ctx, stop := context.WithCancel(t.Context())
	var measuring sync.WaitGroup
	defer measuring.Wait()
	defer stop()
	measuring.Go(func() {
		if err := site.Measure(ctx); err != nil && !errors.Is(err, context.Canceled) {
			t.Error(err)
		}
	})
	b.expect(`text("#racing-writers_guarded") === "✓" && all("td.price").every((cell) => cell.textContent !== "·")`)
	b.expect(`performance.getEntriesByType("resource").every((entry) => entry.name.startsWith(location.origin))`)
}
