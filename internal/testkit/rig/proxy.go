package rig

import (
	"bytes"
	"context"
	"math/rand/v2"
	"net"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// A Direction is one half of a link.
type Direction int

// The directions.
const (
	Requests Direction = iota
	Replies
)

// A Proxy carries TCP connections to a server, and can delay, freeze, cut or redirect them.
type Proxy struct {
	listener net.Listener
	running  sync.WaitGroup
	requests atomic.Int64

	mu      sync.Mutex
	target  string
	harms   [2]harm       // by Direction
	thawed  chan struct{} // open while frozen
	streams map[*stream]bool
}

type harm struct {
	delay, jitter time.Duration
	cut           bool
}

// A stream is one client's connection, and the proxy's to the server.
type stream struct {
	ctx      context.Context
	end      context.CancelFunc
	stranded bool // guarded by the proxy's mutex
}

// OpenProxy listens on a free loopback port, in front of the one server in a URL. It returns the URL that goes through it.
func OpenProxy(serverURL string) (p *Proxy, proxiedURL string, err error) {
	u, err := url.Parse(serverURL)
	if err != nil {
		return nil, "", err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, "", err
	}
	p = &Proxy{listener: listener, target: u.Host, thawed: make(chan struct{}), streams: map[*stream]bool{}}
	close(p.thawed)
	p.running.Go(p.accept)
	u.Host = p.Addr()
	return p, u.String(), nil
}

// Addr returns the proxy's host and port.
func (p *Proxy) Addr() string { return p.listener.Addr().String() }

// Requests counts the packets that clients have sent. Of small messages, each is a round trip.
func (p *Proxy) Requests() int64 { return p.requests.Load() }

// Close ends every connection, and takes no more.
func (p *Proxy) Close() {
	_ = p.listener.Close()
	p.running.Wait()
}

// PointAt sends new connections to another host:port, as a changed DNS record does. Open ones stay where they are.
func (p *Proxy) PointAt(target string) { p.locked(func() { p.target = target }) }

// Delay holds back all that travels one way, by delay plus up to jitter, and keeps its order.
func (p *Proxy) Delay(d Direction, delay, jitter time.Duration) {
	p.locked(func() { p.harms[d].delay, p.harms[d].jitter = delay, jitter })
}

// Cut drops what travels one way until Mend, and soon closes each connection that has lost something.
// With the replies cut, the server still acts, and the client never learns of it.
func (p *Proxy) Cut(d Direction) { p.locked(func() { p.harms[d].cut = true }) }

// Mend undoes Cut.
func (p *Proxy) Mend(d Direction) { p.locked(func() { p.harms[d].cut = false }) }

// Freeze holds back everything until Thaw. Connections stay open, and new ones are accepted.
func (p *Proxy) Freeze() {
	p.locked(func() {
		if !p.frozen() {
			p.thawed = make(chan struct{})
		}
	})
}

// Thaw undoes Freeze, and delivers what was held back.
func (p *Proxy) Thaw() {
	p.locked(func() {
		if p.frozen() {
			close(p.thawed)
		}
	})
}

// Strand silences the open connections for good, as when a host vanishes. New ones work.
func (p *Proxy) Strand() { p.eachStream(func(s *stream) { s.stranded = true }) }

// Sever closes the open connections. New ones work.
func (p *Proxy) Sever() { p.eachStream(func(s *stream) { s.end() }) }

func (p *Proxy) locked(do func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	do()
}

func (p *Proxy) eachStream(do func(*stream)) {
	p.locked(func() {
		for s := range p.streams {
			do(s)
		}
	})
}

func (p *Proxy) frozen() bool {
	select {
	case <-p.thawed:
		return false
	default:
		return true
	}
}

func (p *Proxy) accept() {
	defer p.Sever()
	for {
		client, err := p.listener.Accept()
		if err != nil {
			return
		}
		s, target := &stream{}, ""
		s.ctx, s.end = context.WithCancel(context.Background())
		p.locked(func() { p.streams[s], target = true, p.target })
		p.running.Go(func() {
			defer p.locked(func() { delete(p.streams, s) })
			defer s.end()
			defer client.Close()
			if server, err := new(net.Dialer).DialContext(s.ctx, "tcp", target); err == nil {
				defer server.Close()
				p.carry(s, Requests, client, server)
				p.carry(s, Replies, server, client)
				<-s.ctx.Done()
			}
		})
	}
}

// A packet without data is the end of the stream.
type packet struct {
	data []byte
	due  time.Time
}

// carry reads and writes on two goroutines, so that the delays of packets overlap as on a wire.
func (p *Proxy) carry(s *stream, d Direction, from, to net.Conn) {
	wire := make(chan packet, 256)
	p.running.Go(func() {
		for buffer, n := make([]byte, 32<<10), 1; n > 0; {
			if n, _ = from.Read(buffer); n > 0 && d == Requests {
				p.requests.Add(1)
			}
			var h harm
			p.locked(func() { h = p.harms[d] })
			if h.cut {
				time.AfterFunc(50*time.Millisecond, s.end)
				return
			}
			select {
			case wire <- packet{bytes.Clone(buffer[:n]), time.Now().Add(h.delay + rand.N(h.jitter+1))}:
			case <-s.ctx.Done():
				return
			}
		}
	})
	p.running.Go(func() {
		defer s.end()
		for {
			select {
			case next := <-wire:
				if !sleepUntil(s.ctx, next.due) || !p.passes(s) || len(next.data) == 0 {
					return
				}
				if _, err := to.Write(next.data); err != nil {
					return
				}
			case <-s.ctx.Done():
				return
			}
		}
	})
}

// passes waits while the stream is held, and reports whether it still lives.
func (p *Proxy) passes(s *stream) bool {
	var gate chan struct{}
	p.locked(func() {
		if !s.stranded {
			gate = p.thawed
		}
	})
	select {
	case <-gate:
		return true
	case <-s.ctx.Done():
		return false
	}
}

// sleepUntil leaves the last stretch to the kernel, as an idle Go program wakes only on whole
// milliseconds. It reports false if ctx ended first.
func sleepUntil(ctx context.Context, due time.Time) bool {
	if coarse := time.Until(due) - 1500*time.Microsecond; coarse > 0 {
		select {
		case <-time.After(coarse):
		case <-ctx.Done():
			return false
		}
	}
	for left := time.Until(due); left > 0; left = time.Until(due) {
		_, _ = unix.Select(0, nil, nil, nil, new(unix.NsecToTimeval(left.Nanoseconds()))) // A signal only ends it early.
	}
	return true
}
