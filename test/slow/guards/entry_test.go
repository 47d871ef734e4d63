//go:build slow

package guards_test

// entryGuards are those of one entry, and of the reads and the relay around it.
var entryGuards = []mutation{
	{
		"the ticket", "internal/cache/fill.lua",
		[]edit{{"if ticket_stands and ", "if "}},
		"test/cache", "TestTicketStopsAPausedReaderAfterEviction", wrongRead,
	},
	{
		"the time in the ticket", "internal/cache/begin.lua",
		[]edit{{" .. ':' .. table.concat(redis.call('TIME'), '.')", ""}},
		"test/cache", "TestLateBeginCannotRestoreACancelledTicket", wrongRead,
	},
	{
		"sharing the ticket", "internal/cache/begin.lua",
		[]edit{{"if ticket and ticket ~= '' then", "if false then"}},
		"test/cache", "TestOverlappingRebuildsShareATicket", "cancelled an earlier one",
	},
	{
		"the floor", "internal/cache/fill.lua",
		[]edit{{" and tonumber(version) >= floor", ""}},
		"test/cache", "TestFloorKeepsReadsFromGoingBack", wrongRead,
	},
	{
		"raising the floor on a refused fill", "internal/cache/fill.lua",
		[]edit{{"if tonumber(version) > floor then", "if false then"}},
		"test/cache", "TestFloorKeepsReadsFromGoingBack", wrongRead,
	},
	{
		"always dropping the data", "internal/cache/invalidate.lua",
		[]edit{{"redis.call('HDEL', key, 'data', 'ticket')", "if tonumber(version) > floor then redis.call('HDEL', key, 'data', 'ticket') end"}},
		"test/cache", "TestVersionThatWentBackStillInvalidates", wrongRead,
	},
	{
		"dropping the data first", "internal/cache/invalidate.lua",
		[]edit{{"redis.call('HDEL', key, 'data', 'ticket')", ""}, {"return 1", "redis.call('HDEL', key, 'data', 'ticket') return 1"}},
		"test/cache", "TestFullRedisStillInvalidates", wrongRead,
	},
	{
		"the LSN check", "pg/position.go",
		[]edit{{" && p.LSN >= target.LSN", ""}},
		"test/cache", "TestMissDoesNotReadALaggingReplica", wrongRead,
	},
	{
		"the started-after rule", "internal/cache/flight/flight.go",
		[]edit{{"g.next[key] = nil\n\tgo func", "g.next[key] = c\n\tgo func"}, {"c := g.next[key]\n", "var c *call[T]\n"}},
		"test/cache", "TestReadAfterAWriteDoesNotJoinAnOlderLoad", wrongRead,
	},
	{
		"the writer's wait", "internal/cache/write.go",
		[]edit{{"outwaited := time.Now().Add(c.writeWait())", "outwaited := time.Now()"}},
		"test/cache", "TestWriterOutwaitsNearCopies", wrongRead,
	},
	{
		"timing near copies from the request", "internal/cache/near.go",
		[]edit{{"w.expires = w.outwaited - ", "w.outwaited = journal.Now() + c.opts.NearTTL\nw.expires = w.outwaited - "}},
		"test/cache", "TestReplyDelayedAcrossAWriteIsNotKeptNear", wrongRead,
	},
	{
		"the relay's wait for visibility", "pg/slot_stream.go",
		[]edit{{"s.awaitVisible(ctx, batch.xids)", "error(nil)"}},
		"test/relay", "TestRelayWaitsUntilTheCommitIsVisible", "stale read",
	},
	{
		"the rebuild mutex", "internal/cache/locks.go",
		[]edit{{`+ ":mutex"`, `+ time.Now().String()`}},
		"test/cache", "TestStampedeOnTwoInstancesLoadsOnce", "the database was read",
	},
}
