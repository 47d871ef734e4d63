package postgres

import (
	"context"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

var errReplaced = errors.New("another server has become the primary")

// A link is the sockets of one connection: its own, and those by which pgx cancels its queries.
// They close when its term ends. Else each would hold its place in the pool until it timed out.
type link struct {
	dial pgconn.DialFunc

	mu    sync.Mutex
	term  *term
	grace time.Duration
	last  *socket
}

type socket struct {
	net.Conn

	mu    sync.Mutex
	untie func()
}

func (l *link) open(ctx context.Context, network, address string) (net.Conn, error) {
	l.mu.Lock()
	term, grace := l.term, l.grace
	l.mu.Unlock()

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer term.afterEnd(grace, cancel)()
	conn, err := l.dial(ctx, network, address)
	if err != nil {
		return nil, err
	}
	s := &socket{Conn: conn}
	s.tie(term, grace)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.last = s
	return s, nil
}

// belongTo is called once the handshake has shown which server this is.
func (l *link) belongTo(term *term) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.term, l.grace = term, 0
	l.last.tie(term, 0)
}

func (l *link) cut() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.term.ctx.Err() != nil
}

func (s *socket) tie(term *term, grace time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.untie != nil {
		s.untie()
	}
	s.untie = term.afterEnd(grace, func() { _ = s.Conn.Close() })
}

func (s *socket) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.untie()
	return s.Conn.Close()
}

// afterEnd calls f a delay after the term's end, unless stop is called first.
func (t *term) afterEnd(delay time.Duration, f func()) (stop func()) {
	stopped := make(chan struct{})
	unwatch := context.AfterFunc(t.ctx, func() {
		select {
		case <-time.After(delay):
			f()
		case <-stopped:
		}
	})
	return sync.OnceFunc(func() {
		unwatch()
		close(stopped)
	})
}
