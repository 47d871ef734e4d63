package race

import (
	"slices"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"example.com/shelflife/internal/stack"
)

// A redisView is the lab's own sight of one Redis server, through a client that no hook watches.
type redisView struct {
	*stack.RedisNode
	keys []redisKey // as last observed, under the run's mutex
}

// A redisKey is a key with its content, if that is a string.
type redisKey struct {
	name    string
	kind    keyKind
	product int64
	ttl     time.Duration // in the story; not positive if it has none
	value   string
}

const dumpRedis = `
	local dump = {}
	for _, key in ipairs(redis.call('KEYS', '*')) do
		local value = redis.call('TYPE', key).ok == 'string' and redis.call('GET', key) or ''
		table.insert(dump, {key, string.format('%d', redis.call('PTTL', key)), value})
	end
	return dump`

// keysOf returns all that a server holds, which is only ever this run's.
func (r *run) keysOf(server *redis.Client) []redisKey {
	dump, err := server.Eval(r.ctx, dumpRedis, nil).Slice()
	r.check(err)
	keys := make([]redisKey, len(dump))
	for i, item := range dump {
		var parts []string
		for _, part := range item.([]any) {
			parts = append(parts, part.(string))
		}
		ms, _ := strconv.ParseInt(parts[1], 10, 64)
		keys[i] = redisKey{name: parts[0], ttl: time.Duration(ms) * time.Millisecond / stretch, value: parts[2]}
		keys[i].kind, keys[i].product = parseKey(parts[0])
	}
	slices.SortFunc(keys, func(a, b redisKey) int { return int(a.kind - b.kind) })
	return keys
}

func (r *run) saveSnapshot() {
	r.nextMove()
	r.check(r.redis.Client().Save(r.ctx).Err())
	r.say(&actor{name: "Redis"}, "[saves] a snapshot")
}

// restoreSnapshot loads the file as a restart does, but keeps the connections, whose return no script could order.
func (r *run) restoreSnapshot() {
	r.nextMove()
	r.check(r.redis.Client().Do(r.ctx, "debug", "reload", "nosave").Err())
	r.say(&actor{name: "Redis"}, "[restarts] from its snapshot, and loses all that came after")
	r.settle()
}

func (r *run) evict(kinds ...keyKind) {
	r.nextMove()
	var evicted []string
	for _, kind := range kinds {
		if r.remove(kind) {
			evicted = append(evicted, map[keyKind]string{entryKey: "the key", markerKey: "the marker"}[kind])
		}
	}
	words := "[evicts] " + list(evicted)
	if evicted == nil {
		words = "has [nothing to evict]"
	}
	r.say(&actor{name: "Redis", role: eviction}, words)
	r.settle()
}

func (r *run) expireLocks() {
	r.nextMove()
	if mutex, rwLock := r.remove(mutexKey), r.remove(rwLockKey); mutex || rwLock {
		r.say(&actor{name: "Redis"}, "lets the [locks expire]")
		r.settle()
	}
}

func (r *run) remove(kind keyKind) (removed bool) {
	for _, key := range r.keysOf(r.redis.Client()) {
		if key.kind == kind {
			r.check(r.redis.Client().Del(r.ctx, key.name).Err())
			removed = true
		}
	}
	return removed
}

// age shortens the TTLs of entries and markers, and counts those that end.
func (r *run) age(server *redis.Client, d time.Duration, expired map[keyKind]int) {
	pipe := server.Pipeline()
	for _, key := range r.keysOf(server) {
		if key.kind == entryKey || key.kind == markerKey {
			pipe.Do(r.ctx, "pexpire", key.name, ((key.ttl - d) * stretch).Milliseconds()) // If not positive, it deletes.
			if key.ttl <= d {
				expired[key.kind]++
			}
		}
	}
	_, err := pipe.Exec(r.ctx)
	r.check(err)
}
