// Package httpapi serves the catalog over HTTP, as api/openapi.yaml describes it.
package httpapi

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/go-chi/chi/v5"

	"example.com/shelflife/internal/product"
	"example.com/shelflife/internal/product/productsql"
)

// defaultMaxWaiting is the value of Options.MaxWaiting when it is zero.
const defaultMaxWaiting = 2048

// Options configures the handler. Only Service, Store and Polled are required.
type Options struct {
	Service *product.Service
	// Store serves imports, exports and unverified reads.
	Store *productsql.Store

	// Token is the bearer token that writes need. Without one, anyone may write but a web page
	// of another origin, so the server must listen on loopback only.
	Token string
	// MoreTokens are accepted beside Token, so that it can be changed without an outage.
	MoreTokens []string

	// Origins are those whose pages may call the API, each as ParseOrigin gives it.
	Origins []string

	// MaxWaiting caps the lists, writes and unverified reads in flight; further ones get 503.
	// Reads by id are capped inside the cache instead, so that hits go on when Postgres stalls.
	MaxWaiting int

	// StaleIfError is for how long after Polled a read may be unverified, unless its request says.
	StaleIfError time.Duration
	// Polled returns when the primary last said what has changed.
	Polled func() time.Time

	// Logger receives a line for each request; for a successful read, only at debug level.
	Logger *slog.Logger
	// Slow, unless zero, is the time past which a request is logged as a warning, with its steps.
	Slow time.Duration
	// Trace, if set, is the outermost middleware. The log takes the trace's id from the request's traceparent.
	Trace func(http.Handler) http.Handler

	// Observe is told of each request. method and route come from a fixed set: an
	// unknown method is "OTHER", and a request that fits no route has the route "unmatched".
	Observe func(method, route string, status int, took time.Duration)

	// Metrics serves /metrics.
	Metrics http.Handler

	// Ready answers /readyz.
	Ready func(context.Context) Readiness
}

type server struct {
	Options

	waiting chan struct{} // holds one element for each request that MaxWaiting counts
	imports chan struct{} // and one for each import
	budget  *budget
	tokens  []digest
}

// New returns the handler of the whole API.
func New(opts Options) http.Handler {
	s := &server{Options: opts, budget: newBudget(), waiting: make(chan struct{}, cmp.Or(opts.MaxWaiting, defaultMaxWaiting))}
	s.imports = make(chan struct{}, maxImports)
	s.Logger, s.tokens = cmp.Or(s.Logger, slog.Default()), digestsOf(opts.Token, opts.MoreTokens)

	mux := chi.NewRouter()
	mux.Use(s.middleware()...)
	mux.NotFound(unrouted(mux))
	mux.MethodNotAllowed(unrouted(mux))
	get := func(pattern string, h http.Handler) {
		mux.Method(http.MethodGet, pattern, h)
		mux.Method(http.MethodHead, pattern, h)
	}

	// chi gives a path to {id} when the path's own route lacks the method.
	byID := func(h handler) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			if isTransfer(chi.URLParam(r, "id")) {
				unrouted(mux)(w, r)
			} else {
				h.ServeHTTP(w, r)
			}
		}
	}

	get("/products", handler(s.getProducts))
	get("/products/{id}", byID(s.getProduct))
	get("/products/by-sku/{sku}", handler(s.getBySKU))
	get("/categories", handler(s.getCategories))
	get("/categories/{name}/products", handler(s.getCategoryPage))
	mux.Method(http.MethodPost, "/products", s.write(s.create))
	mux.Method(http.MethodPut, "/products/{id}", byID(s.write(s.replace)))
	mux.Method(http.MethodPut, "/products/by-sku/{sku}", s.write(s.putBySKU))
	mux.Method(http.MethodPatch, "/products/{id}", byID(s.write(s.patch)))
	mux.Method(http.MethodDelete, "/products/{id}", byID(s.write(s.delete)))
	mux.Method(http.MethodPost, "/products/{id}/stock-adjustments", s.write(s.adjustStock))
	mux.Method(http.MethodPost, "/stock-adjustments", s.write(s.adjustBasket))
	mux.Method(http.MethodPost, "/products/import", handler(s.importProducts))
	get("/products/export", handler(s.exportProducts))

	get("/healthz", handler(healthz))
	get("/readyz", handler(s.readyz))
	if s.Metrics != nil {
		get("/metrics", s.Metrics)
	}

	docs := docsPage()
	get("/", http.RedirectHandler("/docs", http.StatusFound))
	get("/openapi.yaml", handler(specification))
	get("/docs", docs)
	get("/docs/{asset}", docsAssets(docs))
	return mux
}

// handler answers a request, or returns the reason why it does not.
type handler func(http.ResponseWriter, *http.Request) error

func (h handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if err := h(w, r); err != nil {
		fail(w, r, err)
	}
}

// unrouted answers 405 with the methods that the path has, or 404 if it has none.
func unrouted(mux *chi.Mux) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		path := cmp.Or(chi.RouteContext(r.Context()).RoutePath, r.URL.EscapedPath())
		var allowed []string
		for _, method := range []string{
			http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete,
		} {
			if pattern := mux.Find(chi.NewRouteContext(), method, path); pattern == path || pattern != "" && !isTransfer(strings.TrimPrefix(path, "/products/")) {
				allowed = append(allowed, method)
			}
		}
		if allowed == nil {
			fail(w, r, noRoute(r))
			return
		}
		allow := strings.Join(allowed, ", ")
		w.Header().Set("Allow", allow)
		fail(w, r, refuse(http.StatusMethodNotAllowed, fmt.Sprintf("this path takes %s, not %.20s", allow, r.Method)))
	}
}

func isTransfer(segment string) bool { return segment == "import" || segment == "export" }

func noRoute(r *http.Request) error {
	return refuse(http.StatusNotFound, fmt.Sprintf("there is nothing at %.200s; /docs lists the routes, and a / in a SKU or a category is written %%2F", r.URL.EscapedPath()))
}

// admit runs work unless MaxWaiting requests are in flight already.
func (s *server) admit(work func() error) error {
	select {
	case s.waiting <- struct{}{}:
		defer func() { <-s.waiting }()
		return work()
	default:
		return refuse(http.StatusServiceUnavailable, "too many requests are waiting for the database")
	}
}
