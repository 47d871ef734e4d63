//go:build slow

package guards_test

const (
	cacheTests = "test/cache"
	judgeFile  = "internal/cache/judge.go"
	extraLoads = "loads, not"
)

var protocolGuards = []mutation{
	{
		"the lease", "read.go",
		[]edit{{"!h.lease.Load().holds(began) || ", ""}},
		cacheTests, "TestCommitOfAnotherProgramShowsOnceTheLeaseHasEnded", wrongRead,
	},
	{
		"counting the lease from the request", "lease.go",
		[]edit{{"until := sent.Add(", "until := time.Now().Add("}},
		cacheTests, "TestLeaseCountsFromThePollsRequest", wrongRead,
	},
	{
		"needing an unmarked row for a lease", "lease.go",
		[]edit{{"h.isUnmarkedMember(poll)", "true"}},
		cacheTests, "TestPollGrantsNoLeaseWithoutAnUnmarkedRow", "no Sync would wait for",
	},
	{
		"sharing only a later poll", "internal/cache/flight/flight.go",
		joinRunningCall,
		cacheTests, "TestReadDoesNotShareAnOlderPoll", wrongRead,
	},
	{
		"sharing only a later load", "internal/cache/flight/flight.go",
		joinRunningCall,
		cacheTests, "TestReadAfterAWriteDoesNotShareAnOlderLoad", wrongRead,
	},
	{
		"outwaiting a silent member", "sync.go",
		[]edit{{"p.sent.Add(stretched(member.Lease))", "p.sent"}},
		cacheTests, "TestSyncOutwaitsTheLeaseOfAMemberThatDoesNotAnswer", wrongRead,
	},
	{
		"applying a message before answering it", "sync.go",
		[]edit{{"case h.judge.Hear(message.Poll):", "case true:"}},
		cacheTests, "TestMemberThatAnswersHasAppliedTheChanges", wrongRead,
	},
	{
		"refusing a message that leaves a gap", judgeFile,
		[]edit{{"if poll.Since > view.Clock() || poll.Schema", "if poll.Schema"}},
		cacheTests, "TestMessageThatLeavesAGapIsNotApplied", wrongRead,
	},
	{
		"the wait in a young era", "sync.go",
		[]edit{{"stretched(MaxLease) - p.Age", "0"}},
		cacheTests, "TestSyncInAYoungEraOutwaitsMembersWhoseRowsAreLost", wrongRead,
	},
	{
		"comparing eras", judgeFile,
		[]edit{{"if e.Era != view.Era || j.outdatedAt(e) != 0", "if e.Era == view.Era && j.outdatedAt(e) != 0"}},
		cacheTests, "TestNewEraOutdatesEveryEntry", wrongRead,
	},
	{
		"judging what Redis holds", "entry.go",
		[]edit{{"case c.hub.judge.Good(&e.Entry):", "case true:"}},
		cacheTests, "TestEntryThatRedisBringsBackIsRefused", wrongRead,
	},
	{
		"noting the clock before the load", "load.go",
		[]edit{{"load.Began.Version, true", "c.hub.judge.View().Version, true"}},
		cacheTests, "TestCommitDuringALoadOutdatesItsEntry", wrongRead,
	},
	{
		"judging what the replica gave", "load.go",
		[]edit{{"!judge.Good(&e.Entry)", "false"}},
		cacheTests, "TestLaggingReplicaServesOnlyWhatHasNotChanged", wrongRead,
	},
	{
		"doubting an error from the replica", "load.go",
		[]edit{{" && !c.mayBeFromLag(err, load, found)", ""}},
		cacheTests, "TestLoadersErrorFromALaggingReplicaIsNotBelieved", wrongRead,
	},
	{
		"dating a load from the replica no later than its start", "internal/cache/history.go",
		[]edit{{"return began.Version, true", "return version, true"}},
		cacheTests, "TestLoadFromTheReplicaIsNoNewerThanWhatItTookFromAnotherCache", wrongRead,
	},
	{
		"the insert position", "pg/log.go",
		[]edit{{"pg_current_wal_insert_lsn()", "pg_current_wal_flush_lsn()"}},
		cacheTests, "TestCommitThatIsNotFlushedYetIsNotMissedOnTheReplica", wrongRead,
	},
	{
		"looking up the transactions that were open", "pg/log.sql",
		[]edit{{"WHERE pg_visible_in_snapshot(was_open, pg_current_snapshot())", "WHERE false"}},
		cacheTests, "TestTransactionThatCommitsOutOfOrderIsNotMissed", wrongRead,
	},
	{
		"noticing a pruned place", "pg/log.go",
		[]edit{{" || since.Clock() < p.pruned.Clock()", ""}},
		cacheTests, "TestInstanceWhosePlaceWasPrunedDropsWhatItKnows", wrongRead,
	},
	{
		"pruning by a snapshot", "pg/log.go",
		[]edit{{" AND pg_visible_in_snapshot(xid, (SELECT pruned FROM shelflife_era))", ""}},
		cacheTests, "TestPruningSparesATransactionThatWasOpen", wrongRead,
	},
	{
		"noticing a poll that was cut short", "pg/log.go",
		[]edit{{"len(xids) == mostChanges", "false"}},
		cacheTests, "TestPollWithTooManyChangesDropsWhatTheInstanceKnows", wrongRead,
	},
	{
		"reading the catalogs after any commit", "pg/log.sql",
		[]edit{{" OR since::text <> pg_current_snapshot()::text", ""}},
		cacheTests, "TestSchemaChangeOutdatesOnlyWhatReadThatTable", wrongRead,
	},
	{
		"the schema's fingerprints", "pg/log.sql",
		[]edit{{"IF actual_sum <> recorded_sum THEN", "IF false THEN"}},
		cacheTests, "TestSchemaChangeOutdatesOnlyWhatReadThatTable", wrongRead,
	},

	// These save work. Reads stay right without them.
	{
		"the mutex", "read.go",
		[]edit{{`+":mutex"`, `+time.Now().String()`}},
		cacheTests, "TestStampedeOnThreeInstancesLoadsOnce", extraLoads,
	},
	{
		"the double check", "read.go",
		[]edit{{" || appeared() {", " {"}},
		cacheTests, "TestDoubleCheckSkipsTheLoad", extraLoads,
	},
	{
		"the read lock", "read.go",
		[]edit{{`h.redisKey(key, "rw")`, `h.redisKey(key, "other")`}},
		cacheTests, "TestRebuildWaitsForAWriteInProgress", extraLoads,
	},
	{
		"joining the read lock's line only with the mutex", "internal/lock/rwmutex.lua",
		[]edit{{"if KEYS[2] and", "if false and"}},
		cacheTests, "TestReaderThatWaitsForTheMutexTakesNoReadLock", "stand in line",
	},
	{
		"the store's check of the version", "internal/cache/store.lua",
		[]edit{{"return 0", ""}},
		cacheTests, "TestStoreRefusesAnOlderVersion", "replaced the newer",
	},
	{
		"the entry's snapshot", judgeFile,
		[]edit{{" && (clock < n.previous || !e.Sees(n.first, n.last))", ""}},
		cacheTests, "TestOneChangeCostsOneLoad", "answered by the tier miss",
	},
}

// joinRunningCall makes a flight.Group behave as singleflight does.
var joinRunningCall = []edit{{"g.next[key] = nil\n\tgo func", "g.next[key] = c\n\tgo func"}, {"c := g.next[key]\n", "var c *call[T]\n"}}
