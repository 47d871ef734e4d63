//go:build slow

// Package lab_test runs the lab's command, drives its page in headless Chromium, and repeats its table on a busy machine.
package lab_test

import (
	"context"
	"fmt"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"example.com/shelflife/internal/lab/race"
	"example.com/shelflife/internal/lab/web"
)

const patience = 2 * time.Minute

func startLab(t *testing.T) *race.Lab {
	t.Helper()
	lab, err := race.Start(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := lab.Close(); err != nil {
			t.Error(err)
		}
	})
	return lab
}

// browser is one tab.
type browser struct {
	t   *testing.T
	ctx context.Context
	url string
}

func openBrowser(t *testing.T, url string) browser {
	t.Helper()
	// The sandbox does not start as root, and the page is our own.
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.NoSandbox, chromedp.WSURLReadTimeout(patience))
	ctx, closeBrowser := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(closeBrowser)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(closeTab)
	ctx, cancel := context.WithTimeout(ctx, 5*patience)
	t.Cleanup(cancel)
	return browser{t, ctx, url}
}

func (b browser) do(actions ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	if err := chromedp.Do(b.ctx, actions...); err != nil {
		b.t.Fatal(err)
	}
}

// open loads the page afresh, at a width.
func (b browser) open(width int64, hash string) {
	b.t.Helper()
	b.do(chromedp.EmulateViewport(width, 900), chromedp.Navigate("about:blank"), chromedp.Navigate(b.url+"/"+hash))
}

// expect waits until a condition in JavaScript holds. In it, all and text take a selector.
func (b browser) expect(condition string) {
	b.t.Helper()
	script := fmt.Sprintf(`((all, text) => Boolean(%s))(
		(selector) => [...document.querySelectorAll(selector)],
		(selector) => document.querySelector(selector)?.textContent ?? "")`, condition)
	if _, err := chromedp.Run(b.ctx, chromedp.Poll[bool](script, chromedp.WithPollingTimeout(patience))); err != nil {
		page, _ := chromedp.Run(b.ctx, chromedp.Evaluate[string](`location.hash + "\n" + document.querySelector("#stage").innerText`))
		b.t.Fatalf("%s: %v; the page shows\n%s", condition, err, page)
	}
}

func TestPage(t *testing.T) {
	site := web.New(startLab(t))
	server := httptest.NewServer(site.Handler())
	t.Cleanup(server.Close)
	b := openBrowser(t, server.URL)

	t.Log("choosing a cell runs it, and the address names it")
	b.open(1440, "")
	b.expect(`all("td a").length === 16 * 14 && text("#paused-reader_cache-aside") === "·"`)
	b.do(chromedp.Click(chromedp.CSS("#paused-reader_cache-aside")))
	b.expect(`text(".now").includes("starts empty") && text(".verdict").includes("left stale")`)
	b.expect(`location.hash === "#scenario=paused-reader&strategy=cache-aside" && text("#paused-reader_cache-aside") === "✕"`)

	t.Log("buttons and keys step both ways, and the stale box says so in words")
	b.do(chromedp.Click(chromedp.CSS("#next")))
	b.expect(`text(".now").includes("loads v1 from the replica") && location.hash.endsWith("step=1")`)
	b.do(chromedp.KeyEvent(kb.ArrowRight), chromedp.KeyEvent(kb.ArrowRight))
	b.expect(`text(".now").includes("commits v2") && text(".box.primary").includes("$15.00") && all(".is-stale").length === 0`)
	b.do(chromedp.KeyEvent(kb.ArrowLeft), chromedp.Click(chromedp.CSS("#back")))
	b.expect(`text(".box.primary").includes("$10.00") && location.hash.endsWith("step=1")`)
	b.do(chromedp.KeyEvent(kb.End))
	b.expect(`all(".is-stale").length === 1 && text(".box.cache").includes("$10.00v1stale")`)

	t.Log("a second strategy stands beside the first, and history goes back")
	b.do(chromedp.SetValue(chromedp.CSS("#versus"), "guarded"))
	b.expect(`all(".panel h3").map((h) => h.textContent).join() === "cache-aside,guarded" && location.hash.includes("versus=guarded")`)
	b.expect(`all(".panel")[0].offsetTop === all(".panel")[1].offsetTop`)
	b.do(chromedp.KeyEvent(kb.End))
	b.expect(`all(".box.cache").map((box) => box.matches(".is-stale")).join() === "true,false"`)
	if _, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool](`history.back(), true`)); err != nil {
		t.Fatal(err)
	}
	b.expect(`all(".panel").length === 1 && all(".is-stale").length === 1`)

	t.Log("a link opens at its step, and fits a phone and the narrowest window that has two columns")
	for _, width := range []int64{360, 1280} {
		b.open(width, "#scenario=replica-lag&strategy=lease&versus=lease-marker&step=2")
		b.expect(`all(".box.replica.is-stale").length === 2 && text("#position").startsWith("2 /")`)
		b.expect(fmt.Sprint(`document.documentElement.scrollWidth <= `, width))
		b.expect(`all(".boxes, .box").every((box) => box.scrollWidth <= box.clientWidth)`)
	}

	t.Log("a bad address is explained, and stays text")
	b.open(1440, "#scenario=<img id=injected>&strategy=lease")
	b.expect(`text("#notice").includes('no scenario "<img id=injected>"') && all("#injected").length === 0`)

	t.Log("the table fills in, and nothing comes from elsewhere")
	if err := site.Measure(t.Context()); err != nil {
		t.Fatal(err)
	}
	b.expect(`all("td a").every((cell) => cell.textContent !== "·") && text("#stampede_guarded") === "1"`)
	b.expect(`performance.getEntriesByType("resource").every((entry) => entry.name.startsWith(location.origin))`)
}
