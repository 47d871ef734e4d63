package shelflife

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"sync/atomic"
	"time"

	"example.com/shelflife/internal/cache"
	"example.com/shelflife/internal/shape"
)

// absentPerSecond is how fast one cache of one instance stores "not found".
// With the default ShortTTL, made-up keys take about 10,000 small entries.
const absentPerSecond = 1000

// A Loader reads the values of these keys from the database, and no others. A
// key that it leaves out is "not found". It must see every commit that finished
// before the call: read the primary, or a replica that is known to have caught up.
type Loader[K comparable, V any] = func(ctx context.Context, keys []K) (map[K]V, error)

// Spec holds the choices for one cache. The zero value is JSON, with no versions and no tags.
type Spec[K comparable, V any] struct {
	// Codec turns values into bytes for Redis. Default JSON.
	Codec Codec[V]
	// Format names the encoding. An entry in another format is a miss, while
	// writers of both still invalidate it, so a rolling deploy is safe. The
	// default changes with the codec and the fields of V; set one if their meaning changes.
	Format string
	// TTL defaults to the hub's.
	TTL time.Duration

	// Version, if set, gives a number that rises with each change of a value.
	// Read-after-write does not need it. It also keeps reads from going back
	// while a write is in flight.
	Version func(V) int64

	// KeyTags gives the tags of a value from its key, and ValueTags from what
	// was loaded. Prefer KeyTags: a first load that reveals a tag is made twice.
	// With ValueTags alone, "not found" is not cached.
	KeyTags   func(K) []Key
	ValueTags func(V) []Key
}

// Define adds a cache to the hub. A key is an integer, a string, a bool, a UUID,
// a time, a type with MarshalText, or a struct of those. It takes at most one Spec.
//
// It panics, with the cause and the cure, if the definition cannot work: call it at start.
func Define[K comparable, V any](hub *Hub, name string, load Loader[K, V], spec ...Spec[K, V]) *Cache[K, V] {
	c := &Cache[K, V]{keyspace: newKeyspace[K](hub, name), loader: load}
	if len(spec) > 0 {
		c.spec = spec[0]
	}
	valueType := reflect.TypeFor[V]()
	switch lost := shape.LostInJSON(valueType); {
	case load == nil:
		refuse(name, errors.New("the loader is nil"))
	case len(spec) > 1:
		refuse(name, errors.New("give one Spec at most"))
	case c.spec.TTL != 0 && c.spec.TTL < time.Millisecond:
		refuse(name, errors.New("TTL must be 1ms or more"))
	case c.spec.Codec == nil && lost != "":
		refuse(name, fmt.Errorf("JSON would lose %s: export it, or set Spec.Codec, to shelflife.JSON if the loss is intended", lost))
	case c.spec.Codec == nil:
		c.spec.Codec = JSON[V]{}
	}
	c.versioned = c.spec.Version != nil
	c.detach, c.copyable = shape.Copier(valueType)

	kind := cache.Kind{
		Load:            c.load,
		Format:          cmp.Or(c.spec.Format, shape.Fingerprint(reflect.TypeOf(c.spec.Codec), valueType)),
		TTL:             c.spec.TTL,
		Unversioned:     !c.versioned,
		LoadsTags:       c.spec.ValueTags != nil,
		AbsentPerSecond: absentPerSecond,
	}
	if c.spec.KeyTags != nil {
		kind.KeyTags = func(spelling string) []string {
			key, _ := c.unspell(spelling)
			return names(c.spec.KeyTags(key))
		}
	}
	c.rows = hub.cache.Sibling(kind)
	c.near = cache.NewMemory[K, nearValue[V]](c.rows)
	hub.register(c)
	return c
}

func (c *Cache[K, V]) load(ctx context.Context, spellings []string) ([]cache.Tagged, error) {
	keys, missing := make([]K, 0, len(spellings)), make(map[string]bool, len(spellings))
	for _, spelling := range spellings {
		key, ok := c.unspell(spelling)
		if !ok {
			return nil, fmt.Errorf("shelflife: the key %q does not read back from its text", spelling)
		}
		if c.spec.KeyTags != nil {
			if err := onlyTags(c.spec.KeyTags(key)); err != nil {
				return nil, err
			}
		}
		if !missing[spelling] {
			keys, missing[spelling] = append(keys, key), true
		}
	}
	var source atomic.Value
	values, err := c.loader(context.WithValue(ctx, sourceKey{}, &source), keys)
	if err != nil {
		return nil, err
	}

	noted, _ := source.Load().(string)
	rows, stray := make([]cache.Tagged, 0, len(keys)), ""
	for key, value := range values {
		spelling := c.spell(key)
		if !missing[spelling] {
			stray = spelling
			continue
		}
		delete(missing, spelling)
		row, err := c.encode(spelling, value)
		if err != nil {
			return nil, err
		}
		row.Source = noted
		rows = append(rows, row)
	}
	for spelling := range missing {
		if stray != "" { // As when the database takes "042" for 42, or "Lan" for "lan".
			return nil, fmt.Errorf("shelflife: asked for %q, the loader gave %q: a key must have one spelling, so give it the column's type, or normalise it first", spelling, stray)
		}
		rows = append(rows, cache.Tagged{Row: cache.Row{Key: spelling, Version: cache.Absent, Source: noted}})
	}
	return rows, nil
}

func (c *Cache[K, V]) encode(spelling string, value V) (row cache.Tagged, err error) {
	row.Key, row.Version = spelling, 1
	if row.Data, err = c.spec.Codec.Encode(value); err != nil {
		return row, fmt.Errorf("shelflife: encode %q: %w", spelling, err)
	}
	if c.versioned {
		row.Version = storedVersion(c.spec.Version(value))
	}
	if c.spec.ValueTags != nil {
		tags := c.spec.ValueTags(value)
		row.Tags, err = names(tags), onlyTags(tags)
	}
	return row, err
}

// onlyTags refuses a cache's key, whose entry in Redis is no tag's token.
func onlyTags(keys []Key) error {
	for _, key := range keys {
		if !key.tag {
			return fmt.Errorf("shelflife: %q is given as a tag, but is the key of a cache: use DefineTag, and touch both", key)
		}
	}
	return nil
}

func names(keys []Key) []string {
	all := make([]string, len(keys))
	for i, key := range keys {
		all[i] = key.name
	}
	return all
}

type sourceKey struct{}

// NoteSource lets a Loader say which server answered, for Item.Source. Outside a load it does nothing.
func NoteSource(ctx context.Context, source string) {
	if note, ok := ctx.Value(sourceKey{}).(*atomic.Value); ok {
		note.Store(source)
	}
}
