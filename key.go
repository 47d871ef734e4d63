package shelflife

import (
	"encoding/binary"
	"fmt"
	"hash/maphash"
	"reflect"
	"strings"

	"example.com/shelflife/changes"
	"example.com/shelflife/internal/keytext"
)

// Key names one value of a Cache, or one Tag, to a write. Keys are comparable.
type Key struct {
	hub  *Hub
	name string
	// dependencies are packed, to keep keys comparable.
	dependencies string
}

// Hub returns the hub whose cache or tag the key belongs to.
func (k Key) Hub() *Hub { return k.hub }

// Dependencies returns what the log must hold for a change to the key. It is for code that adds to the log in its own transaction.
func (k Key) Dependencies() []changes.Dependency {
	all := make([]changes.Dependency, len(k.dependencies)/8)
	for i := range all {
		all[i] = changes.Dependency(binary.BigEndian.Uint64([]byte(k.dependencies[8*i:][:8])))
	}
	return all
}

func dependenciesOf(keys []Key) (all []changes.Dependency) {
	for _, key := range keys {
		all = append(all, key.Dependencies()...)
	}
	return all
}

// String returns the key's one spelling, such as "profile:42".
func (k Key) String() string { return k.name }

func (k Key) keyspace() string {
	name, _, _ := strings.Cut(k.name, ":")
	return name
}

// Keyspace is a Cache or a Tag, whatever the type of its keys.
type Keyspace interface {
	Name() string
	// Arity is the number of parts in a key: one, or a struct's fields.
	Arity() int
	// ParseKey reads a key from its parts, as a database prints them.
	ParseKey(parts ...string) (Key, error)
}

// keyspace spells the keys of one Cache or Tag.
type keyspace[K comparable] struct {
	hub   *Hub
	name  string
	whole changes.Dependency
	parts keytext.Parts

	seed maphash.Seed
	// hasTime says that == may tell equal keys apart, as each time points to its own copy of a zone.
	hasTime bool
}

func newKeyspace[K comparable](hub *Hub, name string) keyspace[K] {
	parts, err := keytext.Of(reflect.TypeFor[K]())
	if err != nil {
		refuse(name, err)
	}
	return keyspace[K]{hub: hub, name: name, whole: changes.Keyspace(name), parts: parts, seed: maphash.MakeSeed(), hasTime: parts.HasTime()}
}

// Name returns the name that it was defined with.
func (s *keyspace[K]) Name() string { return s.name }

// Arity returns the number of parts in a key.
func (s *keyspace[K]) Arity() int { return len(s.parts) }

// Key returns what a write locks or touches for this key.
func (s *keyspace[K]) Key(key K) Key {
	var packed []byte
	for _, texts := range s.texts(key) {
		packed = binary.BigEndian.AppendUint64(packed, uint64(s.whole.Of(texts...)))
		if len(texts) > 1 { // Triggers go by the order of the parts, which another release may have changed.
			packed = binary.BigEndian.AppendUint64(packed, uint64(s.whole.Of(s.parts.Named(texts)...)))
		}
	}
	return Key{hub: s.hub, name: s.spell(key), dependencies: string(packed)}
}

// ParseKey reads a key from its parts, as a database prints them. "042" and "42" give the same integer.
func (s *keyspace[K]) ParseKey(parts ...string) (Key, error) {
	var key K
	if err := s.parts.Parse(reflect.ValueOf(&key).Elem(), parts); err != nil {
		return Key{}, fmt.Errorf("shelflife: a key of %q: %w", s.name, err)
	}
	return s.Key(key), nil
}

func (s *keyspace[K]) spell(key K) string {
	return s.name + ":" + s.parts.Spell(reflect.ValueOf(&key).Elem())
}

func (s *keyspace[K]) hash(key K) uint64 {
	if s.hasTime {
		return maphash.String(s.seed, s.spell(key))
	}
	return maphash.Comparable(s.seed, key)
}

func (s *keyspace[K]) same(a, b K) bool { return a == b || s.hasTime && s.spell(a) == s.spell(b) }

func (s *keyspace[K]) texts(key K) [][]string { return s.parts.Texts(reflect.ValueOf(&key).Elem()) }

// A Tag is a dependency that you declare: on all the books of an author, say. A pg.Trigger or a
// Touch reports a change to one of its keys, which outdates every value that has that key as a tag.
type Tag[K comparable] struct{ keyspace[K] }

// DefineTag adds a kind of tag to the hub. Spec says which values depend on
// which tags. Use struct{} as K for a single tag. It panics as Define does.
func DefineTag[K comparable](hub *Hub, name string) *Tag[K] {
	t := &Tag[K]{newKeyspace[K](hub, name)}
	hub.register(t)
	return t
}
