package cache

import (
	"context"
	cryptorand "crypto/rand"
	_ "embed"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"
)

var (
	//go:embed entry.lua
	entrySource string
	//go:embed begin.lua
	beginSource string
	//go:embed fill.lua
	fillSource string
	//go:embed invalidate.lua
	invalidateSource string

	beginScript      = redis.NewScript(entrySource + beginSource)
	fillScript       = redis.NewScript(entrySource + fillSource)
	invalidateScript = redis.NewScript(entrySource + invalidateSource)
)

// pipelineSize keeps one round trip well inside Options.RedisTimeout.
const pipelineSize = 250

// begin answers the keys whose data is there by now, and returns a ticket for each of the others.
func (c *Cache) begin(ctx context.Context, keys []string) (results []Result, tickets []string, err error) {
	nonce := cryptorand.Text()
	replies, err := c.runEach(ctx, beginScript, len(keys), func(run eval, i int) *redis.Cmd {
		return run(keys[i], c.opts.Format, nonce, c.opts.ShortTTL.Milliseconds())
	})
	c.reportErr(StepBegin, err)
	if err != nil {
		return nil, nil, err
	}
	results = make([]Result, len(keys))
	for i, reply := range replies {
		fields, err := reply.StringSlice()
		if err != nil {
			return nil, nil, err
		}
		if len(fields) == 1 {
			tickets = append(tickets, fields[0])
			continue
		}
		row, _ := parseRow(keys[i], fields[0], fields[1])
		results[i] = collapsed(row)
	}
	return results, tickets, nil
}

// fill offers each row to Redis. A failure costs only the caching.
func (c *Cache) fill(ctx context.Context, rows []Row, tickets []string) []Result {
	replies, err := c.runEach(ctx, fillScript, len(rows), func(run eval, i int) *redis.Cmd {
		row := rows[i]
		return run(row.Key, tickets[i], row.Version, c.opts.Format, row.Data, c.lifetime(row).Milliseconds(), c.opts.ShortTTL.Milliseconds())
	})
	results := make([]Result, len(rows))
	for i, row := range rows {
		if err != nil {
			results[i] = Result{Row: row, Tier: Bypass}
			c.reportErr(StepFill, err)
		} else if stored, _ := replies[i].Bool(); stored {
			results[i] = Result{Row: row, Tier: Miss, Stored: true}
			c.report(StepFill, OK)
		} else {
			results[i] = Result{Row: row, Tier: Miss}
			c.report(StepFill, Refused)
		}
	}
	return results
}

// lifetime is jittered, so that rows cached together do not expire together.
func (c *Cache) lifetime(row Row) time.Duration {
	if !row.Found() {
		return min(c.opts.ShortTTL, c.opts.TTL)
	}
	return c.opts.TTL - rand.N(c.opts.TTL/10)
}

// Invalidate drops the rows' entries after a change that did not go through
// Write. Call it once the commit is visible to the Loader. It needs each row's
// key, and its new version if known, or else 0. Near copies may be served for
// up to Options.NearTTL afterwards.
func (c *Cache) Invalidate(ctx context.Context, rows ...Row) error {
	err := c.invalidate(ctx, rows)
	c.reportErr(StepInvalidate, err)
	return err
}

// invalidate ignores the breaker: other instances may be reading from Redis.
func (c *Cache) invalidate(ctx context.Context, rows []Row) error {
	for chunk := range slices.Chunk(rows, pipelineSize) {
		_, err := c.runEach(ctx, invalidateScript, len(chunk), func(run eval, i int) *redis.Cmd {
			return run(chunk[i].Key, chunk[i].Version, c.opts.ShortTTL.Milliseconds())
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// An eval queues a script for one entry. Its arguments are go-redis's.
type eval func(key string, args ...any) *redis.Cmd

// runEach runs script n times in one round trip. In a pipeline go-redis does
// not reload a script that Redis has forgotten, so those runs go again with the source.
func (c *Cache) runEach(ctx context.Context, script *redis.Script, n int, queue func(run eval, i int) *redis.Cmd) ([]*redis.Cmd, error) {
	ctx, cancel := context.WithTimeout(ctx, c.opts.RedisTimeout)
	defer cancel()

	pipe, send := c.client.Pipeline(), script.EvalSha
	run := func(key string, args ...any) *redis.Cmd {
		return send(ctx, pipe, []string{c.entryKey(key)}, args...)
	}
	replies := make([]*redis.Cmd, n)
	for i := range replies {
		replies[i] = queue(run, i)
	}
	if _, err := pipe.Exec(ctx); !redis.HasErrorPrefix(err, "NOSCRIPT") {
		return replies, err
	}

	send = script.Eval
	for i, reply := range replies {
		if reply.Err() != nil {
			replies[i] = queue(run, i)
		}
	}
	_, err := pipe.Exec(ctx)
	return replies, err
}
