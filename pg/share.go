package pg

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
)

// Pool lends connections. *pgxpool.Pool and *Share are Pools.
type Pool interface {
	AcquireFunc(ctx context.Context, use func(*pgxpool.Conn) error) error
}

// A Share is the part of a pool that one kind of work may hold, so that it leaves the rest to
// others however slow it gets.
type Share struct {
	pool  Pool
	taken chan struct{}
	queue time.Duration
}

// NewShare lends at most conns of pool's connections at a time, and at least one. Further callers
// wait in order of arrival, for as long as queue.
func NewShare(pool Pool, conns int, queue time.Duration) *Share {
	return &Share{pool: pool, taken: make(chan struct{}, max(conns, 1)), queue: queue}
}

// AcquireFunc calls use with a connection, or fails with ErrBusy.
func (s *Share) AcquireFunc(ctx context.Context, use func(*pgxpool.Conn) error) error {
	leave, err := s.enter(ctx)
	if err != nil {
		return err
	}
	defer leave()
	return s.pool.AcquireFunc(ctx, use)
}

func (s *Share) enter(ctx context.Context) (leave func(), err error) {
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

func (s *Share) full() bool { return len(s.taken) == cap(s.taken) }
