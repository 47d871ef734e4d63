package link

import (
	"context"
	"errors"
	"fmt"
	"slices"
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
	// After five failures in a row, reads try the server only twice a second.
	m := &master{Link: l, breaker: gobreaker.NewCircuitBreaker[struct{}](gobreaker.Settings{
		Timeout:     500 * time.Millisecond,
		ReadyToTrip: func(counts gobreaker.Counts) bool { return counts.ConsecutiveFailures >= 5 },
	})}
	for lane, width := range widths {
		m.lanes[lane].width, m.lanes[lane].master = width, m
		m.lanes[lane].exchange = m.exchange
	}
	m.lanes[Lookups].exchange, m.lanes[Polls].exchange = m.read, m.read
	m.lanes[Lookups].patience = 2 * l.timeout
	return m
}

func (m *master) failing() bool { return m.breaker.State() == gobreaker.StateOpen }

// read sends a write along, which changes nothing. A server that refuses it (a
// replica, a master short of replicas or of disk) refuses invalidations too, so
// what it holds must not be served.
func (m *master) read(ctx context.Context, cmds []redis.Cmder) error {
	_, err := m.breaker.Execute(func() (none struct{}, err error) {
		probe := redis.NewIntCmd(ctx, "del", keyOf(cmds[0])+":probe")
		if err := m.exchange(ctx, append(slices.Clip(cmds), probe)); err != nil {
			return none, err
		}
		if err := probe.Err(); err != nil {
			return none, fmt.Errorf("the server takes no writes: %w", err)
		}
		return none, nil
	})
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
