package product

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

func (f Fields) params() params {
	return params{f.SKU, f.Name, f.Description, f.Category, f.PriceMinor, f.Currency,
		f.Stock, f.Active, f.Images, string(f.Attributes), f.CompareAtMinor, f.StockPolicy.String()}
}

// queueRead has the next flush read the product that r names into p, if there is one.
func (t *tx) queueRead(p *Product, r ref) {
	sql, args := r.find()
	t.queued.Queue(sql, args...).Query(func(rows pgx.Rows) error { return scanFirst(rows, p) })
}

// queueLock is queueRead, after which nobody else can change the product. The writer knows it as r.
func (t *tx) queueLock(p *Product, id int64, r ref) {
	t.queued.Queue(selectByID+" FOR NO KEY UPDATE", id).Query(func(rows pgx.Rows) error {
		err := scanFirst(rows, p)
		if postgres.Code(err) == pgerrcode.LockNotAvailable {
			return &lockedError{ref: r, cause: err}
		}
		return err
	})
}

// queueAdjust adds delta to the stock if it is counted and stays within its limits, and reads the product back.
func (t *tx) queueAdjust(after *Product, id, delta int64) {
	t.queued.Queue(adjustSQL, id, delta, int64(MaxInteger))
	t.queueRead(after, ref{id: id})
}

func scanFirst(rows pgx.Rows, p *Product) (err error) {
	if *p, err = pgx.CollectOneRow(rows, scanProduct); errors.Is(err, pgx.ErrNoRows) {
		return nil
	}
	return err
}

func (t *tx) read(ctx context.Context, r ref) (p Product, err error) {
	t.queueRead(&p, r)
	err = t.flush(ctx)
	return p, err
}

func (t *tx) lock(ctx context.Context, r ref) (Product, error) {
	products, err := t.lockAll(ctx, []ref{r})
	if err != nil {
		return Product{}, err
	}
	return products[0], nil
}

// lockAll returns the product that each of refs names, or the zero one. It locks
// them in the order of their ids, as every writer does, so that none deadlock.
func (t *tx) lockAll(ctx context.Context, refs []ref) ([]Product, error) {
	named := make([]Product, len(refs))
	var order []int
	for i, r := range refs {
		if named[i].ID = r.id; r.sku != "" {
			t.queueRead(&named[i], r)
		}
		order = append(order, i)
	}
	if slices.ContainsFunc(refs, func(r ref) bool { return r.sku != "" }) {
		if err := t.flush(ctx); err != nil {
			return nil, err
		}
	}
	order = slices.DeleteFunc(order, func(i int) bool { return refs[i].sku != "" && !named[i].exists() })
	slices.SortFunc(order, func(i, j int) int { return cmp.Compare(named[i].ID, named[j].ID) })

	locked := make([]Product, len(refs))
	for _, i := range order {
		t.queueLock(&locked[i], named[i].ID, refs[i])
	}
	if err := t.flush(ctx); err != nil {
		return nil, err
	}
	for i, p := range locked {
		switch r := refs[i]; {
		case r.sku != "" && named[i].exists() && p.exists() && p.SKU != named[i].SKU:
			return nil, &raceError{&Error{Code: Unavailable, Message: fmt.Sprintf("the SKU %q keeps passing from one product to another", r.sku)}}
		case !p.exists() && (r.sku == "" || named[i].exists()):
			if err := t.confirmAbsent(ctx, r); err != nil {
				return nil, err
			}
		}
	}
	return locked, nil
}

// confirmAbsent follows a lock that found nothing. A policy for updates hides a row from locks, but not from reads.
func (t *tx) confirmAbsent(ctx context.Context, r ref) error {
	p, err := t.read(ctx, r)
	if err == nil && p.exists() { // or it has only just been created
		return &raceError{overruled(fmt.Sprintf("keeps product %d from being written", p.ID))}
	}
	return err
}

func (t *tx) insert(ctx context.Context, f Fields) (p Product, err error) {
	var ids []int64
	t.queued.Queue(insertSQL, f.params()...).Query(func(rows pgx.Rows) (err error) {
		ids, err = pgx.CollectRows(rows, pgx.RowTo[int64])
		return err
	})
	if p, err = t.read(ctx, ref{sku: f.SKU}); err == nil && len(ids) > 0 && p.ID != ids[0] { // A trigger has changed the SKU.
		p, err = t.read(ctx, ref{id: ids[0]})
	}
	if err != nil {
		return p, err
	}
	if len(ids) == 0 || !p.exists() {
		return p, overruled("skipped or hid the new product")
	}
	t.wrote = append(t.wrote, p)
	return p, nil
}

func (t *tx) update(ctx context.Context, before Product, f Fields) (Product, error) {
	t.queued.Queue(updateSQL, append(f.params(), before.ID)...)
	after, err := t.read(ctx, ref{id: before.ID})
	if err != nil {
		return after, err
	}
	return after, t.updated(before, after)
}

// updated notes an update, if it did happen.
func (t *tx) updated(before, after Product) error {
	if after.Version <= before.Version {
		return overruled(fmt.Sprintf("skipped or undid the update of product %d", before.ID))
	}
	t.wrote = append(t.wrote, after)
	return nil
}

func (t *tx) delete(ctx context.Context, p Product) error {
	t.queued.Queue(`DELETE FROM products WHERE id = $1::bigint`, p.ID)
	switch after, err := t.read(ctx, ref{id: p.ID}); {
	case err != nil:
		return err
	case after.exists():
		return overruled(fmt.Sprintf("kept product %d from being deleted", p.ID))
	}
	t.wrote = append(t.wrote, Product{ID: p.ID})
	return nil
}

// markSeeded reports whether this is the first transaction to add the samples. It waits for one that is at it.
func (t *tx) markSeeded(ctx context.Context) (first bool, err error) {
	t.queued.Queue(`SET LOCAL lock_timeout = 0`)
	t.queued.Queue(`INSERT INTO samples_seeded DEFAULT VALUES ON CONFLICT DO NOTHING`).Exec(func(tag pgconn.CommandTag) error {
		first = tag.RowsAffected() == 1
		return nil
	})
	err = t.flush(ctx)
	return first, err
}
