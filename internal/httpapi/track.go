package httpapi

import (
	"cmp"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"runtime/debug"
	"strconv"
	"strings"
	"time"
)

const requestIDHeader = "X-Request-Id"

// exchange is a response, and what the log wants to know of it.
type exchange struct {
	http.ResponseWriter

	status int
	err    error
	values [2]string // backs two headers, which saves their allocations on every request
}

func (x *exchange) WriteHeader(status int) {
	x.status = status
	x.ResponseWriter.WriteHeader(status)
}

func (x *exchange) Write(p []byte) (int, error) {
	x.status = cmp.Or(x.status, http.StatusOK)
	return x.ResponseWriter.Write(p)
}

// Unwrap serves http.ResponseController.
func (x *exchange) Unwrap() http.ResponseWriter { return x.ResponseWriter }

// track gives each request an id and the headers that all responses share, turns a panic into
// a 500, and reports the outcome. It is one middleware because it is on the path of every hit.
func (s *server) track(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		start := time.Now()
		x := &exchange{ResponseWriter: w, values: [2]string{requestID(r), "no-cache"}}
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
			s.report(x, r, time.Since(start))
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
	case status == http.StatusServiceUnavailable:
		level = slog.LevelWarn
	case status >= http.StatusInternalServerError, x.err != nil && status < http.StatusBadRequest:
		level = slog.LevelError
	case status < http.StatusBadRequest && (r.Method == http.MethodGet || r.Method == http.MethodHead):
		level = slog.LevelDebug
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
	if x.err != nil {
		attrs = append(attrs, slog.String("error", x.err.Error()))
	}
	s.Logger.LogAttrs(r.Context(), level, "request", attrs...)
}

func knownMethod(method string) string {
	switch method {
	case http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete, http.MethodOptions:
		return method
	default:
		return "OTHER"
	}
}
