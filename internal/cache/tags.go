package cache

import (
	"context"
	"crypto/rand"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"example.com/shelflife/internal/cache/link"
)

// A tag is an ordinary entry whose data is a random token, and a writer
// invalidates it like any key. A row records the tokens that it was loaded
// under as part of its format, so that other tokens are a miss.
type token struct{ tag, value string }

const (
	tagFormat = "tag"
	// tokenList follows a tagged row's format. Then come its tags and tokens, a line each.
	tokenList = "\ntags"
)

func (c *Cache) formatWith(tokens []token) string {
	if !c.kind.tagged() {
		return c.kind.Format
	}
	lines := []string{c.kind.Format + tokenList}
	for _, t := range tokens {
		lines = append(lines, t.tag, t.value)
	}
	return strings.Join(lines, "\n")
}

// parseFormat reports whether this kind would have stored key in this format.
func (c *Cache) parseFormat(key, format string) (tokens []token, ours bool) {
	if !c.kind.tagged() {
		return nil, format == c.kind.Format
	}
	list, ours := strings.CutPrefix(format, c.kind.Format+tokenList)
	lines := strings.Split(list, "\n")[1:]
	if !ours || len(lines)%2 != 0 {
		return nil, false
	}
	for pair := range slices.Chunk(lines, 2) {
		tokens = append(tokens, token{pair[0], pair[1]})
	}
	for _, tag := range c.kind.tagsOfKey(key) {
		ours = ours && slices.ContainsFunc(tokens, func(t token) bool { return t.tag == tag })
	}
	return tokens, ours
}

// checkTokens turns the hits into misses whose tokens do not all stand.
func (c *Cache) checkTokens(ctx context.Context, lane link.Lane, entries []entry) error {
	var tags []string
	for _, e := range entries {
		if e.answered() {
			tags = append(tags, tagsOf(e.tokens)...)
		}
	}
	tags = distinct(tags)
	hashes, err := c.hashes(ctx, lane, tags)
	standing := map[token]bool{}
	for i, h := range hashes {
		standing[token{tags[i], h.data}] = h.filled && h.format == tagFormat
	}
	for i, e := range entries {
		if slices.ContainsFunc(e.tokens, func(t token) bool { return !standing[t] }) {
			entries[i].Result = Result{}
		}
	}
	return err
}

// loadTagged takes the tokens before the load, for this schedule:
//
//	reader   loads the old row
//	writer   commits, and invalidates the tag
//	reader   takes the new token, and stores the old row under it
//
// A load may reveal a tag that was not taken. The row is then loaded once more.
func (c *Cache) loadTagged(ctx context.Context, claim *claim) ([]offer, error) {
	tags := c.expectedTags(ctx, claim)
	keys := unanswered(claim.keys, claim.results)
	offers := make([]offer, len(keys))
	open := make([]int, len(keys))
	for i := range open {
		open[i] = i
	}

	for try := 0; try < 2 && len(open) > 0; try++ {
		taken, tokensErr := c.takeTokens(ctx, distinct(tags))
		var openKeys []string
		for _, i := range open {
			openKeys = append(openKeys, keys[i])
		}
		rows, err := c.load(ctx, openKeys)
		if err != nil {
			return nil, err
		}

		var again []int
		tags = nil
		for n, i := range open {
			needed := distinct(slices.Concat(c.kind.tagsOfKey(keys[i]), rows[n].Tags))
			tokens, complete := pick(taken, needed)
			offers[i] = offer{Row: rows[n].Row, tokens: tokens}
			switch {
			case tokensErr != nil:
				offers[i].withheld = Bypass
			case !complete:
				offers[i].withheld = Miss
				again, tags = append(again, i), append(tags, needed...)
			case !rows[n].Found() && len(needed) == 0: // It shows none of the tags whose change would create it.
				offers[i].withheld = Miss
			}
		}
		open = again
	}
	return offers, nil
}

// expectedTags is the double check for tagged rows. For those that are still
// missing, it returns the tags of the key and the ones that they had last time.
func (c *Cache) expectedTags(ctx context.Context, claim *claim) (tags []string) {
	if len(unanswered(claim.keys, claim.results)) == 0 {
		return nil
	}
	entries, _ := c.lookup(ctx, claim.keys)
	for i, e := range entries {
		if e.answered() && !claim.refresh {
			claim.results[i] = collapsed(e.Row)
		} else {
			tags = slices.Concat(tags, c.kind.tagsOfKey(claim.keys[i]), tagsOf(e.tokens))
		}
	}
	return tags
}

func (c *Cache) takeTokens(ctx context.Context, tags []string) (map[string]string, error) {
	if len(tags) == 0 {
		return nil, nil
	}
	ctx, end := c.opts.Trace(ctx, StepTokens)
	defer end()
	cmds, nonce := make([]redis.Cmder, len(tags)), rand.Text()
	for i, tag := range tags {
		cmds[i] = tokenScript.Cmd(ctx, c.entryKey(tag), tagFormat, nonce, c.opts.ShortTTL.Milliseconds())
	}
	err := c.link.Send(ctx, link.Rebuilds, cmds...)
	c.reportErr(StepTokens, err)
	taken := make(map[string]string, len(tags))
	for i, tag := range tags {
		taken[tag], _ = cmds[i].(*redis.Cmd).Text()
	}
	return taken, err
}

// keepTags makes the tags live as long as a row that depends on them. Their tokens stay.
func (c *Cache) keepTags(ctx context.Context, tokens []token, life time.Duration) (cmds []redis.Cmder) {
	for _, t := range tokens {
		cmds = append(cmds, redis.NewBoolCmd(ctx, "pexpire", c.entryKey(t.tag), life.Milliseconds(), "gt"))
	}
	return cmds
}

func pick(taken map[string]string, tags []string) (tokens []token, complete bool) {
	for _, tag := range tags {
		if taken[tag] != "" {
			tokens = append(tokens, token{tag, taken[tag]})
		}
	}
	return tokens, len(tokens) == len(tags)
}

func tagsOf(tokens []token) (tags []string) {
	for _, t := range tokens {
		tags = append(tags, t.tag)
	}
	return tags
}

func distinct(tags []string) []string {
	slices.Sort(tags)
	return slices.Compact(tags)
}
