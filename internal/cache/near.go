package cache

import (
	"time"

	"github.com/maypok86/otter/v2"
)

const (
	nearBytes         = 32 << 20
	nearEntryOverhead = 200
)

// nearCache keeps Redis hits in memory for a few milliseconds. It is never
// invalidated: writers wait until its copies have expired.
type nearCache struct {
	ttl time.Duration
	// An interface, or every package that imports this one would compile otter's generics again.
	copies interface {
		GetIfPresent(key string) (nearCopy, bool)
		Set(key string, value nearCopy) (nearCopy, bool)
	}
}

type nearCopy struct {
	row     Row
	expires time.Time
}

func newNearCache(ttl time.Duration) *nearCache {
	return &nearCache{ttl: ttl, copies: otter.Must(&otter.Options[string, nearCopy]{
		MaximumWeight: nearBytes,
		Weigher: func(key string, c nearCopy) uint32 {
			return uint32(len(key) + len(c.row.Data) + nearEntryOverhead)
		},
	})}
}

func (n *nearCache) get(key string) (Result, bool) {
	c, ok := n.copies.GetIfPresent(key)
	if !ok || time.Until(c.expires) <= 0 {
		return Result{}, false
	}
	return Result{Row: c.row, Tier: Near}, true
}

// put counts the copy's life from before the request was sent. Counted from
// the reply, a reply delayed across a whole write would outlive the writer's wait.
func (n *nearCache) put(row Row, sent time.Time) {
	if n.ttl > 0 {
		n.copies.Set(row.Key, nearCopy{row: row, expires: sent.Add(n.ttl)})
	}
}
