package httpapi

import (
	"bufio"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/cespare/xxhash/v2"
)

const (
	chunk = 64 << 10
	// A client that takes no chunk for this long loses its response, and its room in the budget.
	stallTimeout = 10 * time.Second
	// bodyTimeout does the same to one that reads a little at a time.
	bodyTimeout = time.Minute
)

// A body is JSON in pieces, which are sent as they are and never joined.
type body []string

// itemsBody is an object of items, which are JSON already, and one more member.
func itemsBody(items []string, member string) body {
	b := append(make(body, 0, 2*len(items)+2), `{"items":[`)
	for i, item := range items {
		if i > 0 {
			b = append(b, ",")
		}
		b = append(b, item)
	}
	return append(b, "],"+member+"}")
}

func (b body) size() (size int64) {
	for _, piece := range b {
		size += int64(len(piece))
	}
	return size
}

// etag is a hash of the whole body, and so the same on every instance.
func (b body) etag() string {
	var hash xxhash.Digest
	hash.Reset()
	for _, piece := range b {
		_, _ = hash.WriteString(piece) // never fails
	}
	return `"` + strconv.FormatUint(hash.Sum64(), 36) + `"`
}

var buffers = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, chunk) }}

func (b body) stream(w http.ResponseWriter) {
	sendHeader(w, http.StatusOK, jsonType, int(b.size()))
	end := time.Now().Add(bodyTimeout)
	buffer := buffers.Get().(*bufio.Writer)
	buffer.Reset(pacedWriter{w, func() time.Duration { return min(stallTimeout, time.Until(end)) }})
	for _, piece := range b {
		_, _ = buffer.WriteString(piece) // fails only if the client has left or stalled, which closes the connection
	}
	_ = buffer.Flush()
	buffer.Reset(nil)
	buffers.Put(buffer)
}

// A pacedWriter gives each chunk its own time, in place of the server's limit for a whole response.
type pacedWriter struct {
	w        http.ResponseWriter
	patience func() time.Duration
}

func (p pacedWriter) Write(data []byte) (written int, err error) {
	for piece := range slices.Chunk(data, chunk) {
		_ = http.NewResponseController(p.w).SetWriteDeadline(time.Now().Add(p.patience())) // A recorder has none.
		n, err := p.w.Write(piece)
		if written += n; err != nil {
			return written, err
		}
	}
	return written, nil
}
