package shelflife

import (
	"context"
	"fmt"
	"reflect"
	"time"

	"github.com/redis/go-redis/v9"

	"example.com/shelflife/internal/cache"
	"example.com/shelflife/internal/cache/link"
	"example.com/shelflife/internal/lock"
)

// redisParts is all that a hub keeps in Redis: entries, locks and messages. No promise depends on any of it.
type redisParts struct {
	client  redis.UniversalClient
	store   cache.Store
	channel cache.Channel
	mutex   *lock.Mutex
	rwMutex *lock.RWMutex
}

func newRedisParts(client redis.UniversalClient, timeout time.Duration) *redisParts {
	if value := reflect.ValueOf(client); client == nil || value.Kind() == reflect.Pointer && value.IsNil() {
		return nil
	}
	bounded := client
	if c, ok := client.(*redis.Client); ok && !c.Options().ContextTimeoutEnabled {
		bounded = c.WithTimeout(timeout) // A view of the same connections: the caller's keeps its timeouts.
	}
	l, locks := link.New(bounded, timeout), lock.Options{Timeout: timeout}
	return &redisParts{
		client:  client,
		store:   cache.Store{Link: l},
		channel: cache.Channel{Client: client, Link: l},
		mutex:   lock.NewMutex(l.ForLocks(), locks),
		rwMutex: lock.NewRWMutex(l.ForLocks(), locks),
	}
}

// Every Redis key of a value starts alike. The braces keep them in one Cluster slot.
func (h *Hub) redisKey(key, part string) string { return h.prefix + ":{" + key + "}:" + part }

// CheckRedis stores an entry, takes a lock and publishes a message, and returns why one of those
// failed. Reads stay right meanwhile, but more of them go to the database, and writes take longer.
func (h *Hub) CheckRedis(ctx context.Context) error {
	if h.redis == nil {
		return nil
	}
	probe := cache.Record{Expires: time.Now().Add(time.Second).UnixNano()}
	if _, err := h.redis.store.Put(ctx, map[string]cache.Record{h.redisKey(h.name, "probe"): probe}); err != nil {
		return fmt.Errorf("store an entry: %w", err)
	}
	unlock, err := h.redis.rwMutex.RLock(ctx, h.redisKey(h.name, "rw"))
	if err != nil {
		return fmt.Errorf("take a lock: %w", err)
	}
	unlock()
	if err := h.redis.channel.Send(ctx, h.name, cache.Message{From: h.name}); err != nil {
		return fmt.Errorf("publish a message: %w", err)
	}
	return nil
}
