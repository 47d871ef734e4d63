//go:build slow

package guards_test

var tagGuards = []mutation{
	{
		"comparing tokens", "internal/cache/tags.go",
		[]edit{{"return !standing[t]", "return false"}},
		"test/cache", "TestHitComparesItsTokens", wrongRead,
	},
	{
		"taking the tokens before the load", "internal/cache/tags.go",
		[]edit{{"var again []int", "var again []int\ntaken, _ = c.takeTokens(ctx, distinct(append(tags, rows[0].Tags...)))"}},
		"test/cache", "TestTokensAreTakenBeforeTheLoad", wrongRead,
	},
	{
		"withholding a load that revealed a tag", "internal/cache/tags.go",
		[]edit{{"case !complete:", "case !complete && false:"}},
		"test/cache", "TestTokensAreTakenBeforeTheLoad", wrongRead,
	},
	{
		"the time in the token", "internal/cache/token.lua",
		[]edit{{" .. ':' .. table.concat(redis.call('TIME'), '.')", ""}},
		"test/cache", "TestTokenNeverRepeats", wrongRead,
	},
	{
		"withholding a not-found that has no tags", "internal/cache/tags.go",
		[]edit{{"len(needed) == 0:", "false:"}},
		"test/cache", "TestNotFoundWithoutItsTagsIsNotStored", wrongRead,
	},
	{
		"the tags of a near copy", "internal/cache/near.go",
		[]edit{{"range hit.tokens", "range hit.tokens[:0]"}},
		"test/cache", "TestNearCopyEndsWithItsTag", wrongRead,
	},
}
