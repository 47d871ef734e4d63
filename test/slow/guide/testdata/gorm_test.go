package main

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/redis/go-redis/v9"
	"gorm.io/driver/postgres"
	"gorm.io/gorm"

	"example.com/shelflife"
	"example.com/shelflife/pg"
)

func TestNestedTransactionsOfGORMShowOnAnotherInstance(t *testing.T) {
	ctx, url := t.Context(), os.Getenv("DATABASE_URL")
	pool := must(pgxpool.New(ctx, url))
	db := must(pg.New(ctx, pool, pg.Options{}))
	defer db.Close()
	client := redis.NewClient(must(redis.ParseURL(os.Getenv("REDIS_URL"))))
	options := shelflife.Options{Prefix: "gorm", Log: db, NearTTL: shelflife.MaxLease}
	writer, reader := must(shelflife.New(client, options)), must(shelflife.New(client, options))
	defer writer.Close()
	defer reader.Close()
	books := shelflife.Define(reader, "book", pg.One(db, loadBook))
	orm := must(gorm.Open(postgres.Open(url)))

	retitle := func(tx *gorm.DB, title string) error {
		return tx.Model(&Book{}).Where("isbn = ?", "gorm").Update("title", title).Error
	}
	handler := writer.Middleware(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		check(orm.Transaction(func(tx *gorm.DB) error {
			_ = tx.Transaction(func(tx *gorm.DB) error { return errors.Join(retitle(tx, "undone"), errors.New("refused")) })
			return tx.Transaction(func(tx *gorm.DB) error { return retitle(tx, r.FormValue("title")) })
		}))
	}))

	check(save(ctx, pool, "gorm", "first"))
	for _, title := range []string{"a", "b", "c"} {
		for must(books.Read(ctx, "gorm")).Tier != shelflife.Near {
			check(reader.Sync(ctx))
		}
		handler.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/?title="+title, nil))
		if got := must(books.Get(ctx, "gorm")).Title; got != title {
			t.Fatalf("got %q after the write of %q", got, title)
		}
	}
}
