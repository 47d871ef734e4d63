package productsql

import (
	"errors"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5/pgconn"

	"example.com/shelflife/internal/postgres"
	"example.com/shelflife/internal/product"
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
	return raced || product.CodeOf(err) == 0 && (code == pgerrcode.UniqueViolation || code == pgerrcode.DatatypeMismatch ||
		code == pgerrcode.UndefinedFunction || code == pgerrcode.FeatureNotSupported)
}

// refusal explains the errors with which Postgres turns down a write.
func refusal(err error) error {
	if errors.Is(err, pg.ErrOutcomeUnknown) {
		return &product.Error{Code: product.Unavailable, Cause: err,
			Message: "the database did not answer the commit, so the write may or may not have happened"}
	}
	pgErr, ok := errors.AsType[*pgconn.PgError](err)
	if !ok || product.CodeOf(err) != 0 {
		return product.Explain(err)
	}
	refused := func(by string) error {
		return &product.Error{Code: product.Conflict, Message: by + " in the database refused the write", Cause: err}
	}
	switch code := pgErr.Code; {
	case code == pgerrcode.LockNotAvailable:
		locked, ok := errors.AsType[*product.LockedError](err)
		if !ok {
			locked = &product.LockedError{Cause: err}
		}
		return &product.Error{Code: product.Unavailable, Message: lockedThing(locked.Ref) + " is locked by another transaction, so the write was not made", Cause: locked}
	case pgerrcode.IsTransactionRollback(code):
		return &product.Error{Code: product.Unavailable, Message: "the write collided with another and was not made", Cause: err}
	case pgErr.ConstraintName != "":
		return refused("the rule " + pgErr.ConstraintName)
	case pgErr.ColumnName != "":
		return refused("the rule for the column " + pgErr.ColumnName)
	case pgErr.Routine == "ExecWithCheckOptions":
		return refused("a row-level security policy")
	case pg.Unavailable(err), pgerrcode.IsSyntaxErrororAccessRuleViolation(code), pgerrcode.IsObjectNotInPrerequisiteState(code):
		return product.Explain(err)
	case pgerrcode.IsDataException(code):
		return refused("a column's type or a trigger")
	default:
		return refused("a rule")
	}
}

// overruled reports a write that the owner of the database has turned into something else.
func overruled(what string) error {
	return &product.Error{Code: product.Conflict, Message: "a trigger, rule or policy in the database " + what + ", so nothing was changed"}
}

func lockedThing(r product.Ref) string {
	switch {
	case r == product.Ref{}:
		return "something that the write needs (its SKU, its Idempotency-Key, or a row for a trigger)"
	case r.SKU != "":
		return "the " + r.String()
	default:
		return r.String()
	}
}
