package pattern

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

// writeTries is the few retries that the articles advise for a delete that fails.
const writeTries = 3

// errMiss is get's word for a key that is not cached.
var errMiss = errors.New("not in the cache")

// entries is the plumbing that all patterns share: get, load, set and delete. An
// entry is one Redis string, "<version> <data>". Anything else under its key reads as a miss.
type entries struct {
	redis   redis.UniversalClient
	replica Loader
	opts    Options
}

func newEntries(env Env) entries {
	return entries{redis: env.Redis, replica: env.replicaLoader(), opts: env.Options}
}

// Close has nothing to stop.
func (entries) Close() {}

// name ends with the format, which changes with the strategy, so no run reads what another left.
func (e entries) name(key string) string {
	return e.opts.Prefix + ":{" + key + "}:" + e.opts.Format
}

func encode(row Row) string {
	return strconv.FormatInt(row.Version, 10) + " " + string(row.Data)
}

func decode(key, value string) (hit Result, ok bool) {
	digits, data, hasData := strings.Cut(value, " ")
	version, err := strconv.ParseInt(digits, 10, 64)
	if err != nil || !hasData {
		return Result{}, false
	}
	return Result{Row: Row{Key: key, Version: version, Data: []byte(data)}, Tier: InRedis}, true
}

// get returns the cached row, or errMiss. While Redis fails, it answers from the database.
func (e entries) get(ctx context.Context, key string) (Result, error) {
	value, err := e.redis.Get(ctx, e.name(key)).Result()
	if failed(err) {
		return first(e.bypass(ctx, []string{key}))
	}
	if hit, ok := decode(key, value); ok {
		return hit, nil
	}
	return Result{}, errMiss
}

// getAgain is get for the double check, where a hit is another reader's load.
func (e entries) getAgain(ctx context.Context, key string) (Result, error) {
	result, err := e.get(ctx, key)
	if result.Tier == InRedis {
		result = collapsed(result)
	}
	return result, err
}

func collapsed(hit Result) Result {
	hit.Tier, hit.Collapsed, hit.Source = Miss, true, string(InRedis)
	return hit
}

func (e entries) load(ctx context.Context, from Loader, key string) (Result, error) {
	return first(loadMany(ctx, from, []string{key}))
}

func first(results []Result, err error) (Result, error) {
	if err != nil {
		return Result{}, err
	}
	return results[0], nil
}

// A sender is Redis, or a pipeline to it.
type sender interface {
	Do(ctx context.Context, args ...any) *redis.Cmd
	Eval(ctx context.Context, script string, keys []string, args ...any) *redis.Cmd
}

func (e entries) set(ctx context.Context, to sender, row Row, ttl time.Duration) *redis.Cmd {
	return to.Do(ctx, "set", e.name(row.Key), encode(row), "px", ttl.Milliseconds())
}

// stored reads the reply to a store. A failure costs only the caching.
func stored(reply *redis.Cmd) bool { return reply != nil && reply.Val() == "OK" }

func (e entries) delete(ctx context.Context, rows []Row) error {
	return e.forEach(ctx, rows, func(pipe redis.Pipeliner, row Row) { pipe.Del(ctx, e.name(row.Key)) })
}

// overwrite stores each row, or deletes the key of one that has no data.
func (e entries) overwrite(ctx context.Context, rows []Row, ttl time.Duration) error {
	return e.forEach(ctx, rows, func(pipe redis.Pipeliner, row Row) {
		if row.Data == nil {
			pipe.Del(ctx, e.name(row.Key))
		} else {
			e.set(ctx, pipe, row, ttl)
		}
	})
}

// forEach sends what step queues for each row in one round trip, even if the client has hung up.
func (e entries) forEach(ctx context.Context, rows []Row, step func(redis.Pipeliner, Row)) (err error) {
	for range writeTries {
		pipe := e.redis.Pipeline()
		for _, row := range rows {
			step(pipe, row)
		}
		if _, err = pipe.Exec(context.WithoutCancel(ctx)); err == nil {
			break
		}
	}
	return err
}

func failed(err error) bool { return err != nil && !errors.Is(err, redis.Nil) }
