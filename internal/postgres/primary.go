package postgres

import (
	"context"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

const (
	// Only a new connection can tell that an address has moved, so one is made every lookInterval,
	// and every lookPause while something is wrong.
	lookInterval = 2 * time.Second
	lookPause    = 200 * time.Millisecond
	// handshakeGrace lets a connection that is being made find the new primary at the old address.
	handshakeGrace = time.Second
)

// A tracker keeps pools on the server that the URL leads to now. An old primary may still answer on
// its connections, or hold them in silence.
type tracker struct {
	config  *pgconn.Config
	trouble chan struct{}
	stop    context.CancelFunc
	looking sync.WaitGroup

	mu       sync.Mutex
	endpoint endpoint
	term     *term
}

// A term is the time for which one server is the primary. Its end cuts that server's connections.
type term struct {
	server identity
	ctx    context.Context
	end    context.CancelFunc
}

func newTerm(server identity) *term {
	ctx, end := context.WithCancel(context.Background())
	return &term{server, ctx, end}
}

// trackPrimary finds the primary, and makes the pools of config follow it.
func trackPrimary(ctx context.Context, config *pgxpool.Config) (*tracker, error) {
	t := &tracker{config: config.ConnConfig.Config.Copy(), trouble: make(chan struct{}, 1)}
	found, err := locate(ctx, t.config, endpoint{})
	if err != nil {
		return nil, err
	}
	t.endpoint, t.term = found.endpoint, newTerm(found.server)

	config.BeforeConnect = t.beforeConnect
	config.BeforeClose = func(*pgx.Conn) { t.lookSoon() }
	config.ShouldPing = func(_ context.Context, idle pgxpool.ShouldPingParams) bool {
		link, _ := idle.Conn.PgConn().CustomData()["link"].(*link)
		return idle.IdleDuration > time.Second || link.cut() // The ping fails, and the pool takes another.
	}
	ctx, t.stop = context.WithCancel(context.WithoutCancel(ctx))
	t.looking.Go(func() {
		for t.rest(ctx) {
			t.look(ctx)
		}
	})
	return t, nil
}

func (t *tracker) close() {
	t.stop()
	t.looking.Wait()
}

func (t *tracker) lookSoon() {
	select {
	case t.trouble <- struct{}{}:
	default:
	}
}

func (t *tracker) rest(ctx context.Context) bool {
	select {
	case <-time.After(lookPause):
	case <-ctx.Done():
	}
	select {
	case <-t.trouble:
	case <-time.After(lookInterval - lookPause):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

func (t *tracker) current() (endpoint, *term) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.endpoint, t.term
}

func (t *tracker) look(ctx context.Context) {
	last, during := t.current()
	found, err := locate(ctx, t.config, last)
	if err == nil {
		t.saw(found, during)
		return
	}
	if Code(err) == "" { // A refusal, as of a password, is not worth hurrying to hear again.
		t.lookSoon()
	}
	// A server that is merely full or out of reach keeps its connections.
	if errors.Is(err, readOnlyError{during.server}) {
		t.saw(sighting{endpoint: last}, during)
	}
}

// saw takes in what a connection found that was begun during a term, and returns that server's
// term. It returns nil if newer knowledge says that the server is not the primary.
func (t *tracker) saw(found sighting, during *term) *term {
	t.mu.Lock()
	defer t.mu.Unlock()
	if found.server != t.term.server {
		if during != t.term {
			return nil
		}
		t.term.end()
		t.term = newTerm(found.server)
	}
	t.endpoint = found.endpoint
	return t.term
}

func (t *tracker) beforeConnect(_ context.Context, config *pgx.ConnConfig) error {
	at, during := t.current()
	at.aim(&config.Config)
	l := &link{dial: config.DialFunc, term: during, grace: handshakeGrace}
	config.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		socket, err := l.open(ctx, network, address)
		if err != nil {
			t.lookSoon()
		}
		return socket, err
	}
	config.ValidateConnect = func(ctx context.Context, conn *pgconn.PgConn) error {
		server, err := identify(ctx, conn)
		if err != nil {
			t.lookSoon()
			return err
		}
		term := t.saw(sighting{endpoint: at, server: server}, during)
		if term == nil {
			return errReplaced
		}
		l.belongTo(term)
		conn.CustomData()["link"] = l
		return nil
	}
	return nil
}
