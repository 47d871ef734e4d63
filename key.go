package shelflife

import (
	"fmt"
	"net/url"
	"reflect"
	"strings"

	"example.com/shelflife/internal/cache"
	"example.com/shelflife/internal/keytext"
)

// Key names one value of a Cache, or one Tag, to a write. Keys are comparable.
type Key struct {
	name      string
	version   int64
	versioned bool
	unchanged bool
	tag       bool
}

// String returns the key's one spelling, such as "profile:42".
func (k Key) String() string { return k.name }

// At adds the version that the write leaves, so that no older one is stored
// meanwhile. Like Deleted and Unchanged, it matters only to a cache with Spec.Version.
func (k Key) At(version int64) Key {
	if k.versioned {
		k.version = storedVersion(version)
	}
	return k
}

// Deleted says that the write deletes the value, which outranks every version.
// If the key is used again, its value goes uncached for up to Options.ShortTTL.
func (k Key) Deleted() Key {
	if k.versioned {
		k.version = cache.Absent
	}
	return k
}

// Unchanged says that the write found the value at this version, and left it.
// Its entry stays if it holds that version; if not, an earlier writer died before it invalidated.
func (k Key) Unchanged(version int64) Key {
	k.unchanged = k.versioned
	return k.At(version)
}

func (k Key) row() cache.Row {
	if k.unchanged {
		return cache.Unchanged(k.name, k.version)
	}
	return cache.Row{Key: k.name, Version: k.version}
}

// storedVersion fits any version into what Lua holds exactly. Versions that it
// makes equal, such as two UnixNano within 2 µs, are still told apart by tickets.
func storedVersion(version int64) int64 {
	if version >= cache.Absent {
		return version >> 11
	}
	return max(version, 1)
}

// Keyspace is a Cache or a Tag, whatever the type of its keys.
type Keyspace interface {
	Name() string
	// Arity is the number of parts in a key: one, or a struct's fields.
	Arity() int
	// ParseKey reads a key from its parts, as a database prints them.
	ParseKey(parts ...string) (Key, error)
}

// keyspace spells the keys of one Cache or Tag: its name, and each part after a colon.
type keyspace[K comparable] struct {
	hub       *Hub
	name      string
	versioned bool
	tag       bool
	parts     keytext.Parts
}

func newKeyspace[K comparable](hub *Hub, name string) keyspace[K] {
	parts, err := keytext.Of(reflect.TypeFor[K]())
	if err != nil {
		refuse(name, err)
	}
	return keyspace[K]{hub: hub, name: name, parts: parts}
}

// Name returns the name that it was defined with.
func (s *keyspace[K]) Name() string { return s.name }

// Arity returns the number of parts in a key.
func (s *keyspace[K]) Arity() int { return len(s.parts) }

// Key returns what a write touches for this key.
func (s *keyspace[K]) Key(key K) Key {
	return Key{name: s.spell(key), versioned: s.versioned, tag: s.tag}
}

// ParseKey reads a key from its parts, as a database prints them. "042" and "42" give the same integer.
func (s *keyspace[K]) ParseKey(parts ...string) (Key, error) {
	key, err := s.parse(parts)
	return s.Key(key), err
}

func (s *keyspace[K]) parse(parts []string) (key K, err error) {
	if err := s.parts.Parse(reflect.ValueOf(&key).Elem(), parts); err != nil {
		return key, fmt.Errorf("shelflife: a key of %q: %w", s.name, err)
	}
	return key, nil
}

func (s *keyspace[K]) spell(key K) string {
	parts := s.parts.Format(reflect.ValueOf(&key).Elem())
	for i, part := range parts {
		parts[i] = url.QueryEscape(part)
	}
	if s.name == "" {
		return parts[0]
	}
	return s.name + ":" + strings.Join(parts, ":")
}

// unspell reports false for what spell did not give.
func (s *keyspace[K]) unspell(spelling string) (key K, ok bool) {
	parts := strings.Split(spelling, ":")
	if s.name != "" {
		parts = parts[1:]
	}
	parts = parts[:min(len(parts), len(s.parts))]
	for i, part := range parts {
		parts[i], _ = url.QueryUnescape(part)
	}
	key, err := s.parse(parts)
	return key, err == nil && s.spell(key) == spelling
}

// Tag stands for rows that a value's key cannot name: all of a category, say.
// Touching one of its keys ends every value that depends on it, at the cost of one invalidation.
type Tag[K comparable] struct{ keyspace[K] }

// DefineTag adds a kind of tag to the hub. Spec says which values depend on
// which tags. Use struct{} as K for a single tag. It panics as Define does.
func DefineTag[K comparable](hub *Hub, name string) *Tag[K] {
	t := &Tag[K]{newKeyspace[K](hub, name)}
	t.tag = true
	hub.register(t)
	return t
}
