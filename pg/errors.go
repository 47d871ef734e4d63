package pg

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

var (
	// ErrBusy means that no connection was free in time for this kind of work. Nothing was sent to the server.
	ErrBusy = errors.New("every connection for this kind of work is in use")
	// ErrOutcomeUnknown means that a commit was sent and not answered.
	ErrOutcomeUnknown = errors.New("the transaction may or may not have committed")

	errStandby = errors.New("the primary's pool leads to a standby, whose rows may be stale: " +
		"list the primary in its URL, with target_session_attrs=read-write")
)

// Unavailable reports whether err means that the server is down, too slow or
// out of resources, rather than that the statement was wrong.
func Unavailable(err error) bool {
	if _, ok := errors.AsType[*pgconn.ConnectError](err); ok {
		return true
	}
	if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok {
		return pgerrcode.IsConnectionException(pgErr.Code) ||
			pgerrcode.IsInsufficientResources(pgErr.Code) ||
			pgerrcode.IsOperatorIntervention(pgErr.Code) ||
			pgerrcode.IsTransactionRollback(pgErr.Code) ||
			pgErr.Code == pgerrcode.LockNotAvailable ||
			pgErr.Code == pgerrcode.ReadOnlySQLTransaction
	}
	_, network := errors.AsType[net.Error](err)
	return network ||
		errors.Is(err, ErrBusy) ||
		errors.Is(err, errStandby) ||
		errors.Is(err, context.DeadlineExceeded) ||
		errors.Is(err, io.EOF) ||
		errors.Is(err, io.ErrUnexpectedEOF) ||
		errors.Is(err, pgconn.ErrConnClosed)
}

// commitOutcome adds ErrOutcomeUnknown to the error of a commit that may have happened.
func commitOutcome(err error) error {
	pgErr, answered := errors.AsType[*pgconn.PgError](err)
	refused := answered && pgErr.SeverityUnlocalized == "ERROR" || errors.Is(err, pgx.ErrTxCommitRollback) || errors.Is(err, pgx.ErrTxClosed)
	if err == nil || pgconn.SafeToRetry(err) || refused {
		return err
	}
	return fmt.Errorf("%w: %w", ErrOutcomeUnknown, err)
}
