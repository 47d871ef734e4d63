package shelflife

import (
	"bytes"
	"cmp"
	"context"
	"net/http"
)

// heldBytes is how much of a response Middleware holds back between two Syncs.
const heldBytes = 64 << 10

// Middleware calls Sync before the response to any request that may write: all but GET, HEAD and
// OPTIONS. So no client hears of a write before every instance has. Put it outside any middleware that commits.
//
// If Sync fails, a successful response is replaced by a 503 which says that the commit stands. A response
// that is flushed, or is over 64 KiB, leaves in parts, each after a Sync, and is cut off if a later one fails.
//
// Within such a request each read asks the primary what has changed, and so sees the handler's own commits.
func (h *Hub) Middleware(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet || r.Method == http.MethodHead || r.Method == http.MethodOptions {
			next.ServeHTTP(w, r)
			return
		}
		reader := readerOf(r.Context())
		reader.mayHaveWritten = true
		held := &heldResponse{ResponseWriter: w, hub: h, ctx: r.Context()}
		next.ServeHTTP(held, r.WithContext(reader.into(r.Context())))
		if held.release(); held.err != nil && held.begun {
			panic(http.ErrAbortHandler)
		}
	})
}

// A heldResponse waits for the end of the handler, which may commit after it has written its answer.
type heldResponse struct {
	http.ResponseWriter
	hub *Hub
	ctx context.Context

	status int
	body   bytes.Buffer
	begun  bool  // The handler's status has been passed on.
	err    error // of the Sync that ended the response
}

func (w *heldResponse) WriteHeader(status int) {
	if status < http.StatusOK {
		w.ResponseWriter.WriteHeader(status)
	} else {
		w.status = cmp.Or(w.status, status)
	}
}

func (w *heldResponse) Write(data []byte) (int, error) {
	w.WriteHeader(http.StatusOK)
	if w.err == nil && w.body.Len()+len(data) <= heldBytes {
		return w.body.Write(data)
	}
	if w.release(); w.err != nil {
		return 0, w.err
	}
	return w.ResponseWriter.Write(data)
}

func (w *heldResponse) Flush() {
	w.WriteHeader(http.StatusOK)
	w.release()
	_ = http.NewResponseController(w.ResponseWriter).Flush()
}

func (w *heldResponse) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// release Syncs, and passes on what is held. A refusal acknowledges nothing, so it needs no Sync to succeed.
func (w *heldResponse) release() {
	if w.err != nil {
		return
	}
	if err := w.hub.Sync(w.ctx); err != nil && w.status < http.StatusBadRequest {
		if w.err = err; !w.begun {
			w.Header().Del("Content-Encoding")
			http.Error(w.ResponseWriter, ErrNotSynced.Error(), http.StatusServiceUnavailable)
		}
		return
	}
	if w.status != 0 && !w.begun {
		w.begun = true
		w.ResponseWriter.WriteHeader(w.status)
	}
	_, _ = w.body.WriteTo(w.ResponseWriter) // The client may have gone.
}
