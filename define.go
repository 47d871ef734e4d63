package shelflife

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"example.com/shelflife/internal/cache"
	"example.com/shelflife/internal/cache/flight"
	"example.com/shelflife/internal/shape"
)

// absentPerSecond is how fast one cache of one instance stores "not found" in Redis.
// With the default ShortTTL, made-up keys take about 10,000 small entries.
const absentPerSecond = 1000

// A Loader reads the values of these keys from the database. A key that it leaves out is "not found".
// pg.One and pg.Loader make one that finds its own dependencies.
//
// Any other loader must read the primary, outside an older transaction, and its values depend
// only on their keys and their tags. Its context holds none of a caller's values, since one
// load serves many callers: whatever the value depends on belongs in the key.
type Loader[K comparable, V any] = func(ctx context.Context, keys []K) (map[K]V, error)

// Spec holds the choices for one cache. The zero value suits most.
type Spec[K comparable, V any] struct {
	// TTL defaults to the hub's.
	TTL time.Duration
	// Format names the loader's version, and instances share entries only if it and the fields of K and V are the same.
	// By default each build of a program is a version of its own. Set Format to keep Redis warm through
	// deploys, or to share it between programs, and change it whenever the loader gives other values.
	Format string
	// Codec turns values into bytes for Redis. The default carries every field exactly. A value
	// that the codec would change is cached in memory only, and an error is logged.
	Codec Codec[V]

	// KeyColumn, such as "books.id", says that each value of a batch rests only on the rows of that table
	// which have its key in that column. Without it, each value depends on all that its batch read.
	KeyColumn string
	// AcceptVolatile caches the results of statements that can change without a commit, as
	// with now() or a function that is not immutable. They may then be stale for the TTL.
	AcceptVolatile bool

	// KeyTags gives the tags of a value from its key, and ValueTags from what was loaded. A tag that a
	// pg.Trigger feeds takes the place of all that the loader read of that trigger's table.
	KeyTags   func(K) []Key
	ValueTags func(V) []Key
}

// Cache holds one kind of value. Each read gives the caller a value of its own, at least
// as new as any write whose Sync returned before the read began.
type Cache[K comparable, V any] struct {
	keyspace[K]
	loader Loader[K, V]
	spec   Spec[K, V]
	shape  *shape.Shape[V]
	format string

	flights flight.Group[[]answer[K, V]]
	absent  *rate.Limiter
	// The last load's value was not cached, or not in Redis. The next probably will not
	// be either, so it goes straight to the primary, or waits for no other instance.
	uncached, unshared atomic.Bool

	ledger ledger
}

// Define adds a cache to the hub. A key is an integer, a string, a bool, a UUID,
// a time, a type with MarshalText, or a struct of those. It takes at most one Spec.
//
// It panics, with the cause and the cure, if the definition cannot work: call it at start.
func Define[K comparable, V any](hub *Hub, name string, load Loader[K, V], spec ...Spec[K, V]) *Cache[K, V] {
	c := &Cache[K, V]{
		keyspace: newKeyspace[K](hub, name), loader: load, shape: shape.Of[V](),
		absent: rate.NewLimiter(absentPerSecond, absentPerSecond), ledger: newLedger(),
	}
	if len(spec) > 0 {
		c.spec = spec[0]
	}
	c.spec.TTL = cmp.Or(c.spec.TTL, hub.opts.TTL)
	switch {
	case load == nil:
		refuse(name, errors.New("the loader is nil"))
	case len(spec) > 1:
		refuse(name, errors.New("give one Spec at most"))
	case c.spec.TTL < time.Millisecond:
		refuse(name, errors.New("TTL must be 1ms or more"))
	case c.spec.KeyColumn != "" && (c.Arity() != 1 || !strings.Contains(c.spec.KeyColumn, ".")):
		refuse(name, errors.New(`KeyColumn is written "table.column", and needs a key of one part`))
	}

	if c.spec.Format == "" {
		c.spec.Format = build()
	}
	codec, _, _ := strings.Cut(fmt.Sprintf("%T", c.spec.Codec), "[")
	sum := sha256.Sum256(fmt.Appendln(nil, cache.Format, c.parts.Fingerprint(), c.shape.Fingerprint(), codec, c.spec.Format))
	c.format = fmt.Sprintf("%x", sum[:6])
	hub.register(c)
	return c
}

// build names the running program by its bytes, which any edit of a loader changes.
var build = sync.OnceValue(func() string {
	sum := sha256.New()
	path, _ := os.Executable() // Without a path, Open fails.
	program, err := os.Open(path)
	if err == nil {
		defer program.Close()
		_, err = io.Copy(sum, program)
	}
	if err != nil {
		return rand.Text() // To share with nobody is safe.
	}
	return string(sum.Sum(nil))
})

// NoteSource lets a Loader say which server answered, for Item.Source. Outside a load it does nothing.
func NoteSource(ctx context.Context, source string) {
	if scope, ok := cache.ScopeOf(ctx); ok {
		scope.Answered(source, 0)
	}
}
