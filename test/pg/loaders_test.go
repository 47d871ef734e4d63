package pg_test

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"testing"

	"github.com/jackc/pgx/v5"

	"example.com/shelflife"
	"example.com/shelflife/pg"
)

func TestEveryWayToAskFindsItsRows(t *testing.T) {
	t.Parallel()
	const sql = `SELECT title FROM books WHERE id = $1; -- by id`
	w, ctx := newBookshop(t), t.Context()
	hub, db := openInstance(w, nil, shelflife.Options{})
	for name, load := range map[string]func(context.Context, pg.Querier, int) (string, error){
		"row": func(ctx context.Context, q pg.Querier, id int) (title string, err error) {
			err = q.QueryRow(ctx, sql, id).Scan(&title)
			return title, err
		},
		"simple": func(ctx context.Context, q pg.Querier, id int) (title string, err error) {
			err = q.QueryRow(ctx, sql, pgx.QueryExecModeSimpleProtocol, id).Scan(&title)
			return title, err
		},
		"batch": func(ctx context.Context, q pg.Querier, id int) (title string, err error) {
			var batch pgx.Batch
			batch.Queue(`SELECT 1`)
			batch.Queue(sql, id).QueryRow(func(row pgx.Row) error { return row.Scan(&title) })
			err = q.SendBatch(ctx, &batch).Close()
			return title, err
		},
	} {
		var loaded []int
		titles := shelflife.Define(hub, name, pg.One(db, func(ctx context.Context, q pg.Querier, id int) (string, error) {
			loaded = append(loaded, id)
			return load(ctx, q, id)
		}))
		w.Exec(`DELETE FROM books WHERE id = 3`)
		w.OK(hub.Sync(ctx))
		_, err := titles.GetMany(ctx, []int{1, 2, 3})
		w.OK(err)

		w.Exec(`UPDATE books SET title = $1 WHERE id = 1`, name)
		w.Exec(`INSERT INTO books VALUES (3, 1, 'three')`)
		w.OK(hub.Sync(ctx))
		loaded = nil
		got, err := titles.GetMany(ctx, []int{1, 2, 3})
		w.OK(err)
		if slices.Sort(loaded); !maps.Equal(got, map[int]string{1: name, 2: "two", 3: "three"}) || !slices.Equal(loaded, []int{1, 3}) {
			t.Errorf("%s: got %v from loads of %v", name, got, loaded)
		}
	}
}

func TestBatchDependsOnAllItReadUnlessItHasAKeyColumn(t *testing.T) {
	t.Parallel()
	w, ctx := newBookshop(t), t.Context()
	hub, db := openInstance(w, nil, shelflife.Options{})
	for column, want := range map[string][]int{"": {1, 2}, "books.id": {1}} {
		var loaded []int
		titles := shelflife.Define(hub, "titles"+strconv.Itoa(len(want)), pg.Loader(db, func(ctx context.Context, q pg.Querier, ids []int) (map[int]string, error) {
			loaded = slices.Sorted(slices.Values(ids))
			found, id, title := map[int]string{}, 0, ""
			rows, _ := q.Query(ctx, `SELECT id, title FROM books WHERE id = ANY ($1)`, ids)
			_, err := pgx.ForEachRow(rows, []any{&id, &title}, func() error { found[id] = title; return nil })
			return found, err
		}), shelflife.Spec[int, string]{KeyColumn: column})
		_, err := titles.GetMany(ctx, []int{1, 2})
		w.OK(err)

		// pg.Tx stands in for a pgx.Tx, also as the parent of a nested transaction.
		w.OK(pg.Write(ctx, hub, openPool(w, w.PrimaryURL), func(tx pg.Tx) error {
			return pgx.BeginFunc(ctx, pgx.Tx(tx), func(nested pgx.Tx) error {
				_, err := nested.Exec(ctx, `UPDATE books SET title = $1 WHERE id = 1`, column)
				return err
			})
		}))
		got, err := titles.GetMany(ctx, []int{1, 2})
		w.OK(err)
		if !maps.Equal(got, map[int]string{1: column, 2: "two"}) || !slices.Equal(loaded, want) {
			t.Errorf("with KeyColumn %q: got %v from a load of %v, want one of %v", column, got, loaded, want)
		}
	}
}
