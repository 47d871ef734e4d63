package pattern

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"example.com/shelflife/internal/cache"
)

// entries is the plumbing that all patterns share. An entry is one Redis
// string, "<version> <data>". Anything else under its key reads as a miss.
type entries struct {
	redis  redis.UniversalClient
	loader cache.Loader
	opts   Options
}

func newEntries(env Env) entries {
	return entries{redis: env.Redis, loader: env.replicaLoader(), opts: env.Options}
}

// Close has nothing to stop.
func (entries) Close() {}

// name starts as guarded's keys do, so one purge serves both. It ends with the
// format, which changes with the strategy, so no run reads what another left.
func (e entries) name(key string) string {
	return e.opts.Prefix + ":{" + key + "}:" + e.opts.Format
}

func encode(row cache.Row) string {
	return strconv.FormatInt(row.Version, 10) + " " + string(row.Data)
}

func decode(key, value string) (hit cache.Result, ok bool) {
	digits, data, hasData := strings.Cut(value, " ")
	version, err := strconv.ParseInt(digits, 10, 64)
	if err != nil || !hasData {
		return cache.Result{}, false
	}
	return cache.Result{Row: cache.Row{Key: key, Version: version, Data: []byte(data)}, Tier: cache.Redis}, true
}

// A missPath answers keys that were not in Redis, in order.
type missPath func(ctx context.Context, keys []string) ([]cache.Result, error)

// read answers from Redis, or else along miss.
func (e entries) read(ctx context.Context, key string, miss missPath) (cache.Result, error) {
	value, err := e.redis.Get(ctx, e.name(key)).Result()
	if hit, ok := decode(key, value); ok {
		return hit, nil
	}
	if failed(err) {
		miss = e.bypass
	}
	results, err := miss(ctx, []string{key})
	if err != nil {
		return cache.Result{}, err
	}
	return results[0], nil
}

// readMany is read with one round trip to Redis, and one call of miss.
func (e entries) readMany(ctx context.Context, keys []string, miss missPath) ([]cache.Result, error) {
	pipe := e.redis.Pipeline()
	values := make([]*redis.StringCmd, len(keys))
	for i, key := range keys {
		values[i] = pipe.Get(ctx, e.name(key))
	}
	if _, err := pipe.Exec(ctx); failed(err) {
		return e.bypass(ctx, keys)
	}

	results := make([]cache.Result, len(keys))
	var missed []string
	var places []int
	for i, key := range keys {
		var hit bool
		if results[i], hit = decode(key, values[i].Val()); !hit {
			missed, places = append(missed, key), append(places, i)
		}
	}
	if missed == nil {
		return results, nil
	}
	loaded, err := miss(ctx, missed)
	for i, result := range loaded {
		results[places[i]] = result
	}
	return results, err
}

// recheck is the double check: it takes the miss path only if the key is still missing.
func (e entries) recheck(ctx context.Context, key string, miss missPath) ([]cache.Result, error) {
	result, err := e.read(ctx, key, miss)
	if result.Tier == cache.Redis {
		result = collapsed(result)
	}
	return []cache.Result{result}, err
}

// collapsed is the result of a miss that another reader's load answered.
func collapsed(hit cache.Result) cache.Result {
	hit.Tier, hit.Collapsed, hit.Source = cache.Miss, true, string(cache.Redis)
	return hit
}

// load is the miss path that stores nothing.
func (e entries) load(ctx context.Context, keys []string) ([]cache.Result, error) {
	rows, err := e.loader(ctx, keys)
	if err != nil {
		return nil, err
	}
	results := make([]cache.Result, len(keys))
	for i, key := range keys {
		results[i] = cache.Result{Row: cache.Row{Key: key, Version: cache.Absent}, Tier: cache.Miss}
		if at := slices.IndexFunc(rows, func(row cache.Row) bool { return row.Key == key }); at >= 0 {
			results[i].Row = rows[at]
		}
	}
	return results, nil
}

// bypass is the miss path while Redis fails.
func (e entries) bypass(ctx context.Context, keys []string) ([]cache.Result, error) {
	results, err := e.load(ctx, keys)
	for i := range results {
		results[i].Tier = cache.Bypass
	}
	return results, err
}

// An offer queues the command that stores a row, whose reply says whether it did. It may return nil instead.
type offer func(ctx context.Context, pipe redis.Pipeliner, row cache.Row) *redis.Cmd

// fill loads the keys, and then stores them by way of offer. A failure to store costs only the caching.
func (e entries) fill(ctx context.Context, keys []string, offer offer) ([]cache.Result, error) {
	results, err := e.load(ctx, keys)
	pipe := e.redis.Pipeline()
	replies := make([]*redis.Cmd, len(results))
	for i, result := range results {
		replies[i] = offer(ctx, pipe, result.Row)
	}
	_, _ = pipe.Exec(ctx)
	for i, reply := range replies {
		results[i].Stored = reply != nil && reply.Val() == "OK"
	}
	return results, err
}

func (e entries) set(ctx context.Context, pipe redis.Pipeliner, row cache.Row, ttl time.Duration) *redis.Cmd {
	return pipe.Do(ctx, "set", e.name(row.Key), encode(row), "px", ttl.Milliseconds())
}

// A cacheStep queues what a writer does to Redis about one row.
type cacheStep func(ctx context.Context, pipe redis.Pipeliner, row cache.Row)

func (e entries) remove(ctx context.Context, pipe redis.Pipeliner, row cache.Row) {
	pipe.Del(ctx, e.name(row.Key))
}

// apply takes step for each row, in one round trip.
func (e entries) apply(ctx context.Context, rows []cache.Row, step cacheStep) error {
	pipe := e.redis.Pipeline()
	for _, row := range rows {
		step(ctx, pipe, row)
	}
	_, err := pipe.Exec(ctx)
	return err
}

// write commits and then takes step, even if the client has hung up. After a
// failed commit nobody may know what the rows hold, so step gets no data.
func (e entries) write(ctx context.Context, commit cache.Commit, step cacheStep) (deferred bool, err error) {
	rows, err := commit(ctx)
	if err != nil {
		for i := range rows {
			rows[i].Data = nil
		}
	}
	return e.apply(context.WithoutCancel(ctx), rows, step) != nil, err
}

func failed(err error) bool { return err != nil && !errors.Is(err, redis.Nil) }
