//go:build slow

package lab_test

import (
	"net/http/httptest"
	"testing"

	"github.com/chromedp/chromedp"

	"example.com/shelflife/internal/httpapi"
)

func TestTheAPIDocsOnAPhone(t *testing.T) {
	server := httptest.NewServer(httpapi.New(httpapi.Options{}))
	t.Cleanup(server.Close)
	b := openBrowser(t, server.URL)

	// Only a mobile browser lays a page out 980 px wide unless told otherwise.
	b.do(chromedp.EmulateViewport(phone, phoneHeight, chromedp.EmulateMobile), chromedp.Navigate(server.URL+"/docs"))
	b.expect(`all(".opblock").length`)
	b.photograph("docs")
	b.run(`all(".opblock-summary-control").slice(0, 3).forEach((summary) => summary.click())`)
	b.expect(`all(".responses-table").length === 3`)
	b.expectFit(phone)
	b.run(`all(".opblock")[0].scrollIntoView()`)
	b.photograph("docs-operation")
}
