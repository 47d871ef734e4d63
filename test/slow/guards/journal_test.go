//go:build slow

package guards_test

var journalGuards = []mutation{
	{
		"the append", "internal/cache/invalidate.go",
		[]edit{{"c.appendToJournal(ctx, dropped)", "c.appendToJournal(ctx, dropped[:0])"}},
		"test/cache", "TestEveryInvalidationReachesTheJournal", wrongRead,
	},
	{
		"appending after the invalidation", "internal/cache/invalidate.go",
		[]edit{{"c.appendToJournal(ctx, dropped)", "c.appendToJournal(ctx, dropped[:0])"}, {"var dropped []Row\n", "var dropped []Row\n_ = c.appendToJournal(ctx, page)\n"}},
		"test/cache", "TestAppendWaitsForTheInvalidation", wrongRead,
	},
	{
		"the writer's wait for the lease", "internal/cache/write.go",
		[]edit{{"outwaited := time.Now().Add(c.writeWait())", "outwaited := time.Now()"}},
		"test/cache", "TestWriterOutwaitsTheLease", wrongRead,
	},
	{
		"deleting a journal that takes no append", "internal/cache/journal/append.lua",
		[]edit{{"redis.call('DEL', journal)", ""}},
		"test/cache", "TestFullRedisDeletesTheJournal", wrongRead,
	},
	{
		"deferring a write that misses the journal", "internal/cache/invalidate.go",
		[]edit{{"appendErr != nil {", "false {"}},
		"test/cache", "TestWriteThatMissesTheJournalIsDeferred", "does not admit",
	},
	{
		"stamping before the lookup", "internal/cache/near.go",
		[]edit{{"c.journal.Anchor()", "w.stamp = c.journal.Stamp()\nc.journal.Anchor()"}},
		"test/cache", "TestCopyIsStampedBeforeItsLookup", wrongRead,
	},
	{
		"ending a copy with its entry", "internal/cache/refresh.go",
		[]edit{{"return hit.life\n", "return time.Hour\n"}},
		"test/cache", "TestCopyDoesNotOutliveItsEntry", wrongRead,
	},
	{
		"counting the lease from the request", "internal/cache/journal/reader.go",
		[]edit{{"r.until.Store(int64(p.sent + ", "r.until.Store(int64(Now() + "}},
		"test/cache", "TestLeaseCountsFromThePollsRequest", wrongRead,
	},
	{
		"applying before renewing", "internal/cache/journal/reader.go",
		[]edit{{"if r.catchUp(", "if r.until.Store(int64(p.sent + r.opts.Lease)); r.catchUp("}},
		"test/cache", "TestEntriesAreAppliedBeforeTheLeaseIsRenewed", wrongRead,
	},
	{
		"checking the stamp after the lease", "internal/cache/journal/reader.go",
		[]edit{{"r.covers(began) && r.unchanged(stamp, marks)", "r.covers(began)"}},
		"test/cache", "TestEveryInvalidationReachesTheJournal", wrongRead,
	},
	{
		"refusing an older poll", "internal/cache/journal/reader.go",
		[]edit{{"<-p.over\n", "<-p.over\nif true { return true }\n"}},
		"test/cache", "TestReadDoesNotJoinAnOlderPoll", wrongRead,
	},
	{
		"dropping the copies with a lost journal", "internal/cache/journal/poll.go",
		[]edit{{"r.VoidAll()\n\tr.seen = at", "r.seen = at"}},
		"test/cache", "TestLostJournalDropsEveryCopy", wrongRead,
	},
	{
		"the nonce", "internal/cache/journal/poll.go",
		[]edit{{"positionOf(entries[0]) != r.seen", "entries[0].ID != r.seen.id"}},
		"test/cache", "TestLostJournalDropsEveryCopy", wrongRead,
	},
	{
		"removing the journal last", "internal/cache/keyspace.go",
		[]edit{{"journal.Name(prefix)", `journal.Name("other")`}},
		"test/cache", "TestPurgeRemovesTheJournalLast", wrongRead,
	},
	{
		"distrusting the journal during an upgrade", "internal/cache/cache.go",
		[]edit{{"return !opts.Upgrading()", "return true"}},
		"test/cache", "TestJournalIsNotTrustedBesideOlderWriters", wrongRead,
	},
}
