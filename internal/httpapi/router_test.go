package httpapi_test

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-chi/chi/v5"

	"example.com/shelflife/internal/httpapi"
	"example.com/shelflife/internal/httpapi/apitest"
	"example.com/shelflife/internal/stack/stacktest"
)

func TestRoutesAreThoseOfTheSpecification(t *testing.T) {
	var served, described []string
	router := httpapi.New(httpapi.Options{Metrics: http.NotFoundHandler()}).(chi.Routes)
	stacktest.OK(t, chi.Walk(router, func(method, route string, _ http.Handler, _ ...func(http.Handler) http.Handler) error {
		served = append(served, method+" "+route)
		return nil
	}))
	for path, item := range apitest.New(t, "", "").Spec.Paths.Map() {
		for method := range item.Operations() {
			described = append(described, method+" "+path)
			if method == http.MethodGet {
				described = append(described, "HEAD "+path)
			}
		}
	}
	slices.Sort(served)
	slices.Sort(described)
	if !slices.Equal(served, described) {
		t.Errorf("served:\n%q\ndescribed:\n%q", served, described)
	}
}

func TestImportAndExportAreNotTakenForIDs(t *testing.T) {
	api := httpapi.New(httpapi.Options{Logger: slog.New(slog.DiscardHandler)})
	for _, tc := range []struct{ method, target, allow string }{
		{"GET", "/products/import", "POST"},
		{"DELETE", "/products/import/", "POST"},
		{"PUT", "/products/export?format=csv", "GET, HEAD"},
		{"PATCH", "/products/export", "GET, HEAD"},
		{"POST", "/products/export", "GET, HEAD"},
	} {
		w := httptest.NewRecorder()
		api.ServeHTTP(w, httptest.NewRequest(tc.method, tc.target, nil))
		if allow := w.Header().Get("Allow"); w.Code != http.StatusMethodNotAllowed || allow != tc.allow {
			t.Errorf("%s %s got %d, allowing %q", tc.method, tc.target, w.Code, allow)
		}
	}
}

func TestEachRequestIsLoggedAndObserved(t *testing.T) {
	var log, observed strings.Builder
	api := httpapi.New(httpapi.Options{
		Token:  "the-secret",
		Logger: slog.New(slog.NewTextHandler(&log, nil)),
		Ready:  func(context.Context) httpapi.Readiness { panic("a bug") },
		Observe: func(method, route string, status int, _ time.Duration) {
			fmt.Fprint(&observed, method, " ", route, " ", status)
		},
	})
	for _, tc := range []struct{ method, target, observed, logged string }{
		{"GET", "/healthz/", "GET /healthz 200", ""},
		{"GET", "/products/x?token=the-secret", "GET /products/{id} 400", "level=INFO"},
		{"PUT", "/products/7", "PUT /products/{id} 400", "request_id=r-1"},
		{"BREW", "/a%0Alevel=ERROR", "OTHER unmatched 404", `path="/a\nlevel=ERROR"`},
		{"GET", "/readyz", "GET /readyz 500", `error="panic: a bug`},
	} {
		log.Reset()
		observed.Reset()
		r := httptest.NewRequest(tc.method, tc.target, nil)
		r.Header.Set("Authorization", "Bearer the-secret")
		r.Header.Set("X-Request-Id", "r-1")
		w := httptest.NewRecorder()
		api.ServeHTTP(w, r)

		if observed.String() != tc.observed {
			t.Errorf("observed %q, want %q", &observed, tc.observed)
		}
		if got := log.String(); !strings.Contains(got, tc.logged) || (got == "") != (tc.logged == "") || strings.Contains(got, "the-secret") {
			t.Errorf("%s logged %q, want %q and no token", tc.target, got, tc.logged)
		}
		if w.Code >= 400 && (w.Header().Get("Content-Type") != "application/problem+json" || strings.Contains(w.Body.String(), "a bug")) {
			t.Errorf("%s got %v %s", tc.target, w.Header(), w.Body)
		}
	}
}
