package torture

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"example.com/shelflife/internal/lab/torture/history"
)

// recoverWithin is how long after its faults a round waits for full service. It allows for a busy machine.
const recoverWithin = 30 * time.Second

// eachService runs try for both services of each instance until it succeeds, and notes those for which it never did.
func (r *round) eachService(ctx context.Context, try func(*client) error) {
	ctx, cancel := context.WithTimeout(ctx, recoverWithin)
	defer cancel()
	var clients sync.WaitGroup
	for _, in := range r.cluster.instances {
		for _, ofProfiles := range []bool{false, true} {
			clients.Go(func() {
				c := r.newClient(in, ofProfiles)
				defer c.close()
				if err := insist(ctx, func() error { return try(c) }); err != nil {
					r.mu.Lock()
					defer r.mu.Unlock()
					r.history.Unrecovered = append(r.history.Unrecovered, fmt.Sprintf("instance %d %v", in.number, err))
				}
			})
		}
	}
	clients.Wait()
}

// awaitWrites keeps the load on through the recovery, until every service has acknowledged a write.
func (r *round) awaitWrites(ctx context.Context) {
	r.eachService(ctx, func(c *client) error {
		c.write()
		if !slices.ContainsFunc(c.ops, func(op history.Op) bool { return op.Outcome == history.Acknowledged && !op.Refused }) {
			return fmt.Errorf("acknowledged no write: %s", c.failures)
		}
		return nil
	})
}

// awaitHits asks every service for all that the round has changed, and for every further page, until its cache answers.
// A classic pattern need only answer, since most do not cache "not found".
func (r *round) awaitHits(ctx context.Context) {
	questions := r.everyQuestion()
	r.eachService(ctx, func(c *client) error {
		for ; c.confirmed < len(questions); c.confirmed++ {
			for q := &questions[c.confirmed]; q != nil && c.ofProfiles == q.ofProfiles(); q = c.nextPage {
				cached, before := c.ofProfiles || r.cluster.opts.cachesViews(), len(c.ops)
				if c.nextPage = nil; !c.ask(*q) || cached && !c.ops[before].Hit() {
					return fmt.Errorf("did not answer %s from its cache", q.path)
				}
			}
		}
		return nil
	})
}

// everyQuestion returns the cached reads that the round's commits bear on.
func (r *round) everyQuestion() []question {
	questions := []question{counts}
	for i, category := range r.categories {
		questions = append(questions, r.firstPage(history.Page, category), membersOf(r.clubs[i]))
	}
	for _, commit := range r.history.Commits {
		if questions = append(questions, byID(commit.ID)); commit.SKU != "" {
			questions = append(questions, bySKU(commit.SKU))
		}
	}
	slices.SortFunc(questions, func(a, b question) int { return strings.Compare(a.path, b.path) })
	return slices.CompactFunc(questions, func(a, b question) bool { return a.path == b.path })
}
