// A lease with a remote marker fixes a short lag too: for a moment
// after each write, misses of that key read the primary.
//
// It leaves open a lag that outlasts the marker, a marker that Redis evicts, and
// a writer that dies before its delete.

package pattern

import (
	"context"

	"github.com/redis/go-redis/v9"
)

func leaseMarkerPattern() Pattern {
	return Pattern{
		Name:       "lease-marker",
		How:        "Like lease, and the writer sets a short-lived marker. A miss that sees it reads the primary.",
		LeavesOpen: "A lost delete, an evicted marker or a lag that outlasts it leaves an old row cached until its TTL.",
		open: func(env Env) (Strategy, error) {
			m := &leaseMarker{lease: newLease(env), primary: env.Loader(env.DB.OnPrimary)}
			m.source = m.loadByMarker
			return m, nil
		},
	}
}

type leaseMarker struct {
	lease
	primary Loader
}

func (m *leaseMarker) marker(key string) string { return m.name(key) + ":marker" }

// Write sets the marker before it deletes, so whoever gets the next lease sees it.
func (m *leaseMarker) Write(ctx context.Context, _ string, commit Commit) error {
	rows, err := commit(ctx)
	_ = m.forEach(ctx, rows, func(pipe redis.Pipeliner, row Row) {
		pipe.Set(ctx, m.marker(row.Key), "", m.opts.MarkerTTL)
		pipe.Del(ctx, m.name(row.Key))
	})
	return err
}

// loadByMarker uses the replica only if it knows that none of the keys is marked.
func (m *leaseMarker) loadByMarker(ctx context.Context, keys []string) ([]Row, error) {
	pipe := m.redis.Pipeline()
	markers := make([]*redis.IntCmd, len(keys))
	for i, key := range keys {
		markers[i] = pipe.Exists(ctx, m.marker(key))
	}
	_, err := pipe.Exec(ctx)
	for _, marker := range markers {
		if err != nil || marker.Val() > 0 {
			return m.primary(ctx, keys)
		}
	}
	return m.replica(ctx, keys)
}
