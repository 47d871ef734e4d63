//go:build slow

package lab_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"example.com/shelflife/internal/stack/stacktest"
)

const (
	patience                   = time.Minute
	desktop, phone             = 1440, 390
	desktopHeight, phoneHeight = 900, 700
)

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
	stacktest.OK(t, chromedp.Do(ctx)) // The browser lives as long as the context of its first use.
	return browser{t, ctx, url}
}

func (b browser) do(actions ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	stacktest.OK(b.t, chromedp.Do(ctx, actions...))
}

// open loads the page afresh, at a width.
func (b browser) open(width int64, hash string) {
	b.t.Helper()
	height := int64(desktopHeight)
	if width == phone {
		height = phoneHeight
	}
	b.do(chromedp.EmulateViewport(width, height), chromedp.Navigate("about:blank"), chromedp.Navigate(b.url+hash))
}

// withHelpers gives an expression in JavaScript the functions all, text and inView, which take a selector.
func withHelpers(expression string) string {
	return fmt.Sprintf(`((all, text, inView) => (%s))(
		(selector) => [...document.querySelectorAll(selector)],
		(selector) => document.querySelector(selector)?.textContent ?? "",
		(selector) => (({top, bottom}) => top >= -1 && bottom > top && bottom <= innerHeight + 1)(document.querySelector(selector).getBoundingClientRect()))`, expression)
}

func evaluate[T any](b browser, expression string) T {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](withHelpers(expression)))
	stacktest.OK(b.t, err)
	return value
}

func (b browser) run(expression string) {
	b.t.Helper()
	evaluate[bool](b, expression+", true")
}

// expect waits until a condition holds.
func (b browser) expect(condition string) {
	b.t.Helper()
	script := withHelpers("Boolean(" + condition + ")")
	// Just after a navigation, chromedp.Poll may still ask the page before.
	for deadline := time.Now().Add(patience); ; time.Sleep(10 * time.Millisecond) {
		holds, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool](script))
		if holds {
			return
		}
		if time.Now().After(deadline) {
			page, _ := chromedp.Run(b.ctx, chromedp.Evaluate[string](`location.hash + "\n" + document.body.innerText`))
			b.t.Fatalf("never true: %s (error: %v); the page shows\n%s", condition, err, page)
		}
	}
}

func (b browser) click(selector string) {
	b.t.Helper()
	b.do(chromedp.Click(chromedp.CSS(selector)))
}

func (b browser) press(keys ...string) {
	b.t.Helper()
	for _, key := range keys {
		b.do(chromedp.KeyEvent(key))
	}
}

func (b browser) back() {
	b.t.Helper()
	b.run(`history.back()`)
}

func (b browser) reload() {
	b.t.Helper()
	b.do(chromedp.Reload())
}

func (b browser) address() string {
	b.t.Helper()
	return evaluate[string](b, `location.hash`)
}

func (b browser) focus(selector string) {
	b.t.Helper()
	b.expect(fmt.Sprintf(`all(%[1]q)[0].focus() ?? document.activeElement.matches(%[1]q)`, selector))
}

// tabTo presses Tab until the focus is on an element that the selector matches.
func (b browser) tabTo(selector string) {
	b.t.Helper()
	for range 80 {
		there, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool](fmt.Sprintf(`document.activeElement.matches(%q)`, selector)))
		stacktest.OK(b.t, err)
		if there {
			return
		}
		b.press(kb.Tab)
	}
	b.t.Fatalf("the Tab key never reaches %s", selector)
}

// expectFit requires that only the table and the swimlanes scroll sideways.
func (b browser) expectFit(width int64) {
	b.t.Helper()
	b.expect(fmt.Sprint(`document.documentElement.scrollWidth <= `, width))
	b.expect(`all(".boxes, .box, .chip, .controls").every((element) => element.scrollWidth <= element.clientWidth)`)
}

// photograph leaves a picture for `go test -artifacts` to keep.
func (b browser) photograph(name string) {
	b.t.Helper()
	png, err := chromedp.Run(b.ctx, chromedp.CaptureScreenshot())
	stacktest.OK(b.t, err)
	stacktest.OK(b.t, os.WriteFile(filepath.Join(b.t.ArtifactDir(), name+".png"), png, 0o644))
}
