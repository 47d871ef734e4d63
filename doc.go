// Package shelflife caches the results of your queries, in memory and in Redis, and never serves
// one that is older than the last acknowledged write, on any instance.
//
// # Watch your tables
//
// Put the SQL that pg.Watch returns in a migration. It adds the log, which is a table, and a
// trigger that records each change there, inside the writer's own transaction.
//
//	fmt.Println(pg.Watch("books", "authors"))
//
// # Define a cache
//
// A service has one [Hub], and defines its caches at start. The loader is an ordinary query.
// Package pg sees each statement that it runs, and works out which rows the value depends on.
//
//	db, err := pg.New(ctx, pool, pg.Options{})
//	hub, err := shelflife.New(redisClient, shelflife.Options{Prefix: "bookshop", Log: db})
//
//	shelves := shelflife.Define(hub, "shelf", pg.One(db, func(ctx context.Context, q pg.Querier, author int64) ([]Book, error) {
//		return sqlc.New(q).BooksByAuthor(ctx, author)
//	}))
//
//	books, err := shelves.Get(ctx, 42)
//
// # Write as you did before
//
// Use any driver and any transaction. A commit shows on every instance within 100 ms. To have it
// show before you acknowledge it, call [Hub.Sync], or let [Hub.Middleware] do that for every request.
//
//	router.Use(hub.Middleware)
//
// # See what it found
//
// [Hub.Report] lists each statement with its dependencies. One that is not understood depends on
// its whole tables, or is not cached, so it can cost loads but cannot be stale.
//
// docs/library.md is the guide, and docs/design.md explains the protocol.
package shelflife
