package cache

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/time/rate"

	"example.com/shelflife/internal/cache/flight"
	"example.com/shelflife/internal/cache/journal"
	"example.com/shelflife/internal/cache/link"
	"example.com/shelflife/internal/cache/store"
	"example.com/shelflife/internal/lock"
)

// ErrOverloaded reports a read that was shed: Options.MaxMisses others were
// waiting for the database, or this process cannot keep up with its lookups.
var ErrOverloaded = errors.New("too many reads are waiting for the database")

// Cache is one instance's view of a cache that all instances share.
type Cache struct {
	*core
	kind   Kind
	near   Memory[string, Row]
	absent *rate.Limiter // nil unless Kind.AbsentPerSecond is set
}

// core is what the kinds of row under one prefix share.
type core struct {
	opts Options

	client  redis.UniversalClient
	link    *link.Link
	mutex   *lock.Mutex
	rwMutex *lock.RWMutex

	copies  store.Store
	journal *journal.Reader // nil unless it is trusted
	backlog backlog

	flights      flight.Group[[]Result]
	missPlaces   chan struct{}
	flightPlaces chan struct{}
	refresher    refresher

	life    context.Context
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
	to := link.New(client, opts.RedisTimeout)
	locks := lock.Options{Lease: opts.LockLease, Timeout: opts.RedisTimeout}
	c := &core{
		opts:         opts,
		client:       client,
		link:         to,
		mutex:        lock.NewMutex(to.ForLocks(), locks),
		rwMutex:      lock.NewRWMutex(to.ForLocks(), locks),
		copies:       store.New(opts.NearBytes),
		missPlaces:   make(chan struct{}, opts.MaxMisses),
		flightPlaces: make(chan struct{}, opts.MaxMisses),
	}
	if opts.TrustJournal && opts.NearTTL > 0 {
		c.journal = journal.NewReader(to, journal.Options{
			Name: journal.Name(opts.Prefix), Lease: opts.NearTTL, Patience: min(opts.RedisTimeout/8, 5*time.Second),
			Complete:  func() bool { return !opts.Upgrading() },
			OnFailure: func(err error) { c.reportErr(StepPoll, err) },
		})
	}
	c.life, c.stop = context.WithCancel(context.Background())
	c.retrier.Go(func() { c.retryUntil(c.life) })
	return c.view(Kind{Load: loader.untagged, Format: opts.Format}), nil
}

// Close makes a last try at deferred invalidations, and stops the background work.
func (c *Cache) Close() {
	c.stop()
	c.retrier.Wait()
	c.refresher.close()
}
