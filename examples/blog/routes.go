package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"log"
	"net/http"
	"strconv"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5/pgconn"

	"example.com/shelflife"
	"example.com/shelflife/examples/blog/store"
)

func routes(cached caches, queries *store.Queries) *http.ServeMux {
	mux := http.NewServeMux()
	handle(mux, "GET /articles/{id}", func(ctx context.Context, r request) (store.ArticleRow, error) {
		return cached.article.Get(ctx, r.id)
	})
	handle(mux, "GET /articles/{id}/comments", func(ctx context.Context, r request) ([]store.CommentsRow, error) {
		return cached.comments.Get(ctx, r.id)
	})
	handle(mux, "GET /feed", func(ctx context.Context, r request) ([]store.FeedRow, error) {
		return cached.feed.Get(ctx, store.FeedParams{Viewer: r.viewer, Page: r.page})
	})

	handle(mux, "POST /users", func(ctx context.Context, r request) (int64, error) {
		return queries.SignUp(ctx, r.text)
	})
	handle(mux, "POST /articles", func(ctx context.Context, r request) (int64, error) {
		return queries.Publish(ctx, store.PublishParams{AuthorID: r.viewer, Title: r.text})
	})
	handle(mux, "POST /articles/{id}/comments", func(ctx context.Context, r request) (struct{}, error) {
		return struct{}{}, queries.Comment(ctx, store.CommentParams{ArticleID: r.id, AuthorID: r.viewer, Body: r.text})
	})
	handle(mux, "POST /articles/{id}/favorite", func(ctx context.Context, r request) (struct{}, error) {
		return struct{}{}, queries.Favorite(ctx, store.FavoriteParams{UserID: r.viewer, ArticleID: r.id})
	})
	handle(mux, "POST /users/{id}/follow", func(ctx context.Context, r request) (struct{}, error) {
		return struct{}{}, queries.Follow(ctx, store.FollowParams{FollowerID: r.viewer, AuthorID: r.id})
	})
	return mux
}

// A request has the path's id, and the parameters viewer, page and text.
// A real service would take the viewer from a session.
type request struct {
	id, viewer, page int64
	text             string
}

func parse(r *http.Request) (request, error) {
	number := func(text string) (int64, error) { return strconv.ParseInt(cmp.Or(text, "0"), 10, 32) }
	id, badID := number(r.PathValue("id"))
	viewer, badViewer := number(r.FormValue("viewer"))
	page, badPage := number(r.FormValue("page"))
	return request{id, viewer, page, r.FormValue("text")}, errors.Join(badID, badViewer, badPage)
}

func handle[V any](mux *http.ServeMux, pattern string, answer func(context.Context, request) (V, error)) {
	mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		parsed, err := parse(r)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		value, err := answer(r.Context(), parsed)
		refusal, _ := errors.AsType[*pgconn.PgError](err)
		switch {
		case err == nil:
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(value) // It fails only if the client has gone.
		case errors.Is(err, shelflife.ErrNotFound):
			http.NotFound(w, r)
		case refusal != nil && (pgerrcode.IsIntegrityConstraintViolation(refusal.Code) || pgerrcode.IsDataException(refusal.Code)):
			http.Error(w, refusal.Message, http.StatusUnprocessableEntity)
		default:
			log.Print(err)
			http.Error(w, "try again later", http.StatusServiceUnavailable)
		}
	})
}
