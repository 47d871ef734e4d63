package cache

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/sony/gobreaker/v2"
)

// newBreaker spares reads the timeout while Redis is down. After five failures
// in a row, only one lookup every half second tries it.
func newBreaker() *gobreaker.CircuitBreaker[[]Result] {
	return gobreaker.NewCircuitBreaker[[]Result](gobreaker.Settings{
		Timeout:     500 * time.Millisecond,
		ReadyToTrip: func(counts gobreaker.Counts) bool { return counts.ConsecutiveFailures >= 5 },
	})
}

// lookup returns the hits among keys, each at its key's index, and copies them to the near cache.
func (c *Cache) lookup(ctx context.Context, keys []string) ([]Result, error) {
	sent := time.Now()
	hits, err := c.breaker.Execute(func() ([]Result, error) {
		// Detached, so that impatient clients cannot open the breaker.
		return c.Peek(context.WithoutCancel(ctx), keys)
	})
	switch {
	case errors.Is(err, gobreaker.ErrOpenState), errors.Is(err, gobreaker.ErrTooManyRequests):
		c.report(StepLookup, BreakerOpen)
	case err != nil:
		c.reportErr(StepLookup, err)
	}
	for _, hit := range hits {
		if hit.answered() {
			c.near.put(hit.Row, sent)
		}
	}
	return hits, err
}

// Peek returns what Redis holds for each key, or the zero Result, and changes
// nothing. It is for audits; use Read to read.
func (c *Cache) Peek(ctx context.Context, keys []string) ([]Result, error) {
	ctx, cancel := context.WithTimeout(ctx, c.opts.RedisTimeout)
	defer cancel()

	// The pipeliner sends these together with other goroutines' lookups.
	cmds := make([]*redis.SliceCmd, len(keys))
	futures := make([]redis.AutoFuture, len(keys))
	for i, key := range keys {
		cmds[i] = redis.NewSliceCmd(ctx, "hmget", c.entryKey(key), "version", "format", "data")
		futures[i] = c.pipeliner.Submit(ctx, cmds[i])
	}

	hits := make([]Result, len(keys))
	for i, key := range keys {
		if err := futures[i].WaitContext(ctx); redis.HasErrorPrefix(err, "WRONGTYPE") {
			continue // A miss, which begin repairs.
		} else if err != nil {
			return nil, err
		}
		fields := cmds[i].Val()
		version, _ := fields[0].(string)
		format, hasFormat := fields[1].(string)
		data, hasData := fields[2].(string)
		if row, ok := parseRow(key, version, data); ok && hasData && hasFormat && format == c.opts.Format {
			hits[i] = Result{Row: row, Tier: Redis}
		}
	}
	return hits, nil
}

// parseRow accepts the same versions as entry.lua: digits, from 1 to Absent.
func parseRow(key, version, data string) (Row, bool) {
	v, err := strconv.ParseUint(version, 10, 53)
	return Row{Key: key, Version: int64(v), Data: []byte(data)}, err == nil && v > 0
}
