//go:build slow

package fault

import (
	"context"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"example.com/shelflife/internal/stack/stacktest"
)

const token = "the-api-token"

// A process is one run of the server's binary.
type process struct {
	t       *testing.T
	cmd     *exec.Cmd
	logFile string
	exited  chan struct{}
	url     string
	client  *http.Client
}

// spawn passes on none of the caller's settings, so all but env are the defaults.
func spawn(t *testing.T, env []string, args ...string) *process {
	t.Helper()
	p := &process{
		t: t, cmd: exec.CommandContext(t.Context(), binary, args...),
		logFile: filepath.Join(t.TempDir(), "log"), exited: make(chan struct{}),
		client: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 16}, Timeout: time.Minute},
	}
	log, err := os.Create(p.logFile)
	stacktest.OK(t, err)
	defer log.Close()
	p.cmd.Env = append([]string{"PATH=" + os.Getenv("PATH"), "LISTEN_ADDR=127.0.0.1:0", "API_TOKEN=" + token}, env...)
	p.cmd.Stdout, p.cmd.Stderr = log, log
	stacktest.OK(t, p.cmd.Start())
	go func() {
		_ = p.cmd.Wait()
		close(p.exited)
	}()
	t.Cleanup(func() {
		<-p.exited // The test's context has killed it.
		p.client.CloseIdleConnections()
		p.checkLog()
	})
	return p
}

func (p *process) log() string {
	text, err := os.ReadFile(p.logFile)
	stacktest.OK(p.t, err)
	return string(text)
}

var (
	password    = regexp.MustCompile(`://[^:/@]*:([^@]+)@`)
	requestLine = regexp.MustCompile(`(?m)^.*"level":"INFO","msg":"request".*\n`)
	listening   = regexp.MustCompile(`listening.*(http://127\.0\.0\.1:\d+)`)
)

// checkLog holds every process of every scenario to the same rules.
func (p *process) checkLog() {
	log, forbidden := p.log(), []string{"DATA RACE", "panic", token}
	for _, match := range password.FindAllStringSubmatch(strings.Join(p.cmd.Env, " "), -1) {
		forbidden = append(forbidden, match[1])
	}
	for _, text := range forbidden {
		if strings.Contains(log, text) {
			p.t.Errorf("the log has %q", text)
		}
	}
	if p.t.Failed() {
		p.t.Logf("log of process %d:\n%.8000s", p.cmd.Process.Pid, requestLine.ReplaceAllString(log, ""))
	}
}

// serving waits until the process listens.
func (p *process) serving() *process {
	p.t.Helper()
	stacktest.Eventually(p.t, "the server to listen", func() bool {
		select {
		case <-p.exited:
			p.t.Fatal("the server exited")
		default:
		}
		if match := listening.FindStringSubmatch(p.log()); match != nil {
			p.url = match[1]
		}
		return p.url != ""
	})
	return p
}

func (p *process) signal(signal syscall.Signal) {
	p.t.Helper()
	stacktest.OK(p.t, p.cmd.Process.Signal(signal))
}

// wantExit waits for the process to end. A signal that kills it gives the code -1.
func (p *process) wantExit(code int, texts ...string) {
	p.t.Helper()
	select {
	case <-p.exited:
	case <-time.After(time.Minute):
		p.t.Fatalf("%v does not exit", p.cmd.Args[1:])
	}
	if got := p.cmd.ProcessState.ExitCode(); got != code {
		p.t.Fatalf("%v exited with %d, want %d", p.cmd.Args[1:], got, code)
	}
	for _, text := range texts {
		if !strings.Contains(p.log(), text) {
			p.t.Fatalf("%v did not print %q", p.cmd.Args[1:], text)
		}
	}
}

// An answer is a response. One that never came has the status 0, and the error for its body.
type answer struct {
	status int
	header http.Header
	body   string

	Price   int      `json:"price_minor"`
	Version int64    `json:"version"`
	Items   []answer `json:"items"`
}

// product is the answer itself or, of a list or a batch, the first item.
func (a answer) product() answer {
	if len(a.Items) > 0 {
		return a.Items[0]
	}
	return a
}

func (a answer) hit() bool      { return strings.Contains(a.header.Get("Cache-Status"), "hit") }
func (a answer) deferred() bool { return a.header.Get("Cache-Invalidation") == "deferred" }
func (a answer) from(source string) bool {
	return strings.HasSuffix(a.header.Get("Cache-Status"), "detail="+source)
}

// do may run on any goroutine.
func (p *process) do(method, path, body, cacheControl string) answer {
	request, err := http.NewRequestWithContext(context.WithoutCancel(p.t.Context()), method, p.url+path, strings.NewReader(body))
	if err != nil {
		return answer{body: err.Error()}
	}
	request.Header.Set("Authorization", "Bearer "+token)
	request.Header.Set("Cache-Control", cacheControl)
	response, err := p.client.Do(request)
	if err != nil {
		return answer{body: err.Error()}
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		return answer{body: err.Error()}
	}
	a := answer{status: response.StatusCode, header: response.Header, body: string(text)}
	_ = json.Unmarshal(text, &a) // Only products and their lists have these fields.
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
	stacktest.Eventually(p.t, "/readyz to say "+text, func() bool { return strings.Contains(p.get("/readyz").body, text) })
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
	_, rest, _ := strings.Cut(p.get("/metrics").body, "\n"+series+" ")
	text, _, _ := strings.Cut(rest, "\n")
	value, err := strconv.ParseFloat(text, 64)
	if err != nil {
		p.t.Fatalf("read the metric %s: %v", series, err)
	}
	return value
}
