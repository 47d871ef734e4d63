package cache

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"example.com/shelflife/internal/cache/link"
)

// An entry is what Redis holds for a key. Unless it is a hit, its Result is zero.
type entry struct {
	Answer
	life      time.Duration // what is left of its TTL
	tombstone bool          // the key was written a moment ago
	tokens    []token       // that it was loaded under, also if they no longer stand
}

var errOwed = errors.New("an invalidation of this key has yet to reach Redis")

// lookup returns the entry of each key. With an error, those that are hits still hold.
func (c *Cache) lookup(ctx context.Context, keys []string) ([]entry, error) {
	ctx, end := c.opts.Trace(ctx, StepLookup)
	defer end()

	warrant := c.beforeLookup()
	entries, err := c.entries(ctx, link.Lookups, keys)
	if err != nil {
		c.reportErr(StepLookup, err)
	}
	for i, e := range entries {
		if e.answered() {
			entries[i].warrant = c.complete(warrant, e)
		}
	}
	return entries, err
}

// Peek returns what Redis holds for each key, or the zero Result, and changes
// nothing. It is for audits; use Read to read.
func (c *Cache) Peek(ctx context.Context, keys []string) ([]Result, error) {
	entries, err := c.entries(ctx, link.Rebuilds, keys)
	if err != nil {
		return nil, err
	}
	hits := make([]Result, len(keys))
	for i, e := range entries {
		hits[i] = e.Result
	}
	return hits, nil
}

func (c *Cache) entries(ctx context.Context, lane link.Lane, keys []string) ([]entry, error) {
	hashes, err := c.hashes(ctx, lane, keys)
	entries := make([]entry, len(keys))
	for i, h := range hashes {
		e := &entries[i]
		var ours bool
		e.tokens, ours = c.parseFormat(keys[i], h.format)
		e.life, e.tombstone = h.life, h.version != "" && !h.filled
		if row, ok := c.parseRow(keys[i], h.version, h.data); ok && ours && h.filled {
			e.Result = Result{Row: row, Tier: Redis}
		}
	}
	if c.kind.tagged() {
		err = errors.Join(err, c.checkTokens(ctx, lane, entries))
	}
	return entries, err
}

// A hash is an entry's fields, unchecked.
type hash struct {
	version, format, data string
	filled                bool
	life                  time.Duration
}

// hashes gives the zero hash for a key that could not be read, or must not be.
func (c *core) hashes(ctx context.Context, lane link.Lane, keys []string) (hashes []hash, err error) {
	cmds := make([]redis.Cmder, 0, 2*len(keys))
	for _, key := range keys {
		name := c.entryKey(key)
		cmds = append(cmds,
			redis.NewSliceCmd(ctx, "hmget", name, "version", "format", "data"),
			redis.NewDurationCmd(ctx, time.Millisecond, "pttl", name))
	}
	// Asked before the send: a retry could pay the debt between an old reply and a later check.
	owed := c.backlog.among(keys)
	_ = c.link.Send(ctx, lane, cmds...) // Each command has its error.

	hashes = make([]hash, len(keys))
	for i, key := range keys {
		fields, life := cmds[2*i].(*redis.SliceCmd), cmds[2*i+1].(*redis.DurationCmd)
		switch {
		case redis.HasErrorPrefix(fields.Err(), "WRONGTYPE"): // A miss, which begin repairs.
		case fields.Err() != nil:
			err = fields.Err()
		case owed[key]:
			err = errOwed
		default:
			h := &hashes[i]
			var hasFormat bool
			h.version, _ = fields.Val()[0].(string)
			h.format, hasFormat = fields.Val()[1].(string)
			h.data, h.filled = fields.Val()[2].(string)
			h.filled, h.life = h.filled && hasFormat, life.Val()
		}
	}
	return hashes, err
}

// parseRow accepts the same versions as entry.lua: digits, from 1 to Absent.
func (c *Cache) parseRow(key, version, data string) (Row, bool) {
	v, err := strconv.ParseUint(version, 10, 53)
	return c.kind.unpack(Row{Key: key, Version: int64(v), Data: []byte(data)}), err == nil && v > 0
}
