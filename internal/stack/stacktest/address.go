package stacktest

import (
	"io"
	"net"
	"sync/atomic"
	"testing"
)

// An Address leads to a server as a DNS name or a balancer does: when it moves,
// the connections that are open stay where they are.
type Address struct {
	listener net.Listener
	target   atomic.Pointer[string]
}

// NewAddress returns one that leads to target until the test ends.
func NewAddress(t testing.TB, target string) *Address {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	OK(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	a := &Address{listener: listener}
	a.MoveTo(target)
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go join(client, *a.target.Load())
		}
	}()
	return a
}

// Addr returns its host and port.
func (a *Address) Addr() string { return a.listener.Addr().String() }

// MoveTo sends new connections to target.
func (a *Address) MoveTo(target string) { a.target.Store(&target) }

func join(client net.Conn, target string) {
	defer client.Close()
	server, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(server, client)
		_ = server.Close()
	}()
	_, _ = io.Copy(client, server)
}
