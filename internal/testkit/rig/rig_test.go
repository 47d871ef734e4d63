package rig_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"example.com/shelflife/internal/stack/stacktest"
	"example.com/shelflife/internal/testkit"
	"example.com/shelflife/internal/testkit/rig"
)

// serve answers every request with body, which goes in chunks if it is long.
func serve(t *testing.T, body string) (server *httptest.Server, asked *atomic.Int64) {
	asked = new(atomic.Int64)
	server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		asked.Add(1)
		w.Header().Set("ETag", `"7"`)
		fmt.Fprint(w, body)
	}))
	t.Cleanup(server.Close)
	return server, asked
}

func dial(t *testing.T, url string) *rig.Conn {
	t.Helper()
	conn, err := rig.NewClient(url, "").Dial()
	stacktest.OK(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func want(t *testing.T, conn *rig.Conn, body string) {
	t.Helper()
	if got, err := conn.Do("GET", "/", ""); err != nil || got.Status != 200 || got.Version() != 7 || got.Body != body {
		t.Fatalf("got %d %v %.50q (%v), want %.50q", got.Status, got.Header, got.Body, err, body)
	}
}

func TestConnReadsEachKindOfBody(t *testing.T) {
	for _, body := range []string{"", "short", strings.Repeat("long", 1<<18)} {
		server, _ := serve(t, body)
		_, url := testkit.Proxy(t, server.URL)
		conn := dial(t, url)
		want(t, conn, body)
		want(t, conn, body)
	}
}

func TestProxyMovesOnlyNewConnections(t *testing.T) {
	first, _ := serve(t, "first")
	second, _ := serve(t, "second")
	proxy, url := testkit.Proxy(t, first.URL)
	old := dial(t, url)
	want(t, old, "first")

	proxy.PointAt(second.Listener.Addr().String())
	want(t, old, "first")
	want(t, dial(t, url), "second")

	proxy.Sever()
	if _, err := old.Do("GET", "/", ""); err == nil {
		t.Error("a severed connection was answered")
	}
}

func TestProxyHarms(t *testing.T) {
	server, asked := serve(t, "mug")
	proxy, url := testkit.Proxy(t, server.URL)

	proxy.Cut(rig.Replies)
	if _, err := dial(t, url).Do("GET", "/", ""); err == nil || asked.Load() != 1 {
		t.Errorf("with the replies cut: error %v after %d requests arrived, want an error and 1", err, asked.Load())
	}
	proxy.Mend(rig.Replies)

	stranded := dial(t, url)
	want(t, stranded, "mug")
	proxy.Strand()
	stacktest.OK(t, stranded.Ask("GET", "/", ""))

	proxy.Freeze()
	stacktest.OK(t, dial(t, url).Ask("GET", "/", ""))
	want(t, dial(t, server.URL), "mug") // It was sent later, and is not held back.
	if n := asked.Load(); n != 3 {
		t.Errorf("%d requests arrived, want 3", n)
	}
	proxy.Thaw()
	stacktest.Eventually(t, "the frozen request to arrive", func() bool { return asked.Load() == 4 })

	const delay = 20 * time.Millisecond
	proxy.Delay(rig.Requests, delay, 0)
	start := time.Now()
	want(t, dial(t, url), "mug")
	if took, n := time.Since(start), asked.Load(); took < delay || n != 5 {
		t.Errorf("a delayed request took %s and was number %d, want %s at least and 5", took, n, delay)
	}
}

func TestJudgeHoldsAReadToTheWritesBeforeIt(t *testing.T) {
	judge := rig.NewJudge(2)
	early := judge.Begin(1)
	judge.Acknowledge(1, 3)
	judge.Acknowledge(1, 2) // Answers may arrive out of order.
	early.Saw(1, "")
	judge.Begin(1).Saw(3, "")
	judge.Begin(2).Saw(1, "")
	stacktest.OK(t, judge.Err())

	judge.Begin(1).Saw(2, "")
	if stale, reads := judge.Counts(); stale != 1 || reads != 4 || judge.Err() == nil {
		t.Errorf("%d of %d reads were stale (%v), want 1 of 4", stale, reads, judge.Err())
	}
}
