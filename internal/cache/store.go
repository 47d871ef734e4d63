package cache

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"example.com/shelflife/internal/cache/link"
	"example.com/shelflife/internal/shape"
)

var (
	//go:embed store.lua
	storeSource string
	storeScript = link.NewScript(storeSource)

	records = shape.Of[Record]()
)

// Format changes with the layout of a Record. It belongs in the name of each entry.
var Format = records.Fingerprint()

// In Redis, a record follows its version, which store.lua reads.
const headerFormat, headerSize = "%016x%016x", 32

// A Store keeps entries in Redis, each under a name that is its Redis key.
type Store struct{ Link *link.Link }

// A Lookup is the commands that ask Redis for some records.
type Lookup []redis.Cmder

// NewLookup returns a Lookup of these names, which has not been sent.
func NewLookup(ctx context.Context, names []string) Lookup {
	lookup := make(Lookup, len(names))
	for i, name := range names {
		lookup[i] = redis.NewStringCmd(ctx, "get", name)
	}
	return lookup
}

// Send sends a lookup by itself, and returns it.
func (s Store) Send(ctx context.Context, lookup Lookup) Lookup {
	_ = s.Link.Send(ctx, link.Lookups, lookup...) // Records returns the error.
	return lookup
}

// Records returns the record under each name, or nil where there is none or it is damaged.
func (l Lookup) Records() (found []*Record, failure error) {
	found = make([]*Record, len(l))
	for i, cmd := range l {
		switch data, err := cmd.(*redis.StringCmd).Bytes(); {
		case err == nil:
			if record, err := Decode(data); err == nil {
				found[i] = &record
			}
		case !errors.Is(err, redis.Nil) && !redis.HasErrorPrefix(err, "WRONGTYPE"): // A store will replace another type.
			failure = cmp.Or(failure, err)
		}
	}
	return found, failure
}

// Decode reads what Put has stored under one name.
func Decode(stored []byte) (Record, error) {
	return records.Decode(stored[min(headerSize, len(stored)):])
}

// Put stores each record under its name, and counts those that were refused for a newer one.
func (s Store) Put(ctx context.Context, named map[string]Record) (refused int, err error) {
	cmds := make([]redis.Cmder, 0, len(named))
	for name, record := range named {
		data, err := records.Encode(record)
		if err != nil {
			return 0, err
		}
		ttl := max(time.Until(time.Unix(0, record.Expires)).Milliseconds(), 1)
		cmds = append(cmds, storeScript.Cmd(ctx, name, append(fmt.Appendf(nil, headerFormat, record.Era, record.Clock()), data...), ttl))
	}
	err = s.Link.Send(ctx, link.Rebuilds, cmds...)
	for _, cmd := range cmds {
		if cmd.(*redis.Cmd).Val() == int64(0) {
			refused++
		}
	}
	return refused, err
}

// Scan passes the middle of each name with this start and end to visit, a page at
// a time. A name may come twice, and on a Cluster visit runs concurrently.
func Scan(ctx context.Context, client redis.UniversalClient, start, end string, visit func(middles []string) error) error {
	literal := strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`).Replace
	scan := func(ctx context.Context, master redis.Cmdable) error {
		for cursor := uint64(0); ; {
			names, next, err := master.Scan(ctx, cursor, literal(start)+"*"+literal(end), 1000).Result()
			for i, name := range names {
				names[i] = name[len(start) : len(name)-len(end)]
			}
			if err := errors.Join(err, visit(names)); err != nil || next == 0 {
				return err
			}
			cursor = next
		}
	}
	if cluster, ok := client.(*redis.ClusterClient); ok {
		return cluster.ForEachMaster(ctx, func(ctx context.Context, master *redis.Client) error { return scan(ctx, master) })
	}
	return scan(ctx, client)
}
