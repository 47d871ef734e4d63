package journal

import (
	"context"

	"github.com/redis/go-redis/v9"

	"example.com/shelflife/internal/cache/link"
)

const pageSize = 1000

// catchUp applies every entry that was in the journal when it began, and reports whether it could.
func (r *Reader) catchUp(ctx context.Context) bool {
	if !r.opts.Complete() {
		r.anchored.Store(false) // What is written meanwhile may not be appended.
		return false
	}
	for r.anchored.Load() {
		// From the last entry seen, that one included: while it is there, none after it is lost.
		page := redis.NewXMessageSliceCmd(ctx, "xrange", r.opts.Name, r.seen.id, "+", "count", pageSize)
		if err := r.link.Send(ctx, link.Polls, page); err != nil && !redis.HasErrorPrefix(err, "WRONGTYPE") {
			r.opts.OnFailure(err)
			return false
		}
		entries := page.Val()
		if len(entries) == 0 || positionOf(entries[0]) != r.seen {
			r.anchored.Store(false)
			break
		}
		r.apply(entries[1:])
		if len(entries) < pageSize {
			return true
		}
	}
	return r.anchor(ctx)
}

func (r *Reader) apply(entries []redis.XMessage) {
	for _, entry := range entries {
		text, given := entry.Values["marks"].(string)
		if marks, ok := decode(text); given && ok {
			r.Void(marks)
		} else {
			r.VoidAll()
		}
		r.seen = positionOf(entry)
	}
}

// anchor starts afresh from an entry of our own. What changed before it is unknown.
func (r *Reader) anchor(ctx context.Context) bool {
	at, err := add(ctx, r.link, r.opts.Name, nil)
	if err != nil {
		r.opts.OnFailure(err)
	}
	if at.id == "" {
		return false
	}
	r.VoidAll()
	r.seen = at
	r.anchored.Store(true)
	return true
}

func positionOf(entry redis.XMessage) position {
	nonce, _ := entry.Values["nonce"].(string)
	return position{entry.ID, nonce}
}
