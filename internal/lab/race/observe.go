package race

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"example.com/shelflife/internal/cache"
	"example.com/shelflife/internal/postgres"
	"example.com/shelflife/internal/product"
)

// observeDatabase reads the row from both servers. Unless replay is paused it
// first lets the replica catch up, so that the only lag is the script's.
func (r *run) observeDatabase() {
	r.mu.Lock()
	defer r.mu.Unlock()
	primary := r.rowOn(r.dbs[0].Primary)
	var replica Box
	r.check(await(r.ctx, "the replica", func() bool {
		replica = r.rowOn(r.replica)
		return r.replayPaused || replica.Version == primary.Version
	}))
	replica.Stale = replica.Version < primary.Version
	if r.replayPaused {
		replica.Notes = []string{"replay paused"}
	}
	r.state.Primary, r.state.Replica = primary, replica
}

func (r *run) rowOn(server postgres.Querier) Box {
	var version, price int64
	err := server.QueryRow(r.ctx, `SELECT version, price_minor FROM products WHERE id = $1`, r.id).Scan(&version, &price)
	if errors.Is(err, pgx.ErrNoRows) {
		return Box{Holds: Nothing}
	}
	r.check(err)
	return Box{Holds: Row, Version: version, Price: dollars(price)}
}

// A redisKey is a key with its content: a string's value, or a hash's fields.
type redisKey struct {
	name   string
	ttl    time.Duration // in the story; not positive if it has none
	value  string
	fields map[string]string
}

const dumpRedis = `
	local dump = {}
	for _, key in ipairs(redis.call('KEYS', '*')) do
		local kind = redis.call('TYPE', key).ok
		table.insert(dump, {key, string.format('%d', redis.call('PTTL', key)),
			kind == 'string' and redis.call('GET', key) or '',
			unpack(kind == 'hash' and redis.call('HGETALL', key) or {})})
	end
	return dump`

// redisKeys returns all that Redis holds, which is only ever this run's.
func (r *run) redisKeys() []redisKey {
	dump, err := r.redis.Eval(r.ctx, dumpRedis, nil).Slice()
	r.check(err)
	keys := make([]redisKey, len(dump))
	for i, item := range dump {
		var parts []string
		for _, part := range item.([]any) {
			parts = append(parts, part.(string))
		}
		ms, _ := strconv.ParseInt(parts[1], 10, 64)
		keys[i] = redisKey{name: parts[0], ttl: time.Duration(ms) * time.Millisecond / stretch, value: parts[2], fields: map[string]string{}}
		for pair := range slices.Chunk(parts[3:], 2) {
			keys[i].fields[pair[0]] = pair[1]
		}
	}
	slices.SortFunc(keys, func(a, b redisKey) int { return int(kindOf(a.name) - kindOf(b.name)) })
	return keys
}

// observeCache reads Redis directly, so the verdict owes nothing to the strategy's own account.
func (r *run) observeCache() {
	box := Box{Holds: Nothing}
	for _, key := range r.redisKeys() {
		switch kindOf(key.name) {
		case entryKey:
			box = r.parseEntry(key)
			box.Notes = append(box.Notes, "expires in "+span(key.ttl))
		case mutexKey:
			box.Notes = append(box.Notes, "mutex held")
		case rwLockKey:
			box.Notes = append(box.Notes, "read/write lock held")
		case markerKey:
			box.Notes = append(box.Notes, "marker set")
		case queueKey:
			box.Notes = append(box.Notes, "second delete queued")
		}
	}
	box.Stale = box.Holds == Row && box.Version < r.state.Primary.Version
	r.state.Cache = box
}

// parseEntry knows both layouts: guarded's hash, and the string of the classic patterns.
func (r *run) parseEntry(key redisKey) Box {
	if strings.HasPrefix(key.value, "lease:") {
		return Box{Holds: Lease, claim: "lease"}
	}
	digits, data, hasData := strings.Cut(key.value, " ")
	var box Box
	if len(key.fields) > 0 {
		digits = key.fields["version"]
		data, hasData = key.fields["data"]
		if key.fields["ticket"] != "" {
			box.claim = "ticket"
		}
	}
	box.Version, _ = strconv.ParseInt(digits, 10, 64)

	switch {
	case hasData && box.Version == cache.Absent:
		box.Holds = NotFound
	case hasData:
		box.Holds, box.Price = Row, r.priceIn([]byte(data))
	case box.Version == 0:
		box.Holds = Ticket
	default:
		box.Holds = Tombstone
		if box.claim != "" {
			box.Notes = []string{"ticket taken"}
		}
	}
	return box
}

func (r *run) priceIn(data []byte) string {
	p, err := product.Decode(data)
	r.check(err)
	return dollars(p.PriceMinor)
}

func dollars(cents int64) string { return fmt.Sprintf("$%d.%02d", cents/100, cents%100) }

func span(d time.Duration) string {
	switch {
	case d >= time.Minute:
		return fmt.Sprintf("%.0f min", d.Minutes())
	case d >= time.Second:
		return fmt.Sprintf("%.0f s", d.Seconds())
	default:
		return fmt.Sprintf("%d ms", d.Round(10*time.Millisecond).Milliseconds())
	}
}
