package cache

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"
)

// Options configures a Cache. Only Prefix is required; a zero field takes its default.
type Options struct {
	// Prefix starts every Redis key. Give each kind of row its own.
	Prefix string

	// Format names the encoding of Row.Data. An entry in another format is a
	// miss. It is kept out of the key so that, during a deploy, old and new
	// instances still invalidate each other's entries.
	Format string

	// TTL is the longest life of an entry, and so the bound on staleness when
	// an invalidation is lost. Jitter takes off up to a tenth. Default 10 min.
	TTL time.Duration

	// ShortTTL is the longest life of tickets, tombstones and "not found". A
	// load times out after half of it. Default 10 s.
	ShortTTL time.Duration

	// NearTTL is how long a Redis hit may be served again from memory. Each
	// write waits that long before it returns, so the promise rests on the
	// instances' monotonic clocks running at the same rate. Default 0: off.
	NearTTL time.Duration

	// TrustJournal keeps near copies until their key changes, and makes NearTTL
	// the lease on knowing that it has not. Set it only once every writer runs
	// a release that has this option, as older ones do not append to the journal.
	TrustJournal bool

	// Upgrading, if set, reports whether such older instances may be running
	// now. While it does, the journal is not trusted, rows with tags are loaded
	// each time, and writes wait at least the 10 ms for which the catalog's
	// first release kept copies. It must be quick. Purge before it turns false.
	Upgrading func() bool

	// NearBytes is the budget of the near cache. Default 32 MiB.
	NearBytes int64

	// RefreshAhead reloads an entry in the background when it is read in the
	// last tenth of its TTL, so that no reader of a busy key waits for a load.
	RefreshAhead bool

	// WriteWait lengthens the writer's wait. It must cover the longest NearTTL of any
	// instance, so set it while instances differ. Default NearTTL.
	WriteWait time.Duration

	// RebuildWait is how long a miss waits for another instance's rebuild
	// before it loads the row itself. Default 3 s.
	RebuildWait time.Duration

	// LockWait is the same bound for the read/write lock. Default 250 ms.
	LockWait time.Duration

	// LockLease is how long a dead instance keeps its locks. Default four times RedisTimeout.
	LockLease time.Duration

	// RedisTimeout bounds each round trip to Redis, from when it is sent. Default 200 ms.
	RedisTimeout time.Duration

	// MaxMisses caps the reads that wait for the database at one time. Further
	// ones fail with ErrOverloaded. Default 2048.
	MaxMisses int

	// Observe, if set, receives each Event. It must be quick and safe for concurrent use.
	Observe func(Event)

	// Trace, if set, is called as each step begins, and what it returns as the step ends.
	Trace func(context.Context, Step) (_ context.Context, end func())
}

// WithDefaults returns o with each zero field at its default.
func (o Options) WithDefaults() Options {
	o.TTL = cmp.Or(o.TTL, 10*time.Minute)
	o.ShortTTL = cmp.Or(o.ShortTTL, 10*time.Second)
	o.WriteWait = cmp.Or(o.WriteWait, o.NearTTL)
	o.RebuildWait = cmp.Or(o.RebuildWait, 3*time.Second)
	o.LockWait = cmp.Or(o.LockWait, 250*time.Millisecond)
	o.RedisTimeout = cmp.Or(o.RedisTimeout, 200*time.Millisecond)
	o.MaxMisses = cmp.Or(o.MaxMisses, 2048)
	o.NearBytes = cmp.Or(o.NearBytes, 32<<20)
	if o.Upgrading == nil {
		o.Upgrading = func() bool { return false }
	}
	if o.Trace == nil {
		o.Trace = func(ctx context.Context, _ Step) (context.Context, func()) { return ctx, func() {} }
	}
	if o.Observe == nil {
		o.Observe = func(Event) {}
	}
	return o
}

func (o Options) check() error {
	switch {
	case o.Prefix == "":
		return errors.New("cache: Prefix is required")
	case min(o.TTL, o.ShortTTL) < time.Millisecond:
		return errors.New("cache: TTL and ShortTTL must be 1ms or more")
	case min(o.NearTTL, o.RebuildWait, o.LockWait, o.LockLease, o.RedisTimeout) < 0 || o.MaxMisses < 0 || o.NearBytes < 0:
		return errors.New("cache: no option may be negative")
	case o.WriteWait < o.NearTTL:
		return fmt.Errorf("cache: WriteWait %v is shorter than NearTTL %v, which allows stale reads", o.WriteWait, o.NearTTL)
	}
	return nil
}
