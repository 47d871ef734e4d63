package httpapi

import (
	"cmp"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"regexp"
	"runtime/debug"
	"strconv"
	"strings"
	"time"

	"github.com/go-chi/chi/v5"
)

const requestIDHeader = "X-Request-Id"

// middleware leaves out what is not configured, as a hit passes through all of it.
func (s *server) middleware() (all chi.Middlewares) {
	if s.Trace != nil {
		all = append(all, s.Trace)
	}
	all = append(all, s.track)
	if len(s.Origins) > 0 {
		all = append(all, allowOrigins(s.Origins))
	}
	return append(all, routeEscaped)
}

// exchange is a response, and what the log wants to know of it.
type exchange struct {
	http.ResponseWriter

	start  time.Time
	steps  timesheet
	writes bool
	status int
	err    error
	values [2]string // backs two headers, which saves their allocations on every request
}

func (x *exchange) WriteHeader(status int) {
	x.status = status
	if x.owesTiming() {
		x.Header().Set("Server-Timing", x.steps.header(time.Since(x.start)))
	}
	x.ResponseWriter.WriteHeader(status)
}

// owesTiming holds for a write, and for a read that the cache did not answer. A hit is spared the work.
func (x *exchange) owesTiming() bool {
	if status := x.Header()["Cache-Status"]; status != nil {
		return strings.Contains(status[0], "fwd=")
	}
	return x.writes && x.status != http.StatusUnauthorized || x.status == http.StatusServiceUnavailable
}

func (x *exchange) Write(p []byte) (int, error) {
	x.status = cmp.Or(x.status, http.StatusOK)
	return x.ResponseWriter.Write(p)
}

// WriteString spares io.WriteString a copy of each cached product.
func (x *exchange) WriteString(text string) (int, error) {
	x.status = cmp.Or(x.status, http.StatusOK)
	return io.WriteString(x.ResponseWriter, text)
}

// Unwrap serves http.ResponseController.
func (x *exchange) Unwrap() http.ResponseWriter { return x.ResponseWriter }

// track gives each request an id and the headers that all responses share, turns a panic into
// a 500, and reports the outcome. It is one middleware because it is on the path of every hit.
func (s *server) track(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		x := &exchange{ResponseWriter: w, start: time.Now(), values: [2]string{requestID(r), "no-cache"}}
		x.writes = r.Method != http.MethodGet && r.Method != http.MethodHead && r.Method != http.MethodOptions
		x.steps.Context = r.Context()
		*r = *r.WithContext(&x.steps) // r is the router's own copy, and another would be an allocation.
		header := w.Header()
		header[requestIDHeader] = x.values[0:1:1]
		header["Cache-Control"] = x.values[1:2:2] // so that no CDN undoes read-after-write

		defer func() {
			if cause := recover(); cause != nil {
				x.err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
				if x.status != 0 {
					defer panic(http.ErrAbortHandler) // half an answer must not pass for a whole one
				} else {
					fail(x, r, x.err)
				}
			}
			s.report(x, r, time.Since(x.start))
		}()
		next.ServeHTTP(x, r)
	})
}

// requestID keeps the caller's id if it is safe to repeat in a header and a log.
func requestID(r *http.Request) string {
	unsafe := func(c rune) bool { return c <= ' ' || c > '~' || strings.ContainsRune(`"'<>\`, c) }
	if ids := r.Header[requestIDHeader]; len(ids) == 1 {
		if id := ids[0]; id != "" && len(id) <= 128 && !strings.ContainsFunc(id, unsafe) {
			return id
		}
	}
	return strconv.FormatUint(rand.Uint64()|1<<63, 16) // An id need not be secret.
}

func (s *server) report(x *exchange, r *http.Request, took time.Duration) {
	status := cmp.Or(x.status, http.StatusOK)
	if s.Observe != nil {
		s.Observe(knownMethod(r.Method), cmp.Or(r.Pattern, "unmatched"), status, took)
	}

	level := slog.LevelInfo
	switch {
	case status == http.StatusServiceUnavailable, status == http.StatusGatewayTimeout:
		level = slog.LevelWarn
	case status >= http.StatusInternalServerError, x.err != nil && status < http.StatusBadRequest:
		level = slog.LevelError
	case status < http.StatusBadRequest && !x.writes:
		level = slog.LevelDebug
	}
	message, slow := "request", s.Slow > 0 && took > s.Slow
	if slow {
		message, level = "slow request", max(level, slog.LevelWarn)
	}
	if !s.Logger.Enabled(r.Context(), level) {
		return
	}
	// The query stays out of the log: clients put tokens there by mistake.
	attrs := []slog.Attr{
		slog.String("method", r.Method),
		slog.String("path", r.URL.Path),
		slog.Int("status", status),
		slog.Duration("took", took),
		slog.String("request_id", x.values[0]),
	}
	if id := traceID(r); id != "" {
		attrs = append(attrs, slog.String("trace_id", id))
	}
	if slow {
		attrs = append(attrs, slog.String("timing", x.steps.header(took)))
	}
	if x.err != nil {
		attrs = append(attrs, slog.String("error", x.err.Error()))
	}
	s.Logger.LogAttrs(r.Context(), level, message, attrs...)
}

var traceparent = regexp.MustCompile(`^[0-9a-f]{2}-([0-9a-f]{32})-`)

// traceID is that of the request's own span or, with tracing off, of the caller's.
func traceID(r *http.Request) string {
	if match := traceparent.FindStringSubmatch(r.Header.Get("Traceparent")); match != nil {
		return match[1]
	}
	return ""
}

func knownMethod(method string) string {
	switch method {
	case http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete, http.MethodOptions:
		return method
	default:
		return "OTHER"
	}
}
