package main

import (
	"context"

	"example.com/shelflife"
	"example.com/shelflife/examples/blog/store"
	"example.com/shelflife/pg"
)

// watch is the SQL that makes each change to these tables reach the cache.
var watch = pg.Watch("users", "follows", "articles", "favorites", "comments")

type caches struct {
	article  *shelflife.Cache[int64, store.ArticleRow]
	comments *shelflife.Cache[int64, []store.CommentsRow]
	feed     *shelflife.Cache[store.FeedParams, []store.FeedRow] // The viewer is part of the key.
}

func defineCaches(hub *shelflife.Hub, db *pg.DB) caches {
	return caches{
		article:  shelflife.Define(hub, "article", query(db, (*store.Queries).Article)),
		comments: shelflife.Define(hub, "comments", query(db, (*store.Queries).Comments)),
		feed:     shelflife.Define(hub, "feed", query(db, (*store.Queries).Feed)),
	}
}

// query makes a loader of one of sqlc's methods.
func query[K comparable, V any](db *pg.DB, method func(*store.Queries, context.Context, K) (V, error)) shelflife.Loader[K, V] {
	return pg.One(db, func(ctx context.Context, q pg.Querier, key K) (V, error) { return method(store.New(q), ctx, key) })
}
