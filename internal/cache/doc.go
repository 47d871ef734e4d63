// Package cache keeps database rows in Redis, and never serves one that is
// older than the last acknowledged write.
//
// There are three calls: [Cache.Read], [Cache.ReadMany] and [Cache.Write].
//
// # Your duties
//
//   - Every row has a version, from 1, that rises with each change.
//   - A key is not reused after its row is deleted. If it is, reads stay right,
//     but the new row goes uncached for up to [Options.ShortTTL].
//   - The [Loader] is fresh: it sees every commit that finished before it was called.
//   - Every change goes through Write, or is passed to [Cache.Invalidate] afterwards.
//   - The Redis client has ContextTimeoutEnabled, and reads from masters only.
//
// # The protocol
//
// An entry is one Redis hash. Beside the data it holds a floor, the highest
// version that anyone has seen, and while a rebuild is under way, a ticket.
// Three scripts change it:
//
//	begin        a reader takes the ticket, before it loads the row
//	fill         it stores the row, if the ticket stands and the floor allows
//	invalidate   a writer, after its commit, drops data and ticket and raises the floor
//
// A reader that loaded a row before a write has lost its ticket by the time
// that write is acknowledged, so it cannot store the old row. Eviction takes
// the ticket with the entry, which makes it harmless too.
//
// A hit may be kept in memory. The writer appends its keys to a journal and
// then waits one lease, and an instance serves a copy only within one lease of
// having read that journal: see package journal. A row may also depend on tags,
// which end many rows with one invalidation: see [Kind].
//
// Locks only save work: the mutex makes a stampede cost one load, and the
// read/write lock keeps a rebuild from loading a row that is about to change.
// Every wait for a lock is bounded, and the caller then goes on without it.
package cache
