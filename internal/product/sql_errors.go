package product

import (
	"errors"
	"fmt"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5/pgconn"

	"example.com/shelflife"
	"example.com/shelflife/internal/postgres"
	"example.com/shelflife/pg"
)

// raceError is a refusal that a concurrent write may have brought about. It stands only if it recurs.
type raceError struct{ error }

func (e *raceError) Unwrap() error { return e.error }

// worthAnotherRun reports whether a failed transaction may fare better at once: it lost a race, as for
// a SKU whose winner it can then name, or its statements were prepared before a change of the schema.
func worthAnotherRun(err error) bool {
	_, raced := errors.AsType[*raceError](err)
	code := postgres.Code(err)
	return raced || CodeOf(err) == 0 && (code == pgerrcode.UniqueViolation || code == pgerrcode.DatatypeMismatch ||
		code == pgerrcode.UndefinedFunction || code == pgerrcode.FeatureNotSupported)
}

// refusal explains the errors with which Postgres turns down a write.
func refusal(err error) error {
	if errors.Is(err, pg.ErrOutcomeUnknown) {
		return &Error{Code: Unavailable, cause: err,
			Message: "the database did not answer the commit, so the write may or may not have happened"}
	}
	pgErr, ok := errors.AsType[*pgconn.PgError](err)
	if !ok || CodeOf(err) != 0 {
		return explain(err)
	}
	refused := func(by string) error {
		return &Error{Code: Conflict, Message: by + " in the database refused the write", cause: err}
	}
	switch code := pgErr.Code; {
	case code == pgerrcode.LockNotAvailable:
		locked, ok := errors.AsType[*lockedError](err)
		if !ok {
			locked = &lockedError{cause: err}
		}
		return &Error{Code: Unavailable, Message: locked.what() + " is locked by another transaction, so the write was not made", cause: locked}
	case pgerrcode.IsTransactionRollback(code):
		return &Error{Code: Unavailable, Message: "the write collided with another and was not made", cause: err}
	case pgErr.ConstraintName != "":
		return refused("the rule " + pgErr.ConstraintName)
	case pgErr.ColumnName != "":
		return refused("the rule for the column " + pgErr.ColumnName)
	case pgErr.Routine == "ExecWithCheckOptions":
		return refused("a row-level security policy")
	case pg.Unavailable(err), pgerrcode.IsSyntaxErrororAccessRuleViolation(code), pgerrcode.IsObjectNotInPrerequisiteState(code):
		return explain(err)
	case pgerrcode.IsDataException(code):
		return refused("a column's type or a trigger")
	default:
		return refused("a rule")
	}
}

// explain turns the failures that a client can wait out into an Error.
func explain(err error) error {
	pgErr, refused := errors.AsType[*pgconn.PgError](err)
	switch {
	case err == nil || CodeOf(err) != 0:
		return err
	case errors.Is(err, shelflife.ErrOverloaded), errors.Is(err, pg.ErrBusy):
		return &Error{Code: Overloaded, Message: "too many requests are waiting for the database", cause: err}
	case errors.Is(err, shelflife.ErrNoLease), pg.Unavailable(err):
		return &Error{Code: Unavailable, Message: tooSlow, cause: err}
	case refused && pgerrcode.IsSyntaxErrororAccessRuleViolation(pgErr.Code): // These name a table, column or right, and no data.
		return unfit(pgErr.Message, err)
	case refused:
		return unfit(fmt.Sprintf("it answers with the error %s, and the log has more", pgErr.Code), err)
	default:
		return err
	}
}
