package link

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/sony/gobreaker/v2"
)

// A master is one Redis server, as the link has found it to be.
type master struct {
	*Link
	lanes   [len(widths)]queue
	breaker *gobreaker.CircuitBreaker[struct{}]
	answers atomic.Uint64 // round trips that it has completed
}

func newMaster(l *Link) *master {
	// After five failures in a row, the server is tried only twice a second.
	m := &master{Link: l, breaker: gobreaker.NewCircuitBreaker[struct{}](gobreaker.Settings{
		Timeout:     500 * time.Millisecond,
		ReadyToTrip: func(counts gobreaker.Counts) bool { return counts.ConsecutiveFailures >= 5 },
	})}
	for lane, width := range widths {
		m.lanes[lane].width, m.lanes[lane].master = width, m
	}
	m.lanes[Lookups].patience = 2 * l.timeout
	return m
}

func (m *master) failing() bool { return m.breaker.State() == gobreaker.StateOpen }

// try makes an exchange, unless the breaker is open.
func (m *master) try(ctx context.Context, cmds []redis.Cmder) error {
	_, err := m.breaker.Execute(func() (struct{}, error) { return struct{}{}, m.exchange(ctx, cmds) })
	if errors.Is(err, gobreaker.ErrOpenState) || errors.Is(err, gobreaker.ErrTooManyRequests) {
		return ErrBreakerOpen
	}
	return err
}

// exchange makes one round trip. Its error is of them all, where each command's is a reply.
func (m *master) exchange(ctx context.Context, cmds []redis.Cmder) error {
	ctx, cancel := context.WithTimeout(ctx, m.timeout)
	defer cancel()
	if err := m.pipeline(ctx, cmds); err != nil {
		return err
	}
	m.answers.Add(1)
	return m.resendForgotten(ctx, cmds)
}

func (m *master) pipeline(ctx context.Context, cmds []redis.Cmder) error {
	pipe := m.client.Pipeline()
	_ = pipe.BatchProcess(ctx, cmds...) // It only queues.
	_, err := pipe.Exec(ctx)
	for _, cmd := range cmds {
		if isReply(cmd.Err()) {
			err = nil
		} else if cmd.Err() != nil {
			return cmd.Err()
		}
	}
	return err
}
