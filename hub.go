package shelflife

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/time/rate"

	"example.com/shelflife/internal/cache"
	"example.com/shelflife/internal/cache/flight"
)

// Hub is one instance's part in the caches that all instances share. A service needs one.
type Hub struct {
	opts   Options
	prefix string
	log    *slog.Logger
	name   string // as a member

	judge  cache.Judge
	memory *cache.Memory
	redis  *redisParts // nil without a client

	lease   atomic.Pointer[lease]
	polls   flight.Group[*polled]
	contact contact
	members members
	rounds  sync.Map // of the Syncs that wait for answers: *round, by its number

	// Misses take a place while they wait. So do shared loads, which outlive a caller who hangs up.
	waiting, loading chan struct{}
	warnings         rate.Sometimes
	following        atomic.Bool

	life    context.Context
	end     context.CancelFunc
	running sync.WaitGroup

	mu        sync.Mutex
	keyspaces map[string]Keyspace
	closers   []func()
}

// New returns a hub on the caller's client, which it does not change. Redis may be down. With a nil
// client, each instance caches in its own memory, and a Sync waits for the other instances' leases to end.
//
// It asks the log what has changed, and fails if the primary is down or has no log.
func New(client redis.UniversalClient, opts Options) (*Hub, error) {
	opts = opts.withDefaults()
	if err := opts.check(); err != nil {
		return nil, fmt.Errorf("shelflife: %w", err)
	}
	h := &Hub{
		opts: opts, prefix: opts.Prefix, log: opts.Logger, name: rand.Text(),
		memory:    cache.NewMemory(opts.NearBytes),
		redis:     newRedisParts(client, opts.RedisTimeout),
		waiting:   make(chan struct{}, opts.MaxMisses),
		loading:   make(chan struct{}, opts.MaxMisses),
		warnings:  rate.Sometimes{Interval: 10 * time.Second},
		keyspaces: map[string]Keyspace{},
	}
	h.life, h.end = context.WithCancel(context.Background())
	h.lease.Store(&lease{})
	if err := h.start(); err != nil {
		h.Close()
		return nil, fmt.Errorf("shelflife: %w", err)
	}
	return h, nil
}

// start polls before it joins, since a poll names the channel, and a member that cannot hear slows every write.
func (h *Hub) start() error {
	if _, err := h.poll(h.life); err != nil {
		return err
	}
	if h.opts.NearTTL > 0 {
		if err := h.join(); err != nil {
			return err
		}
		if _, err := h.poll(h.life); err != nil {
			return err
		}
	}
	h.members.started.Store(true)
	h.spawn(h.keepLease)
	h.spawn(h.sweep)
	return nil
}

// Close ends the loads and the relay that the hub has started, and gives up its lease, so
// that no Sync waits for it. Call it before closing the client and the log.
func (h *Hub) Close() {
	h.mu.Lock()
	closers := h.closers
	h.closers = nil
	h.mu.Unlock()
	for _, closer := range slices.Backward(closers) {
		closer()
	}

	h.mu.Lock()
	closed := h.life.Err() != nil
	h.end()
	h.mu.Unlock()
	h.running.Wait()
	if !closed {
		h.leave()
	}
}

func (h *Hub) onClose(closer func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.closers = append(h.closers, closer)
}

// enter counts work that Close must wait for. Unless it fails, call h.running.Done afterwards.
func (h *Hub) enter() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.life.Err() != nil {
		return ErrClosed
	}
	h.running.Add(1)
	return nil
}

// spawn runs work in the background, or at once if the hub is closed: it may have a lock to release.
func (h *Hub) spawn(work func()) {
	if h.enter() != nil {
		work()
		return
	}
	go func() {
		defer h.running.Done()
		work()
	}()
}

// Keyspace returns the cache or the tag of this name, or nil.
func (h *Hub) Keyspace(name string) Keyspace {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.keyspaces[name]
}

var validName = regexp.MustCompile(`^[\w.-]+$`)

func (h *Hub) register(space Keyspace) {
	name := space.Name()
	h.mu.Lock()
	defer h.mu.Unlock()
	switch {
	case !validName.MatchString(name):
		refuse(name, errors.New("a name is made of letters, digits, _, . and -"))
	case h.keyspaces[name] != nil:
		refuse(name, errors.New("the hub has a cache or a tag of that name already: define each once, at start"))
	}
	h.keyspaces[name] = space
}

// refuse stops a program whose definition cannot work, whatever the servers do.
func refuse(name string, cause error) {
	panic(fmt.Errorf("shelflife: define %q: %w", name, cause))
}
