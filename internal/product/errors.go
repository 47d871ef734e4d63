package product

import (
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5/pgconn"

	"example.com/shelflife"
	"example.com/shelflife/pg"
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

	Cause error // for logs, never for clients
}

func (e *Error) Error() string {
	if e.Cause != nil {
		return e.Message + ": " + e.Cause.Error()
	}
	return e.Message
}

func (e *Error) Unwrap() error { return e.Cause }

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
	field = Excerpt(field)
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

// Excerpt makes a client's text short and valid enough to quote back.
func Excerpt(text string) string {
	const most = 80
	if short := fmt.Sprintf("%.*s", most, text); short != text {
		text = short + "…"
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}

// NotFound is the refusal for a product that does not exist.
func (r Ref) NotFound() error {
	return &Error{Code: NotFound, Message: "there is no " + r.String()}
}

func unconfirmed(cause error) error {
	return &Error{Code: Unconfirmed, Cause: cause, Message: "the write is committed, but the database then stopped answering, " +
		"so reads may not show it yet; send it again only with the same Idempotency-Key or If-Match"}
}

// Unfit reports that the owner of the database has changed it past what the catalog can work with.
func Unfit(what string, cause error) error {
	return &Error{Code: Unavailable, Message: "the database no longer fits the catalog: " + what, Cause: cause}
}

// Explain turns the failures that a client can wait out into an Error.
func Explain(err error) error {
	pgErr, refused := errors.AsType[*pgconn.PgError](err)
	switch {
	case err == nil || CodeOf(err) != 0:
		return err
	case errors.Is(err, shelflife.ErrOverloaded), errors.Is(err, pg.ErrBusy):
		return &Error{Code: Overloaded, Message: "too many requests are waiting for the database", Cause: err}
	case errors.Is(err, shelflife.ErrNoLease), pg.Unavailable(err):
		return &Error{Code: Unavailable, Message: tooSlow, Cause: err}
	case refused && pgerrcode.IsSyntaxErrororAccessRuleViolation(pgErr.Code): // These name a table, column or right, and no data.
		return Unfit(pgErr.Message, err)
	case refused:
		return Unfit(fmt.Sprintf("it answers with the error %s, and the log has more", pgErr.Code), err)
	default:
		return err
	}
}
