package cache

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/redis/go-redis/v9"
	"github.com/sony/gobreaker/v2"

	"example.com/shelflife/internal/cache/flight"
	"example.com/shelflife/internal/lock"
)

// ErrOverloaded reports a miss that was shed because Options.MaxMisses others were waiting.
var ErrOverloaded = errors.New("too many reads are waiting for the database")

// Cache is one instance's view of a cache that all instances share.
type Cache struct {
	opts   Options
	loader Loader

	client    redis.UniversalClient
	pipeliner *redis.AutoPipeliner
	breaker   *gobreaker.CircuitBreaker[[]Result]
	mutex     *lock.Mutex
	rwMutex   *lock.RWMutex

	near    *nearCache
	flights flight.Group[[]Result]
	waiting chan struct{} // a place for each miss
	flying  chan struct{} // and for each flight
	backlog backlog

	stop    context.CancelFunc
	retrier sync.WaitGroup
}

// New returns a cache of the rows that loader reads. It does not contact
// Redis, which may be down. Close the cache before the client.
func New(client redis.UniversalClient, loader Loader, opts Options) (*Cache, error) {
	opts = opts.WithDefaults()
	if err := opts.check(); err != nil {
		return nil, err
	}
	// Small batches leave sooner: near hits keep the pipeliner from ever seeing a full wave of callers.
	pipeliner, err := client.AsyncAutoPipelineWithOptions(&redis.AutoPipelineOptions{MaxBatchSize: 24})
	if err != nil {
		return nil, fmt.Errorf("cache: %w", err)
	}
	locks := lock.Options{Lease: opts.LockLease, Timeout: opts.RedisTimeout}
	ctx, stop := context.WithCancel(context.Background())
	c := &Cache{
		opts:      opts,
		loader:    loader,
		client:    client,
		pipeliner: pipeliner,
		breaker:   newBreaker(),
		mutex:     lock.NewMutex(client, locks),
		rwMutex:   lock.NewRWMutex(client, locks),
		near:      newNearCache(opts.NearTTL),
		waiting:   make(chan struct{}, opts.MaxMisses),
		flying:    make(chan struct{}, opts.MaxMisses),
		stop:      stop,
	}
	c.retrier.Go(func() { c.retryUntil(ctx) })
	return c, nil
}

// Close makes a last try at deferred invalidations, and stops the background work.
func (c *Cache) Close() {
	c.stop()
	c.retrier.Wait()
}
