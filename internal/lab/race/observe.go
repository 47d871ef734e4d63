package race

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"example.com/shelflife/internal/pattern"
	"example.com/shelflife/internal/product"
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
	look := func(server *redisView) Box {
		server.keys = r.keysOf(server.Client())
		box := r.cached(server, r.id)
		box.Stale = box.behind(r.state.Primary)
		return box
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
	return box
}

func (r *run) uncached() []int64 {
	return slices.DeleteFunc(r.products(), func(id int64) bool { return r.cached(r.redis, id).Holds == Row })
}

// parseEntry knows both layouts: guarded's hash, and the string of the classic patterns.
func (r *run) parseEntry(key redisKey) Box {
	if strings.HasPrefix(key.value, "lease:") {
		return Box{Holds: Lease, Token: r.nameToken(Lease, key.value)}
	}
	digits, data, hasData := strings.Cut(key.value, " ")
	if len(key.fields) > 0 {
		digits = key.fields["version"]
		data, hasData = key.fields["data"]
	}
	version, _ := strconv.ParseInt(digits, 10, 64)

	box := Box{Holds: Tombstone, Version: version}
	if hasData {
		box = r.boxOf(version, []byte(data))
	} else if version == 0 {
		box.Holds = Ticket
	}
	if ticket := key.fields["ticket"]; ticket != "" {
		box.Token = r.nameToken(Ticket, ticket)
	}
	return box
}

// nameToken numbers tokens as they appear, so that equal numbers mean equal tokens.
func (r *run) nameToken(kind Holding, text string) string {
	if !slices.Contains(r.tokens, text) {
		r.tokens = append(r.tokens, text)
	}
	return fmt.Sprintf("%s #%d", kind, slices.Index(r.tokens, text)+1)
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
