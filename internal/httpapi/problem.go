package httpapi

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"example.com/shelflife/internal/product"
)

// statusClientLeft is nginx's code for a client that hung up. Only logs and metrics see it.
const statusClientLeft = 499

// problem is the body of every error (RFC 9457).
type problem struct {
	Type           string             `json:"type"`
	Title          string             `json:"title"`
	Status         int                `json:"status"`
	Detail         string             `json:"detail"`
	Errors         []fault            `json:"errors,omitempty"`
	ExistingID     int64              `json:"existing_id,omitzero"`
	CurrentVersion int64              `json:"current_version,omitzero"`
	Short          []product.Shortage `json:"short,omitempty"`
	Committed      bool               `json:"committed,omitzero"`
	RequestID      string             `json:"request_id"`

	currentID int64
}

// A fault is in a field of a request, or at a place in a file.
type fault struct {
	Field   *string `json:"field,omitzero"`
	Line    int     `json:"line,omitzero"`
	Column  *string `json:"column,omitzero"`
	Message string  `json:"message"`

	Available *int64 `json:"available,omitzero"`
}

// refusalError is a refusal for a reason of HTTP's, where product.Error is one of the catalog's.
type refusalError struct {
	status int
	detail string
}

func (e *refusalError) Error() string { return e.detail }

func refuse(status int, detail string) error {
	return &refusalError{status: status, detail: detail}
}

// fail answers with the problem that err stands for, and leaves err for the log.
func fail(w http.ResponseWriter, r *http.Request, err error) {
	logCause(w, err)
	p := problemOf(err)
	if errors.Is(err, context.Canceled) && r.Context().Err() != nil {
		p.Status, p.Title, p.Detail = statusClientLeft, "Client Closed Request", "the connection was closed"
	}
	p.Type, p.Title = "about:blank", cmp.Or(p.Title, http.StatusText(p.Status))
	p.RequestID = w.Header().Get(requestIDHeader)

	if p.Status == http.StatusServiceUnavailable {
		w.Header().Set("Retry-After", "1")
		w.Header().Del("ETag") // of a body that found no room
		w.Header().Del("Cache-Status")
	}
	if p.CurrentVersion != 0 {
		w.Header().Set("ETag", etagFor(r, p.currentID, p.CurrentVersion))
	}
	body, _ := json.Marshal(p, jsontext.AllowInvalidUTF8(true)) // strings and integers cannot fail
	send(w, p.Status, "application/problem+json", append(body, '\n'))
}

func logCause(w http.ResponseWriter, err error) {
	if x, ok := w.(*exchange); ok {
		x.err = err
	}
}

func problemOf(err error) problem {
	var faults []fault
	if e, ok := errors.AsType[*product.FileError](err); ok {
		for _, f := range e.Lines {
			faults = append(faults, fault{Line: f.Line, Column: &f.Column, Message: f.Message})
		}
		if e.Outdated {
			return problem{Status: http.StatusConflict, Detail: e.Error(), Errors: faults}
		}
		return problem{Status: http.StatusUnprocessableEntity, Detail: e.Error(), Errors: faults}
	}
	if e, ok := errors.AsType[*refusalError](err); ok {
		return problem{Status: e.status, Detail: e.detail}
	}
	if e, ok := errors.AsType[*product.Error](err); ok {
		for _, f := range e.Fields {
			faults = append(faults, fault{Field: &f.Field, Message: f.Message})
		}
		if e.Available != nil {
			faults = append(faults, fault{Field: new("delta"), Message: "takes more than is in stock", Available: e.Available})
		}
		return problem{Status: statusOf(e.Code), Detail: e.Message, Errors: faults,
			ExistingID: e.ExistingID, CurrentVersion: e.CurrentVersion, Short: e.Short, Committed: e.Code == product.Unconfirmed, currentID: e.CurrentID}
	}
	return problem{Status: http.StatusInternalServerError, Detail: "the server failed; its log has the cause, under this request_id"}
}

func statusOf(code product.Code) int {
	switch code {
	case product.Malformed:
		return http.StatusBadRequest
	case product.Invalid:
		return http.StatusUnprocessableEntity
	case product.NotFound:
		return http.StatusNotFound
	case product.Conflict:
		return http.StatusConflict
	case product.Stale:
		return http.StatusPreconditionFailed
	case product.Unavailable, product.Overloaded:
		return http.StatusServiceUnavailable
	case product.Unconfirmed: // not 503, which invites clients and proxies to send the write again
		return http.StatusGatewayTimeout
	default:
		return http.StatusInternalServerError
	}
}

const jsonType = "application/json"

func send(w http.ResponseWriter, status int, contentType string, body []byte) {
	sendHeader(w, status, contentType, len(body))
	_, _ = w.Write(body) // fails only if the client has left
}

func sendHeader(w http.ResponseWriter, status int, contentType string, length int) {
	values := []string{contentType, strconv.Itoa(length), "nosniff"} // one allocation for three headers
	header := w.Header()
	header["Content-Type"] = values[0:1:1]
	header["Content-Length"] = values[1:2:2]
	header["X-Content-Type-Options"] = values[2:3:3]
	w.WriteHeader(status)
}
