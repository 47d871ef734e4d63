package cache

import (
	"hash/maphash"

	"example.com/shelflife/internal/cache/journal"
)

// copyOverhead is what a copy takes beyond its key and data, in bytes.
const copyOverhead = 320

// A warrant says for which reads a copy of a hit may be served. The zero value says for none.
type warrant struct {
	// outwaited is one near TTL after the lookup was sent, and writers wait that
	// long. Counted from the reply, it could outlast a write that the reply was delayed across.
	outwaited journal.Instant
	// From then until it expires, the journal must vouch for the copy.
	expires journal.Instant
	stamp   journal.Stamp
	marks   []journal.Mark // of its key and its tags
}

// Memory is a near cache. It keeps hits in whatever form their reader wants them. A Cache
// has one for its rows; a typed cache keeps one for its decoded values.
type Memory[K comparable, V any] struct {
	core *core
	seed maphash.Seed
}

type nearCopy[K comparable, V any] struct {
	warrant
	key   K
	value V
	bytes uint32
}

func (c *nearCopy[K, V]) Bytes() uint32 { return c.bytes }

// NewMemory returns a near cache that shares the budget and the journal of c.
func NewMemory[K comparable, V any](c *Cache) Memory[K, V] {
	return Memory[K, V]{core: c.core, seed: maphash.MakeSeed()}
}

// Get returns a copy that no acknowledged write has outdated, or nil. Readers share it: do not modify it.
func (n Memory[K, V]) Get(key K) *V {
	found, _ := n.core.copies.GetIfPresent(maphash.Comparable(n.seed, key))
	c, ok := found.(*nearCopy[K, V])
	if !ok || c.key != key {
		return nil
	}
	began := journal.Now()
	if began < c.expires && (began < c.outwaited || n.core.journal.Vouches(began, c.stamp, c.marks)) {
		return &c.value
	}
	return nil
}

// Put keeps value, which was made from the answer, if that may be kept, and reports whether it did.
func (n Memory[K, V]) Put(key K, value V, from Answer) bool {
	if from.warrant.expires == 0 {
		return false
	}
	bytes := uint32(len(from.Key) + len(from.Data) + copyOverhead)
	n.core.copies.Set(maphash.Comparable(n.seed, key), &nearCopy[K, V]{from.warrant, key, value, bytes})
	return true
}

// beforeLookup starts the warrant of whatever the lookup will find.
func (c *core) beforeLookup() warrant {
	w := warrant{outwaited: journal.Now() + c.opts.NearTTL}
	if c.journal != nil {
		w.stamp = c.journal.Stamp()
	}
	return w
}

// complete returns the warrant of one hit.
func (c *Cache) complete(w warrant, hit entry) warrant {
	if c.opts.NearTTL == 0 {
		return warrant{}
	}
	w.expires = w.outwaited - c.opts.NearTTL + c.untilNextLook(hit)
	if c.journal == nil || c.opts.Upgrading() {
		w.expires = min(w.expires, w.outwaited)
		return w
	}
	c.journal.Anchor()
	w.marks = []journal.Mark{journal.MarkOf(hit.Key)}
	for _, t := range hit.tokens {
		w.marks = append(w.marks, journal.MarkOf(t.tag))
	}
	return w
}
