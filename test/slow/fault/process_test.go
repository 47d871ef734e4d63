//go:build slow

package fault

import (
	"context"
	"net/http"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/go-json-experiment/json"

	"example.com/shelflife/internal/stack/stacktest"
	"example.com/shelflife/internal/testkit"
)

// A process is one run of the server's binary.
type process struct {
	*testkit.Process

	t   *testing.T
	url string
}

func spawn(t *testing.T, env []string, args ...string) *process {
	t.Helper()
	return &process{Process: testkit.Spawn(t, binary, env, args...), t: t}
}

func (p *process) log() string { return p.Log.String() }

func (p *process) serving() *process {
	p.t.Helper()
	p.url = p.Serving().Client.URL
	return p
}

func (p *process) signal(signal syscall.Signal) {
	p.t.Helper()
	stacktest.OK(p.t, p.Signal(signal))
}

func (p *process) wantExit(code int, texts ...string) {
	p.t.Helper()
	p.WantExit(code, texts...)
}

// An answer is a response. One that never came has the status 0, and the error for its body.
type answer struct {
	status int
	header http.Header
	body   string

	Price   int   `json:"price_minor"`
	Version int64 `json:"version"`
}

func (a answer) hit() bool      { return strings.Contains(a.header.Get("Cache-Status"), "hit") }
func (a answer) deferred() bool { return a.header.Get("Cache-Invalidation") == "deferred" }
func (a answer) from(source string) bool {
	return strings.HasSuffix(a.header.Get("Cache-Status"), "detail="+source)
}

// do may run on any goroutine.
func (p *process) do(method, path, body, cacheControl string) answer {
	response, err := p.Client.Do(context.WithoutCancel(p.t.Context()), method, path, body, "Cache-Control: "+cacheControl)
	if err != nil {
		return answer{body: err.Error()}
	}
	a := answer{status: response.Status, header: response.Header, body: response.Body}
	_ = json.Unmarshal([]byte(a.body), &a) // Only products have these fields.
	return a
}

func productPath(id int) string { return "/products/" + strconv.Itoa(id) }

func (p *process) get(path string) answer { return p.do("GET", path, "", "") }

func (p *process) patch(id, price int) answer {
	return p.do("PATCH", productPath(id), `{"price_minor":`+strconv.Itoa(price)+`}`, "")
}

func (p *process) want(status int, a answer) answer {
	p.t.Helper()
	if a.status != status {
		p.t.Fatalf("got %d %s, want %d", a.status, a.body, status)
	}
	return a
}

func (p *process) awaitReadiness(text string) {
	p.t.Helper()
	p.AwaitReadiness(text)
}

// awaitHit waits for a price that comes from the cache: a read that bypasses it proves nothing.
func (p *process) awaitHit(id, price int) {
	p.t.Helper()
	stacktest.Eventually(p.t, "a hit on "+productPath(id)+" with the price "+strconv.Itoa(price), func() bool {
		a := p.get(productPath(id))
		return a.hit() && a.Price == price
	})
}

// awaitPrice takes the price from wherever it comes.
func (p *process) awaitPrice(id, price int) {
	p.t.Helper()
	stacktest.Eventually(p.t, productPath(id)+" to have the price "+strconv.Itoa(price), func() bool {
		a := p.get(productPath(id))
		return a.Price == price && (a.status == http.StatusOK || a.status == http.StatusNotFound)
	})
}

func (p *process) metric(series string) float64 {
	p.t.Helper()
	value, err := p.Client.Metric(p.t.Context(), series)
	stacktest.OK(p.t, err)
	return value
}
