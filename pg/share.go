package pg

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
)

// Pool lends connections. A *pgxpool.Pool is one.
type Pool interface {
	AcquireFunc(ctx context.Context, use func(*pgxpool.Conn) error) error
}

// A share is the part of a pool that one kind of work may hold, so that it leaves the rest to
// others however slow it gets.
type share struct {
	pool  Pool
	taken chan struct{}
	queue time.Duration
}

// AcquireFunc calls use with a connection.
func (s *share) AcquireFunc(ctx context.Context, use func(*pgxpool.Conn) error) error {
	leave, err := s.enter(ctx)
	if err != nil {
		return err
	}
	defer leave()
	return s.pool.AcquireFunc(ctx, use)
}

// enter waits in order of arrival, for as long as queue, and then fails with ErrBusy.
func (s *share) enter(ctx context.Context) (leave func(), err error) {
	select {
	case s.taken <- struct{}{}:
	default:
		select {
		case s.taken <- struct{}{}:
		case <-time.After(s.queue):
			return nil, ErrBusy
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return func() { <-s.taken }, nil
}

func (s *share) full() bool { return len(s.taken) == cap(s.taken) }
