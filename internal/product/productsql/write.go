package productsql

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"example.com/shelflife/internal/postgres"
	"example.com/shelflife/internal/product"
)

// The owner of the table may have given it triggers, rules and policies that skip a statement or
// change its effect. So each write reads the row back, and answers by what it finds there.
const (
	fieldValues = `($1, $2, $3, $4, $5::bigint, $6, $7::bigint, $8::boolean, $9::text[], $10::text::json, nullif($11::bigint, 0), $12)`
	insertSQL   = `INSERT INTO products (` + fieldColumns + `) VALUES ` + fieldValues + ` RETURNING id::bigint`

	// The trigger raise_version overrides this. It keeps ETags true if that trigger is gone.
	nextVersion = `version = version + 1, updated_at = clock_timestamp()`
	updateSQL   = `UPDATE products SET (` + fieldColumns + `) = ` + fieldValues + `, ` + nextVersion + ` WHERE id = $13::bigint`
	adjustSQL   = `UPDATE products SET stock = coalesce(stock, 0) + $2::bigint, ` + nextVersion + `
		WHERE id = $1::bigint AND coalesce(stock, 0) + $2::bigint <= $3::bigint AND CASE stock_policy::text
			WHEN 'uncounted' THEN false
			WHEN 'backorder' THEN coalesce(stock, 0) + $2::bigint >= -$3::bigint
			ELSE coalesce(stock, 0) + $2::bigint >= 0 END`
)

func paramsOf(f product.Fields) params {
	return params{f.SKU, f.Name, f.Description, f.Category, f.PriceMinor, f.Currency,
		f.Stock, f.Active, f.Images, string(f.Attributes), f.CompareAtMinor, f.StockPolicy.String()}
}

// queueRead has the next flush read the product that r names into p, if there is one.
func (t *tx) queueRead(p *product.Product, r product.Ref) {
	sql, args := findSQL(r)
	t.queued.Queue(sql, args...).Query(func(rows pgx.Rows) error { return scanFirst(rows, p) })
}

// queueLock is queueRead, after which nobody else can change the product. The writer knows it as r.
func (t *tx) queueLock(p *product.Product, id int64, r product.Ref) {
	t.queued.Queue(selectByID+" FOR NO KEY UPDATE", id).Query(func(rows pgx.Rows) error {
		err := scanFirst(rows, p)
		if postgres.Code(err) == pgerrcode.LockNotAvailable {
			return &product.LockedError{Ref: r, Cause: err}
		}
		return err
	})
}

// queueAdjust adds delta to the stock if it is counted and stays within its limits, and reads the product back.
func (t *tx) queueAdjust(after *product.Product, id, delta int64) {
	t.queued.Queue(adjustSQL, id, delta, int64(product.MaxInteger))
	t.queueRead(after, product.Ref{ID: id})
}

func scanFirst(rows pgx.Rows, p *product.Product) (err error) {
	if *p, err = pgx.CollectOneRow(rows, scanProduct); errors.Is(err, pgx.ErrNoRows) {
		return nil
	}
	return err
}

func (t *tx) Read(ctx context.Context, r product.Ref) (p product.Product, err error) {
	t.queueRead(&p, r)
	err = t.flush(ctx)
	return p, err
}

// Lock takes the rows in the order of their ids, as every writer does, so that none deadlock.
func (t *tx) Lock(ctx context.Context, refs []product.Ref) ([]product.Product, error) {
	named := make([]product.Product, len(refs))
	var order []int
	for i, r := range refs {
		if named[i].ID = r.ID; r.SKU != "" {
			t.queueRead(&named[i], r)
		}
		order = append(order, i)
	}
	if slices.ContainsFunc(refs, func(r product.Ref) bool { return r.SKU != "" }) {
		if err := t.flush(ctx); err != nil {
			return nil, err
		}
	}
	order = slices.DeleteFunc(order, func(i int) bool { return refs[i].SKU != "" && !named[i].Exists() })
	slices.SortFunc(order, func(i, j int) int { return cmp.Compare(named[i].ID, named[j].ID) })

	locked := make([]product.Product, len(refs))
	for _, i := range order {
		t.queueLock(&locked[i], named[i].ID, refs[i])
	}
	if err := t.flush(ctx); err != nil {
		return nil, err
	}
	for i, p := range locked {
		switch r := refs[i]; {
		case r.SKU != "" && named[i].Exists() && p.Exists() && p.SKU != named[i].SKU:
			return nil, &raceError{&product.Error{Code: product.Unavailable, Message: fmt.Sprintf("the SKU %q keeps passing from one product to another", r.SKU)}}
		case !p.Exists() && (r.SKU == "" || named[i].Exists()):
			if err := t.confirmAbsent(ctx, r); err != nil {
				return nil, err
			}
		}
	}
	return locked, nil
}

