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
	"example.com/shelflife/internal/pattern"
	"example.com/shelflife/internal/product"
	"example.com/shelflife/internal/shape"
	"example.com/shelflife/pg"
)

// observeDatabase reads the row from both servers. Unless replay is paused it
// first lets the replica catch up, so that the only lag is the script's.
func (r *run) observeDatabase() {
	r.mu.Lock()
	defer r.mu.Unlock()
	primary := r.rowOn(r.primary)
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
	if r.members() != nil {
		r.check(r.primary.QueryRow(r.ctx, `SELECT count(DISTINCT xid) FROM shelflife_log`).Scan(&r.logged))
	}
}

func (r *run) rowOn(server pg.Querier) Box {
	var version, price int64
	err := server.QueryRow(r.ctx, `SELECT version, price_minor + `+feeOf+` FROM products WHERE id = $1`, r.id).Scan(&version, &price)
	if errors.Is(err, pgx.ErrNoRows) {
		return Box{Holds: Nothing}
	}
	r.check(err)
	return rowBox(version, price)
}

// observeCache reads Redis and the instances' maps directly, so the verdict owes nothing to the strategy's own account.
func (r *run) observeCache() {
	r.state.Log = r.observeLog()
	look := func(server *redisView) Box {
		server.keys = r.keysOf(server.Client())
		return r.cached(server, r.id)
	}
	r.state.Cache = look(r.redis)
	if r.scenario.split {
		r.state.Other = look(r.redisOfA)
	}
	if all := len(r.products()); all > 1 {
		r.state.Cache.Notes = append(r.state.Cache.Notes, fmt.Sprintf("%d of %d products cached", all-len(r.uncached()), all))
	}

	r.state.Copy = Box{}
	for _, in := range []*instance{r.b, r.a} {
		row, has := in.copies.Get(product.Key(r.id))
		if has && !in.dead.Load() && (r.state.Copy.Version == 0 || row.Version < r.state.Copy.Version) {
			r.state.Copy = r.boxOf(row.Version, row.Data)
			r.state.Copy.Stale, r.state.Copy.Notes = r.state.Copy.behind(r.state.Primary), []string{"on " + in.name}
		}
	}
}

// cached is what Redis held of a product when the lab last looked.
func (r *run) cached(server *redisView, id int64) Box {
	box := Box{Holds: Nothing}
	for _, key := range server.keys {
		if key.product != id && key.kind != queueKey {
			continue
		}
		switch key.kind {
		case entryKey:
			box = r.parseEntry(key)
			box.Notes = []string{"expires in " + roughly(key.ttl)}
		case markerKey:
			box.Notes = append(box.Notes, "marker for "+roughly(key.ttl))
		case mutexKey:
			box.Notes = append(box.Notes, "mutex held")
		case rwLockKey:
			box.Notes = append(box.Notes, "read/write lock held")
		case queueKey:
			box.Notes = append(box.Notes, "second delete queued")
		case otherKey:
		}
	}
	if id == r.id && box.behind(r.state.Primary) {
		box.Outdated = r.state.Log.knownToAll()
		box.Stale = !box.Outdated
	}
	return box
}

func (r *run) observeLog() *Log {
	if r.members() == nil {
		return nil
	}
	log := &Log{Changes: r.logged}
	for _, m := range r.members() {
		log.Members = append(log.Members, Member{Name: m.name, Lease: !m.leaseEnded && !m.dead.Load(), Known: m.known})
	}
	return log
}

func (r *run) uncached() []int64 {
	return slices.DeleteFunc(r.products(), func(id int64) bool { return r.cached(r.redis, id).Holds == Row })
}

func (r *run) parseEntry(key redisKey) Box {
	if r.members() != nil {
		return r.parseRecord(key.value)
	}
	if strings.HasPrefix(key.value, "lease:") {
		return Box{Holds: Lease, Token: r.nameLease(key.value)}
	}
	digits, data, hasData := strings.Cut(key.value, " ")
	version, _ := strconv.ParseInt(digits, 10, 64)
	if !hasData {
		return Box{Holds: Tombstone, Version: version}
	}
	return r.boxOf(version, []byte(data))
}

// parseRecord reads an entry of guarded's.
func (r *run) parseRecord(value string) Box {
	record, err := cache.Decode([]byte(value))
	if r.check(err); !record.Found {
		return r.boxOf(pattern.Absent, nil)
	}
	rendered, err := shape.Of[product.Rendered]().Decode(record.Data)
	r.check(err)
	return r.boxOf(rendered.Version, []byte(rendered.JSON))
}

// nameLease numbers the tokens as they appear, so that equal numbers mean equal tokens.
func (r *run) nameLease(token string) string {
	if !slices.Contains(r.tokens, token) {
		r.tokens = append(r.tokens, token)
	}
	return fmt.Sprintf("lease #%d", slices.Index(r.tokens, token)+1)
}

func (r *run) boxOf(version int64, data []byte) Box {
	if version == pattern.Absent {
		return Box{Holds: NotFound, Version: version}
	}
	p, err := product.Decode(data)
	r.check(err)
	return rowBox(version, p.PriceMinor)
}

// roughly hides the little that a stretched TTL loses to real time.
func roughly(ttl time.Duration) string { return span(ttl.Round(100 * time.Millisecond)) }
