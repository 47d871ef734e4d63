package product

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5/pgconn"
)

// Match lists the versions at which a write may go ahead. Nil allows any; an empty list, none.
type Match []int64

func (m Match) check(p *Product) error {
	if m == nil || slices.Contains(m, p.Version) {
		return nil
	}
	return &Error{Code: Stale, CurrentVersion: p.Version,
		Message: fmt.Sprintf("product %d is at version %d, which is not the one that the request expects", p.ID, p.Version)}
}

// and narrows m to the version that a body names, if it names one.
func (m Match) and(version *int64) Match {
	switch {
	case version == nil:
		return m
	case m == nil || slices.Contains(m, *version):
		return Match{*version}
	default:
		return Match{}
	}
}

func (f Fields) params() params {
	return params{f.SKU, f.Name, f.Description, f.Category, f.PriceMinor, f.Currency,
		f.Stock, f.Active, f.Images, []byte(f.Attributes)}
}

const (
	fieldValues = `($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)`
	updateSQL   = `UPDATE products SET (` + fieldColumns + `) = ` + fieldValues + ` WHERE id = $11`
	adjustSQL   = `UPDATE products SET stock = stock + $2
		WHERE id = $1 AND stock + $2 BETWEEN 0 AND $3 AND ($4::bigint[] IS NULL OR version = ANY($4))`
)

var insertSQL = `INSERT INTO products (` + fieldColumns + `) SELECT $1::text, $2, $3, $4, $5, $6, $7, $8, $9, $10
	WHERE NOT EXISTS (SELECT FROM products WHERE ` + skuIs("$1") + `) ON CONFLICT (sku) DO NOTHING`

func (t *tx) insert(ctx context.Context, f Fields) (Written, error) {
	f = f.tidy(Fields{})
	for {
		if written, err := t.write(ctx, insertSQL, f.params()); err != nil || written.Data != nil {
			return written, err
		}
		if err := t.skuFree(ctx, f.SKU); err != nil {
			return Written{}, err
		}
		// The SKU's owner gave it up between the two statements.
	}
}

// update stores what edit makes of the product's present fields.
func (t *tx) update(ctx context.Context, id int64, match Match, edit func(Fields) (Fields, error)) (Written, error) {
	p, err := t.lock(ctx, id)
	if err != nil {
		return Written{}, err
	}
	if err := match.check(p); err != nil {
		return Written{}, err
	}
	f, err := edit(p.Fields)
	if err != nil {
		return Written{}, err
	}
	if f = f.tidy(p.Fields); TextKey(f.SKU) != TextKey(p.SKU) { // The unique index knows no look-alikes.
		if err := t.skuFree(ctx, f.SKU); err != nil {
			return Written{}, err
		}
	}
	if f.SKU != p.SKU {
		t.queued.Queue("SAVEPOINT rename") // to name the SKU's owner after a unique violation
	}
	for {
		written, err := t.write(ctx, updateSQL, append(f.params(), id))
		if pgErr, ok := errors.AsType[*pgconn.PgError](err); !ok || pgErr.ConstraintName != "products_sku_key" {
			return written, err
		}
		// On its own: an aborted transaction cannot prepare the statement that follows.
		if _, err := t.conn.Exec(ctx, "ROLLBACK TO rename"); err != nil {
			return Written{}, err
		}
		if err := t.skuFree(ctx, f.SKU); err != nil {
			return Written{}, err
		}
	}
}

// skuFree returns a Conflict that names the product with this SKU, if there is one.
func (t *tx) skuFree(ctx context.Context, sku string) error {
	owner, err := t.one(ctx, `SELECT `+columns+` FROM products`+bySKU, params{sku})
	if owner == nil {
		return err
	}
	if err := t.see(owner); err != nil {
		return err
	}
	return &Error{Code: Conflict, ExistingID: owner.ID,
		Message: fmt.Sprintf("the SKU %q belongs to product %d", sku, owner.ID),
		Fields:  FieldErrors{{Field: "sku", Message: fmt.Sprintf("belongs to product %d", owner.ID)}}}
}

func (t *tx) delete(ctx context.Context, id int64, match Match) (Written, error) {
	p, err := t.lock(ctx, id)
	if err != nil {
		return Written{}, err
	}
	if err := match.check(p); err != nil {
		return Written{}, err
	}
	t.queued.Queue(`DELETE FROM products WHERE id = $1`, id)
	t.wrote = append(t.wrote, absent(id))
	return Written{ID: id}, nil
}

// adjust changes the stock in one statement, and reads the row only to explain a refusal.
func (t *tx) adjust(ctx context.Context, id, delta int64, match Match) (Written, error) {
	args := params{id, delta, int64(MaxInteger), []int64(match)}
	if written, err := t.write(ctx, adjustSQL, args); err != nil || written.Data != nil {
		return written, err
	}
	p, err := t.lock(ctx, id)
	if err != nil {
		return Written{}, err
	}
	if err := match.check(p); err != nil {
		return Written{}, err
	}
	switch stock := p.Stock + delta; {
	case stock < 0:
		return Written{}, &Error{Code: Conflict,
			Message: fmt.Sprintf("product %d has %d in stock, too few to take %d", id, p.Stock, -delta)}
	case stock > MaxInteger:
		return Written{}, &Error{Code: Conflict,
			Message: fmt.Sprintf("product %d has %d in stock, and %d more would pass the limit of %d", id, p.Stock, delta, MaxInteger)}
	default: // restocked between the two statements
		return t.write(ctx, adjustSQL, args)
	}
}
