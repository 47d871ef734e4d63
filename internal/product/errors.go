package product

import (
	"errors"
	"fmt"
	"strings"
)

// Code is the kind of an Error.
type Code int

// The kinds of Error. Any other error from this package is a bug or a broken installation.
const (
	Malformed   Code = iota + 1 // the request cannot be read
	Invalid                     // it can be read, but breaks a rule
	NotFound                    // there is no such product
	Conflict                    // the catalog's present state forbids it
	Stale                       // the product is not at the version that the caller expected
	Unavailable                 // the database is down, too slow, locked or unfit; try again
	Overloaded                  // too many requests are waiting; try again
	Unconfirmed                 // the write is committed, but reads may not see it yet; do not try again
)

// Error is a refusal that is fit to show to a client.
type Error struct {
	Code    Code
	Message string
	Fields  FieldErrors

	ExistingID                int64      // the product that has the SKU, in a Conflict over one
	CurrentID, CurrentVersion int64      // set when Stale, if there is a product
	Available                 *int64     // the stock, in a Conflict over one product's
	Short                     []Shortage // in a Conflict over a basket's

	cause error // for logs, never for clients
}

func (e *Error) Error() string {
	if e.cause != nil {
		return e.Message + ": " + e.cause.Error()
	}
	return e.Message
}

func (e *Error) Unwrap() error { return e.cause }

// CodeOf returns the Code of the Error in err's chain, or 0 if there is none.
func CodeOf(err error) Code {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Code
	}
	return 0
}

// FieldError says what is wrong with one field or parameter.
type FieldError struct {
	Field   string `json:"field"`
	Message string `json:"message"`
}

// FieldErrors collects everything that is wrong with a request, so that it is reported at once.
type FieldErrors []FieldError

// maxFieldErrors keeps the answer to a body of thousands of unknown fields small.
const maxFieldErrors = 50

// Add records a fault of field, unless it has one already: later ones follow from the first.
func (f *FieldErrors) Add(field, message string) {
	field = excerpt(field)
	for _, known := range *f {
		if known.Field == field {
			return
		}
	}
	if len(*f) < maxFieldErrors {
		*f = append(*f, FieldError{Field: field, Message: message})
	}
}

// Err returns the faults as one Error, or nil if there are none.
func (f *FieldErrors) Err(code Code) error {
	if len(*f) == 0 {
		return nil
	}
	faults := make([]string, len(*f))
	for i, fault := range *f {
		faults[i] = fault.Field + " " + fault.Message
	}
	return &Error{Code: code, Message: strings.Join(faults, "; "), Fields: *f}
}

// excerpt makes a client's text short and valid enough to quote back.
func excerpt(text string) string {
	const most = 80
	if short := fmt.Sprintf("%.*s", most, text); short != text {
		text = short + "…"
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}

func notFound(r ref) error {
	return &Error{Code: NotFound, Message: "there is no " + r.String()}
}

func unconfirmed(cause error) error {
	return &Error{Code: Unconfirmed, cause: cause, Message: "the write is committed, but the database then stopped answering, " +
		"so reads may not show it yet; send it again only with the same Idempotency-Key or If-Match"}
}

// unfit reports that the owner of the database has changed it past what the catalog can work with.
func unfit(what string, cause error) error {
	return &Error{Code: Unavailable, Message: "the database no longer fits the catalog: " + what, cause: cause}
}

// overruled reports a write that the owner of the database has turned into something else.
func overruled(what string) error {
	return &Error{Code: Conflict, Message: "a trigger, rule or policy in the database " + what + ", so nothing was changed"}
}
