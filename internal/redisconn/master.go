package redisconn

import (
	"context"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

var (
	// ErrReplica is the error of every command while the URL leads to a replica.
	ErrReplica = errors.New("this Redis is a replica, which may have missed an invalidation: point the URL at the master")

	errSettling = errors.New("another Redis has just taken this one's place: waiting for every instance to leave the old one")
)

// A master is the one server that an address or a Sentinel group leads to. A
// new one is left alone until every lease on the old one has run out. Otherwise
// one instance would invalidate on the new while another still read from the old.
type master struct {
	opts  redis.Options // for a connection outside the lease
	lease *lease

	mu      sync.Mutex
	id      string    // its run_id
	seen    time.Time // when a connection last led to it
	lost    time.Time // since when none has; zero while they do
	settled time.Time
}

func followMaster(opts *redis.Options) *redis.Client {
	m := &master{opts: *opts}
	m.lease = newLease(m.check)
	opts.Dialer, opts.OnConnect = m.lease.cover(m.dial), m.admit
	return redis.NewClient(opts)
}

func (m *master) dial(ctx context.Context, network, addr string) (net.Conn, error) {
	c, err := m.opts.Dialer(ctx, network, addr)
	if err != nil {
		m.lose()
	}
	return c, err
}

func (m *master) check(ctx context.Context) error {
	client, done := once(ctx, m.opts)
	defer done()
	_, err := m.identify(client.InfoMap(ctx, "server", "replication"))
	return err
}

// admit runs before a connection's first command.
func (m *master) admit(ctx context.Context, c *redis.Conn) error {
	settled, err := m.identify(c.InfoMap(ctx, "server", "replication"))
	wait := time.Until(settled)
	switch {
	case err != nil || wait <= 0:
		return err
	case wait > m.opts.ReadTimeout:
		return errSettling
	}
	select {
	case <-time.After(wait):
		return nil
	case <-ctx.Done():
		return errSettling
	}
}

// identify takes note of who answered a new connection, and returns from when it may be used.
func (m *master) identify(info *redis.InfoCmd) (time.Time, error) {
	// Some proxies do not know INFO. What is behind them is then their business.
	if err := info.Err(); err != nil && !redis.HasErrorPrefix(err, "unknown command") {
		m.lose()
		return time.Time{}, err
	}
	id, replica := info.Item("Server", "run_id"), info.Item("Replication", "role") == "slave"

	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.seen.IsZero() && (id != m.id || replica) {
		// One dialled since then has yet to be admitted.
		m.lease.drop(func(c *conn) bool { return !c.dialed.After(m.seen) })
		if m.lost.IsZero() {
			m.lost = time.Now()
		}
		m.settled = m.lost.Add(leaseTerm)
	}
	if replica {
		return time.Time{}, ErrReplica
	}
	m.id, m.seen, m.lost = id, time.Now(), time.Time{}
	return m.settled, nil
}

func (m *master) lose() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.lost.IsZero() {
		m.lost = time.Now()
	}
}

// once returns a client for one question, which ends with ctx. Its connection
// is new, so it goes where the address leads now.
func once(ctx context.Context, opts redis.Options) (client *redis.Client, done func()) {
	client = redis.NewClient(&redis.Options{
		Network: opts.Network, Addr: opts.Addr, Dialer: opts.Dialer,
		Username: opts.Username, Password: opts.Password, AuthEmptyPassword: opts.AuthEmptyPassword,
		DialTimeout: opts.DialTimeout, ReadTimeout: opts.ReadTimeout, WriteTimeout: opts.WriteTimeout,
		MaxRetries: -1, DialerRetries: 1, PipelinePoolSize: -1, ReadBufferSize: 4096, WriteBufferSize: 4096,
		Protocol: 2, DisableIdentity: true, MaintNotificationsConfig: keepTimeouts(),
	})
	stop := context.AfterFunc(ctx, func() { _ = client.Close() })
	return client, func() {
		stop()
		_ = client.Close()
	}
}
