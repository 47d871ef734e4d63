// Package shelflife caches values in Redis and in memory, and never serves one
// that is older than the last acknowledged write, on any instance.
//
//	hub, err := shelflife.New(redisClient, shelflife.Options{Prefix: "shop"})
//	profiles := shelflife.Define(hub, "profile", loadProfiles)
//
//	profile, err := profiles.Get(ctx, 42)
//
//	deferred, err := hub.Write(ctx, func(ctx context.Context, touch shelflife.Touch) error {
//		touch(profiles.Key(42))
//		_, err := db.ExecContext(ctx, `UPDATE users SET name = 'Lan' WHERE id = 42`)
//		return err
//	})
//
// # Your duties
//
//   - A [Loader] is fresh: it sees every commit that finished before it was called.
//   - Every change goes through [Hub.Write], and touches the keys and tags that it affects.
//
// Package shelflifetest checks both on your own code. What is changed behind
// the cache's back stays cached until its TTL, unless [Hub.Follow] carries it
// from the database's log. Package pg does that for Postgres, and has
// transactions and fresh reads from a replica for users of pgx.
//
// docs/library.md is the guide, and docs/consistency.md explains the protocol.
package shelflife
