package cache

import (
	"context"
	"crypto/rand"
	_ "embed"

	"github.com/redis/go-redis/v9"

	"example.com/shelflife/internal/cache/link"
)

var (
	//go:embed entry.lua
	entrySource string
	//go:embed begin.lua
	beginSource string
	//go:embed fill.lua
	fillSource string
	//go:embed invalidate.lua
	invalidateSource string
	//go:embed token.lua
	tokenSource string

	beginScript      = link.NewScript(entrySource + beginSource)
	fillScript       = link.NewScript(entrySource + fillSource)
	invalidateScript = link.NewScript(entrySource + invalidateSource)
	tokenScript      = link.NewScript(entrySource + tokenSource)
)

// A claim is what a reader holds between begin and fill.
type claim struct {
	keys    []string
	results []Result          // of the keys whose data was there by now
	tickets map[string]string // of the others
	err     error
	refresh bool // the keys have data, which is about to expire

	held
}

// begin answers the keys that have data in this format, and takes a ticket for
// each of the others. The commands in ahead go first, in the same round trip.
func (c *Cache) begin(ctx context.Context, keys []string, format string, ahead ...redis.Cmder) *claim {
	ctx, end := c.opts.Trace(ctx, StepBegin)
	defer end()

	claim := &claim{keys: keys, results: make([]Result, len(keys)), tickets: map[string]string{}}
	if c.kind.tagged() {
		format = noFormat // Only a lookup can tell whether its tokens stand.
	}
	cmds, nonce := ahead, rand.Text()
	for _, key := range keys {
		cmds = append(cmds, beginScript.Cmd(ctx, c.entryKey(key), format, nonce, c.opts.ShortTTL.Milliseconds()))
	}
	if len(c.backlog.among(keys)) > 0 {
		claim.err = errOwed
	}
	_ = c.link.Send(ctx, link.Rebuilds, cmds...) // Each command has its error.

	for i, key := range keys {
		switch fields, err := cmds[len(ahead)+i].(*redis.Cmd).StringSlice(); {
		case err != nil:
			claim.err = err
		case len(fields) == 1:
			claim.tickets[key] = fields[0]
		default:
			row, _ := c.parseRow(key, fields[0], fields[1])
			claim.results[i] = collapsed(row)
		}
	}
	c.reportErr(StepBegin, claim.err)
	return claim
}

// noFormat is one that no entry has, so that begin gives a ticket whatever is there.
const noFormat = "\n"

// fill offers each row to Redis, and releases the claim's locks on the way. A failure costs only the caching.
func (c *Cache) fill(ctx context.Context, claim *claim, offers []offer) []Result {
	if len(offers) == 0 {
		return nil
	}
	ctx, end := c.opts.Trace(ctx, StepFill)
	defer end()

	var cmds []redis.Cmder
	fills := make([]*redis.Cmd, len(offers))
	for i, o := range offers {
		if !o.Found() {
			c.countAbsent(o.Key)
		}
		if o.withheld == "" {
			packed, life := c.kind.pack(o.Row), c.lifetime(o.Row)
			fills[i] = fillScript.Cmd(ctx, c.entryKey(o.Key), claim.tickets[o.Key],
				packed.Version, c.formatWith(o.tokens), packed.Data, life.Milliseconds(), c.opts.ShortTTL.Milliseconds())
			cmds = append(append(cmds, fills[i]), c.keepTags(ctx, o.tokens, life)...)
		}
	}
	_ = c.link.Send(ctx, link.Rebuilds, append(cmds, claim.takeReleases()...)...) // Each command has its error.

	results := make([]Result, len(offers))
	for i, o := range offers {
		results[i] = Result{Row: o.Row, Tier: Miss}
		if o.withheld != "" {
			results[i].Tier = o.withheld
		} else if stored, err := fills[i].Bool(); err != nil {
			results[i].Tier = Bypass
			c.reportErr(StepFill, err)
		} else if results[i].Stored = stored; stored {
			c.report(StepFill, OK)
		} else {
			c.report(StepFill, Refused)
		}
	}
	return results
}

// collapsed is the result of a miss whose row someone else has stored meanwhile.
func collapsed(row Row) Result {
	row.Source = string(Redis)
	return Result{Row: row, Tier: Miss, Collapsed: true}
}
