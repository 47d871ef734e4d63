package stack

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"

	"github.com/gofrs/flock"
)

const (
	loopback = "127.0.0.1"
	// Ports from 32768 up are handed to outgoing connections, which could take that of a stopped server.
	firstPort, lastPort = 20000, 32767
)

// A workspace is a stack's folder, and everything that has to be given back when the stack closes.
type workspace struct {
	dir string

	mu       sync.Mutex
	cleanups []func() error
}

// openWorkspace locks dir, or makes a temporary folder if dir is empty.
func openWorkspace(dir string) (w *workspace, err error) {
	w = &workspace{}
	if dir == "" {
		w.dir, err = w.scratchDir("shelflife-")
		return w, err
	}
	if w.dir, err = filepath.Abs(dir); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(w.dir, 0o700); err != nil {
		return nil, fmt.Errorf("create the data folder: %w", err)
	}
	lock := flock.New(w.path("stack.lock"))
	switch locked, err := lock.TryLock(); {
	case err != nil:
		return nil, fmt.Errorf("lock the data folder: %w", err)
	case !locked:
		return nil, fmt.Errorf("another run is using %s: stop it, or choose another data folder", w.dir)
	}
	w.onClose(lock.Unlock)
	return w, nil
}

// scratchDir makes a folder that lasts until the workspace closes or this process dies.
func (w *workspace) scratchDir(prefix string) (string, error) {
	dir, err := os.MkdirTemp(w.dir, prefix)
	if err != nil {
		return "", err
	}
	// The pause lets the servers finish writing.
	revoke, err := leaveWill(`sleep 2; rm -rf "$1"`, dir)
	if err != nil {
		return "", errors.Join(err, os.Remove(dir))
	}
	w.onClose(func() error {
		defer revoke()
		return os.RemoveAll(dir)
	})
	return dir, nil
}

func (w *workspace) path(name string) string { return filepath.Join(w.dir, name) }

func (w *workspace) onClose(cleanup func() error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.cleanups = append(w.cleanups, cleanup)
}

// close runs the cleanups, latest first.
func (w *workspace) close() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	var errs []error
	for _, cleanup := range slices.Backward(w.cleanups) {
		errs = append(errs, cleanup())
	}
	w.cleanups = nil
	return errors.Join(errs...)
}

// reservePort picks a free TCP port. It holds the UDP port of the same number until the workspace
// closes, which keeps every other stack away, also while the port's server is down.
func (w *workspace) reservePort() (int, error) {
	var err error
	for range 100 {
		port := firstPort + rand.IntN(lastPort-firstPort+1)
		ip := net.ParseIP(loopback)
		var claim *net.UDPConn
		if claim, err = net.ListenUDP("udp", &net.UDPAddr{IP: ip, Port: port}); err != nil {
			continue
		}
		w.onClose(claim.Close)
		var probe *net.TCPListener
		if probe, err = net.ListenTCP("tcp", &net.TCPAddr{IP: ip, Port: port}); err == nil {
			return port, probe.Close()
		}
	}
	return 0, fmt.Errorf("find a free port: %w", err)
}

func loopbackAddr(port int) string { return net.JoinHostPort(loopback, strconv.Itoa(port)) }
