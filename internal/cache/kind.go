package cache

import (
	"cmp"
	"context"
	"math/rand/v2"
	"time"

	"golang.org/x/time/rate"
)

// absentKeyBytes is about what Redis spends on an entry apart from its key.
const absentKeyBytes = 128

// Kind describes one more kind of row under a cache's prefix. Only Load is required.
type Kind struct {
	// Load is a Loader that also gives each row's tags.
	Load func(ctx context.Context, keys []string) ([]Tagged, error)
	// Format and TTL are those of Options. The TTL defaults to the cache's.
	Format string
	TTL    time.Duration

	// Unversioned is for rows that have no version. Load gives them 1, and
	// writers 0. They have no floor, so only tickets guard them.
	Unversioned bool

	// KeyTags gives the tags that are known before the load. LoadsTags says that Load may name more.
	KeyTags   func(key string) []string
	LoadsTags bool

	// AbsentPerSecond bounds how fast "not found" is stored, for keys that
	// strangers choose. Default 0: no bound.
	AbsentPerSecond int
}

// Tagged is a row, and the keys of the tags whose invalidation ends it too.
type Tagged struct {
	Row
	Tags []string
}

// Sibling returns a cache for another kind of row. The two share connections,
// journal and memory, and either can Write the other's keys, so the keys must not overlap.
func (c *Cache) Sibling(kind Kind) *Cache { return c.view(kind) }

func (c *core) view(kind Kind) *Cache {
	kind.TTL = cmp.Or(kind.TTL, c.opts.TTL)
	if kind.Unversioned {
		kind.Format += "+unversioned"
	}
	view := &Cache{core: c, kind: kind}
	view.near = NewMemory[string, Row](view)
	if n := kind.AbsentPerSecond; n > 0 {
		view.absent = rate.NewLimiter(rate.Limit(n), n)
	}
	return view
}

func (load Loader) untagged(ctx context.Context, keys []string) ([]Tagged, error) {
	rows, err := load(ctx, keys)
	tagged := make([]Tagged, len(rows))
	for i, row := range rows {
		tagged[i].Row = row
	}
	return tagged, err
}

func (k *Kind) tagged() bool { return k.KeyTags != nil || k.LoadsTags }

func (k *Kind) tagsOfKey(key string) []string {
	if k.KeyTags == nil {
		return nil
	}
	return k.KeyTags(key)
}

// pack returns a row as Redis holds it. Without versions, "not found" must not
// outrank the row that is created next, so a first byte tells them apart.
func (k *Kind) pack(row Row) Row {
	switch {
	case !k.Unversioned:
		return row
	case row.Found():
		return Row{Version: 1, Data: append([]byte{'+'}, row.Data...)}
	default:
		return Row{Version: 1, Data: []byte{}}
	}
}

func (k *Kind) unpack(row Row) Row {
	switch {
	case !k.Unversioned:
	case len(row.Data) == 0:
		row.Version = Absent
	default:
		row.Data = row.Data[1:]
	}
	return row
}

// lifetime is jittered, so that rows cached together do not expire together.
func (c *Cache) lifetime(row Row) time.Duration {
	if !row.Found() {
		return min(c.opts.ShortTTL, c.kind.TTL)
	}
	return c.kind.TTL - rand.N(c.kind.TTL/10)
}

// countAbsent takes a "not found" from the share. A long key counts as several.
func (c *Cache) countAbsent(key string) {
	for n := 0; c.absent != nil && n <= len(key); n += absentKeyBytes {
		c.absent.Reserve()
	}
}

// floodedByAbsent reports that "not found" has used up its share of Redis for now.
func (c *Cache) floodedByAbsent() bool { return c.absent != nil && c.absent.Tokens() < 1 }