// confirmAbsent follows a lock that found nothing. A policy for updates hides a row from locks, but not from reads.
func (t *tx) confirmAbsent(ctx context.Context, r product.Ref) error {
	p, err := t.Read(ctx, r)
	if err == nil && p.Exists() { // or it has only just been created
		return &raceError{overruled(fmt.Sprintf("keeps product %d from being written", p.ID))}
	}
	return err
}

func (t *tx) Insert(ctx context.Context, f product.Fields) (p product.Product, err error) {
	var ids []int64
	t.queued.Queue(insertSQL, paramsOf(f)...).Query(func(rows pgx.Rows) (err error) {
		ids, err = pgx.CollectRows(rows, pgx.RowTo[int64])
		return err
	})
	if p, err = t.Read(ctx, product.Ref{SKU: f.SKU}); err == nil && len(ids) > 0 && p.ID != ids[0] { // A trigger has changed the SKU.
		p, err = t.Read(ctx, product.Ref{ID: ids[0]})
	}
	if err != nil {
		return p, err
	}
	if len(ids) == 0 || !p.Exists() {
		return p, overruled("skipped or hid the new product")
	}
	t.wrote = append(t.wrote, p)
	return p, nil
}

func (t *tx) Update(ctx context.Context, before product.Product, f product.Fields) (product.Product, error) {
	t.queued.Queue(updateSQL, append(paramsOf(f), before.ID)...)
	after, err := t.Read(ctx, product.Ref{ID: before.ID})
	if err != nil {
		return after, err
	}
	return after, t.updated(before, after)
}

// updated notes an update, if it did happen.
func (t *tx) updated(before, after product.Product) error {
	if after.Version <= before.Version {
		return overruled(fmt.Sprintf("skipped or undid the update of product %d", before.ID))
	}
	t.wrote = append(t.wrote, after)
	return nil
}

// AddStock sends the update with the lock, so that a hot row is held for one round trip. A refusal rolls it back.
func (t *tx) AddStock(ctx context.Context, id, delta int64, check func(product.Product) error) (after product.Product, err error) {
	var before product.Product
	r := product.Ref{ID: id}
	t.queueLock(&before, id, r)
	t.queueAdjust(&after, id, delta)
	if err = t.flush(ctx); !before.Exists() {
		if err == nil {
			err = t.confirmAbsent(ctx, r)
		}
		return after, cmp.Or(err, r.NotFound())
	}
	if err := cmp.Or(check(before), err); err != nil {
		return after, err
	}
	return after, t.adjusted(before, after, delta)
}

func (t *tx) AddStocks(ctx context.Context, before []product.Product, items []product.Adjustment) ([]product.Product, error) {
	after := make([]product.Product, len(before))
	for i, p := range before {
		t.queueAdjust(&after[i], p.ID, items[i].Delta)
	}
	if err := t.flush(ctx); err != nil {
		return nil, err
	}
	for i := range before {
		if err := t.adjusted(before[i], after[i], items[i].Delta); err != nil {
			return nil, err
		}
	}
	return after, nil
}

// adjusted is updated, for a write whose whole meaning is its delta: with another stock it would oversell.
func (t *tx) adjusted(before, after product.Product, delta int64) error {
	if before.StockPolicy == product.Uncounted {
		return nil
	}
	if err := t.updated(before, after); err != nil {
		return err
	}
	if after.Stock != before.Stock+delta {
		return overruled(fmt.Sprintf("gave product %d another stock than was asked for", before.ID))
	}
	return nil
}

func (t *tx) Delete(ctx context.Context, p product.Product) error {
	t.queued.Queue(`DELETE FROM products WHERE id = $1::bigint`, p.ID)
	switch after, err := t.Read(ctx, product.Ref{ID: p.ID}); {
	case err != nil:
		return err
	case after.Exists():
		return overruled(fmt.Sprintf("kept product %d from being deleted", p.ID))
	}
	t.wrote = append(t.wrote, product.Product{ID: p.ID})
	return nil
}

func (t *tx) MarkSeeded(ctx context.Context) (first bool, err error) {
	t.queued.Queue(`SET LOCAL lock_timeout = 0`)
	t.queued.Queue(`INSERT INTO samples_seeded DEFAULT VALUES ON CONFLICT DO NOTHING`).Exec(func(tag pgconn.CommandTag) error {
		first = tag.RowsAffected() == 1
		return nil
	})
	err = t.flush(ctx)
	return first, err
}
