package redisconn

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	checkEvery = time.Second
	// leaseTerm is how long a check is believed, counted from its start.
	leaseTerm = 2 * checkEvery
)

// A lease is the right of a client's connections to carry commands. While any
// is open, check asks where a new connection would lead, and drops those that
// lead elsewhere. Without a recent success they send nothing.
type lease struct {
	check func(context.Context) error

	last atomic.Pointer[verdict]

	mu    sync.Mutex
	conns map[*conn]struct{}
	stop  context.CancelFunc
}

// A verdict is the outcome of one check.
type verdict struct {
	err      error
	good     time.Time // the start of the last check that succeeded
	outdated chan struct{}
}

func newLease(check func(context.Context) error) *lease {
	l := &lease{check: check, conns: map[*conn]struct{}{}}
	l.last.Store(&verdict{outdated: make(chan struct{})})
	return l
}

type dialer = func(ctx context.Context, network, addr string) (net.Conn, error)

// cover puts what dial opens under the lease.
func (l *lease) cover(dial dialer) dialer {
	return func(ctx context.Context, network, addr string) (net.Conn, error) {
		c := &conn{lease: l, addr: addr, dialed: time.Now(), closed: make(chan struct{})}
		var err error
		if c.Conn, err = dial(ctx, network, addr); err != nil {
			return nil, err
		}
		l.mu.Lock()
		defer l.mu.Unlock()
		// The checks end with the last connection, so closing the client ends them.
		if len(l.conns) == 0 {
			var running context.Context
			running, l.stop = context.WithCancel(context.Background())
			go l.renew(running)
		}
		l.conns[c] = struct{}{}
		return c, nil
	}
}

func (l *lease) renew(ctx context.Context) {
	ticker := time.NewTicker(checkEvery)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		start := time.Now()
		err := l.check(ctx)
		if ctx.Err() != nil {
			return
		}
		if err != nil {
			start = l.last.Load().good
		}
		close(l.last.Swap(&verdict{err: err, good: start, outdated: make(chan struct{})}).outdated)
	}
}

// drop closes the connections that are misled. A pool discards a closed one unused.
func (l *lease) drop(misled func(*conn) bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for c := range l.conns {
		if misled(c) {
			_ = c.socket().Close() // Not through TLS, which would wait to say goodbye.
		}
	}
}

// A conn is a connection under a lease.
type conn struct {
	net.Conn

	lease    *lease
	addr     string
	dialed   time.Time
	deadline time.Time // of the next Write
	closed   chan struct{}
}

func (c *conn) socket() net.Conn {
	if secure, ok := c.Conn.(*tls.Conn); ok {
		return secure.NetConn()
	}
	return c.Conn
}

func (c *conn) SetWriteDeadline(deadline time.Time) error {
	c.deadline = deadline
	return c.Conn.SetWriteDeadline(deadline)
}

// Write waits for the next check if the lease has run out, as it has after a pause of this process.
func (c *conn) Write(p []byte) (int, error) {
	for last := c.lease.last.Load(); time.Since(last.good) > leaseTerm && time.Since(c.dialed) > leaseTerm; {
		var expired <-chan time.Time
		if !c.deadline.IsZero() {
			expired = time.After(time.Until(c.deadline))
		}
		select {
		case <-last.outdated:
			if last = c.lease.last.Load(); last.err == nil {
				continue
			}
		case <-expired:
		case <-c.closed:
			return 0, net.ErrClosed
		}
		_ = c.Close()
		return 0, fmt.Errorf("cannot confirm that this is still the right Redis: %w", cmp.Or(last.err, os.ErrDeadlineExceeded))
	}
	return c.Conn.Write(p)
}

// SyscallConn lets the pool see that the server has closed an idle connection, which TLS would hide.
func (c *conn) SyscallConn() (syscall.RawConn, error) {
	socket := c.socket()
	if socket != c.Conn {
		// The pool reads whatever it finds waiting, and would block on a record that holds no data.
		_ = socket.SetReadDeadline(time.Now().Add(5 * time.Millisecond))
	}
	return socket.(syscall.Conn).SyscallConn()
}

func (c *conn) Close() error {
	c.lease.mu.Lock()
	if _, open := c.lease.conns[c]; open {
		close(c.closed)
		if delete(c.lease.conns, c); len(c.lease.conns) == 0 {
			c.lease.stop()
		}
	}
	c.lease.mu.Unlock()
	return c.Conn.Close()
}
