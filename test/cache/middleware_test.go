package cache_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"example.com/shelflife"
)

func TestMiddlewareSyncsBeforeAnyClientHearsOfAWrite(t *testing.T) {
	w := newWorld(t)
	writer, reader := w.start(deaf()), w.start(deaf())
	writer.want(1, 1)
	reader.want(1, 1)
	polls := reader.log.request.holdAll()
	<-polls.arrived

	response := httptest.NewRecorder()
	writer.hub.Middleware(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		rw.WriteHeader(http.StatusCreated)
		_, _ = io.WriteString(rw, "done")
		w.commit(1, 2) // as a deferred commit does
		item, err := writer.prices.Read(r.Context(), 1)
		if w.check(result{item, err}, 2); response.Body.Len() > 0 {
			t.Error("the response left before the handler had returned")
		}
	})).ServeHTTP(response, httptest.NewRequest(http.MethodPost, "/", nil))

	if response.Code != http.StatusCreated || response.Body.String() != "done" {
		t.Errorf("the response is %d %q", response.Code, response.Body)
	}
	reader.wantAfter(polls, 1, 2)
}

func TestMiddlewarePassesReadsAndLongResponsesAndReportsAFailedSync(t *testing.T) {
	w := newWorld(t)
	in, long := w.start(), strings.Repeat("x", 100_000)
	serve := func(method, body string) *httptest.ResponseRecorder {
		response := httptest.NewRecorder()
		in.hub.Middleware(http.HandlerFunc(func(rw http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(rw, body) })).
			ServeHTTP(response, httptest.NewRequest(method, "/", nil))
		return response
	}
	if serve(http.MethodGet, "read"); in.count(shelflife.StepSync, shelflife.OK) != 0 {
		t.Error("a GET was followed by a Sync")
	}
	if response := serve(http.MethodPut, long); response.Body.String() != long || in.count(shelflife.StepSync, shelflife.OK) != 2 {
		t.Error("a long response did not pass whole, with a Sync before it and one after")
	}
	w.Exec(`DROP FUNCTION shelflife_poll`)
	if response := serve(http.MethodDelete, "done"); response.Code != http.StatusServiceUnavailable || !strings.Contains(response.Body.String(), "commit stands") {
		t.Errorf("after a failed Sync, the response is %d %q", response.Code, response.Body)
	}
}
