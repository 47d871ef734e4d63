package shelflife

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/redis/go-redis/v9"

	"example.com/shelflife/internal/cache"
)

// Hub is one instance's connection to the caches that all instances share. A service needs one.
type Hub struct {
	client redis.UniversalClient
	prefix string
	log    *slog.Logger
	cache  *cache.Cache

	following atomic.Bool

	mu        sync.Mutex
	keyspaces map[string]Keyspace
	closers   []func()
}

// New returns a hub on the caller's client, which it does not change. It
// refuses a client that could serve stale data. Redis may be down.
func New(client redis.UniversalClient, opts Options) (*Hub, error) {
	if strings.ContainsAny(opts.Prefix, "{}") {
		return nil, errors.New("shelflife: Prefix must not contain braces, which would put every key in one Cluster slot")
	}
	h := &Hub{prefix: opts.Prefix, log: cmp.Or(opts.Logger, slog.Default()), keyspaces: map[string]Keyspace{}}
	settings := opts.forCache(h.log)
	var err error
	if h.client, err = vet(client, settings); err != nil {
		return nil, fmt.Errorf("shelflife: %w", err)
	}
	if h.cache, err = cache.New(h.client, nil, settings); err != nil { // Only its siblings read.
		return nil, fmt.Errorf("shelflife: %w", err)
	}
	return h, nil
}

// Close stops the relays, and makes a last try at deferred invalidations. Call it before closing the client.
func (h *Hub) Close() {
	h.mu.Lock()
	closers := h.closers
	h.closers = nil
	h.mu.Unlock()
	for _, closer := range slices.Backward(closers) {
		closer()
	}
	h.cache.Close()
}

func (h *Hub) onClose(closer func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.closers = append(h.closers, closer)
}

// Keyspace returns the cache or the tag of this name, or nil.
func (h *Hub) Keyspace(name string) Keyspace {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.keyspaces[name]
}

// Purge removes every value under the hub's prefix, from Redis and from the
// memory of each instance. It scans all of Redis, and is safe under traffic.
func (h *Hub) Purge(ctx context.Context) error {
	defer h.cache.OutwaitCopies(ctx)
	return h.cache.Purge(ctx)
}

var validName = regexp.MustCompile(`^[\w.-]*$`)

func (h *Hub) register(space Keyspace) {
	name := space.Name()
	h.mu.Lock()
	defer h.mu.Unlock()
	switch {
	case !validName.MatchString(name):
		refuse(name, errors.New("a name may hold only letters, digits, _, . and -"))
	case h.keyspaces[name] != nil:
		refuse(name, errors.New("the hub has a cache or a tag of that name already: define each once, at start"))
	case name == "" && space.Arity() != 1:
		refuse(name, errors.New("only a key of one part can go without a name"))
	}
	h.keyspaces[name] = space
}

// refuse stops a program whose definition cannot work, whatever the servers do.
func refuse(name string, cause error) {
	panic(fmt.Errorf("shelflife: define %q: %w", name, cause))
}
