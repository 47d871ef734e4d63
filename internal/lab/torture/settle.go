package torture

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/redis/go-redis/v9"

	"example.com/shelflife/internal/lab/torture/history"
)

// healWithin is what "right again within seconds" is held to. The TTL is ten minutes.
const healWithin = 10 * time.Second

// settle waits until every instance gives every last commit, and then asks for them all once
// more, for the convergence check. Then it stops the readers, and clears the servers for the next round.
func (r *round) settle(ctx context.Context, stopReading func()) error {
	began := time.Now()
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return r.cluster.onPrimary(ctx, func(conn *pgx.Conn) (err error) {
		if r.history.Commits, r.history.Table, err = readLedger(ctx, conn); err != nil {
			return fmt.Errorf("read the ledger: %w", err)
		}
		questions := r.everyQuestion()
		healing, cancel := context.WithTimeout(ctx, healWithin)
		defer cancel()
		if r.sweep(healing, questions, r.history.Table.Agrees) == nil {
			// Right near copies could be hiding wrong entries. They end with the journal.
			err = r.cluster.eachKey(ctx, journals, deleteKey)
			time.Sleep(r.cluster.longestCopy())
			r.sweep(healing, questions, r.history.Table.Agrees)
		}
		r.healing = time.Since(began)
		time.Sleep(r.cluster.longestCopy()) // A copy taken just before the healing may be served for that long.

		r.history.Settled = r.now()
		confirming, cancel := context.WithTimeout(ctx, healWithin)
		defer cancel()
		r.history.Unconfirmed = r.sweep(confirming, questions, func(*history.Op) bool { return true })

		stopReading()
		return errors.Join(err, emptyTables(ctx, conn), r.cluster.eachMaster(func(master *redis.Client) error { return master.FlushAll(ctx).Err() }))
	})
}

// everyQuestion returns the cached reads that the round's commits bear on.
func (r *round) everyQuestion() []question {
	questions := []question{counts}
	for _, category := range r.categories {
		questions = append(questions, r.firstPage(history.Page, category))
	}
	for _, commit := range r.history.Commits {
		if questions = append(questions, byID(commit.ID)); commit.SKU != "" {
			questions = append(questions, bySKU(commit.SKU))
		}
	}
	slices.SortFunc(questions, func(a, b question) int { return strings.Compare(a.path, b.path) })
	return slices.CompactFunc(questions, func(a, b question) bool { return a.path == b.path })
}

// sweep asks each instance each question, and for every further page, until an answer that came
// through the cache will do. It returns the requests that had none when ctx ended.
func (r *round) sweep(ctx context.Context, questions []question, willDo func(*history.Op) bool) (unconfirmed []string) {
	var mu sync.Mutex
	var sweepers sync.WaitGroup
	for _, in := range r.cluster.instances {
		for _, ofProfiles := range []bool{false, true} {
			sweepers.Go(func() {
				c := r.newClient(in, ofProfiles)
				defer c.close()
				for _, first := range questions {
					for q := &first; q != nil && c.serves(q.kind); q = c.nextPage {
						if err := insist(ctx, func() error { return c.confirm(*q, willDo) }); err != nil {
							mu.Lock()
							defer mu.Unlock()
							unconfirmed = append(unconfirmed, err.Error())
							return
						}
					}
				}
			})
		}
	}
	sweepers.Wait()
	return unconfirmed
}

func (c *client) serves(kind history.Kind) bool {
	c.connected()
	return c.hasRoute(kind) && c.ofProfiles == (kind == history.Profile)
}

func (c *client) confirm(q question, willDo func(*history.Op) bool) error {
	cluster, before := c.round.cluster, len(c.ops)
	cached := q.ids != nil || cluster.opts.cachesViews() && !cluster.upgrading()
	c.nextPage = nil
	if !c.ask(q) || slices.ContainsFunc(c.ops[before:], func(op history.Op) bool { return cached && op.Bypassed() || !willDo(&op) }) {
		return fmt.Errorf("%s on instance %d", q.path, c.instance.number)
	}
	return nil
}
