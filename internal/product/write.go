package product

import (
	"context"
	"fmt"
)

// Precondition judges the product that a write has locked, and says why the write must not
// go ahead, or nothing. The version is 0 if there is no product yet. Nil allows all.
type Precondition func(id, version int64) (objection string)

func (pre Precondition) check(p Product) error {
	if pre == nil {
		return nil
	}
	if objection := pre(p.ID, p.Version); objection != "" {
		return &Error{Code: Stale, CurrentID: p.ID, CurrentVersion: p.Version, Message: objection}
	}
	return nil
}

// and adds the version that a body names, if it names one.
func (pre Precondition) and(expected *int64) Precondition {
	return func(id, version int64) string {
		switch {
		case expected != nil && (*expected != version || version == 0):
			return Unexpected(id, version)
		case pre != nil:
			return pre(id, version)
		default:
			return ""
		}
	}
}

// Unexpected is the objection to a product that is not at the version that a request names.
func Unexpected(id, version int64) string {
	if version == 0 {
		return "there is no such product, and the request expects one"
	}
	return fmt.Sprintf("product %d is at version %d, which is not the one that the request expects", id, version)
}

// Written is the outcome of a write.
type Written struct {
	ID      int64
	Version int64  // 0 after a delete or a basket
	Data    []byte // the product's JSON, or the basket's; nil after a delete

	Created  bool
	Replayed bool // the idempotency key was known, and this is the first request's answer
}

// Create adds a product. idempotencyKey may be empty.
func (s *Service) Create(ctx context.Context, in Input, idempotencyKey string) (Written, error) {
	if err := in.checkNew(); err != nil {
		return Written{}, err
	}
	fields := in.over(defaults())
	request, err := fields.request()
	if err != nil {
		return Written{}, err
	}
	create := once(idempotencyKey, request, func(ctx context.Context, t tx) (Written, error) { return t.create(ctx, fields) })
	written, err := s.inTurn(ctx, []Ref{{SKU: fields.SKU}}, nil, create) // There is no product to lock yet.
	written.Created = err == nil
	return written, err
}

// Replace sets every field of a product, to its default if in leaves it out.
func (s *Service) Replace(ctx context.Context, id int64, in Input, pre Precondition) (Written, error) {
	if err := in.checkChange(id, true); err != nil {
		return Written{}, err
	}
	return s.edit(ctx, id, in, pre, func(Fields) (Fields, error) { return in.over(defaults()), nil })
}

// Patch sets the fields that in gives, and merges its attributes into the product's.
func (s *Service) Patch(ctx context.Context, id int64, in Input, pre Precondition) (Written, error) {
	if err := in.checkChange(id, false); err != nil {
		return Written{}, err
	}
	return s.edit(ctx, id, in, pre, in.patch)
}

// edit stores what apply makes of the product's present fields.
func (s *Service) edit(ctx context.Context, id int64, in Input, pre Precondition, apply func(Fields) (Fields, error)) (Written, error) {
	return s.write(ctx, []Ref{{ID: id}}, func(ctx context.Context, t tx) (Written, error) {
		p, err := t.lockIf(ctx, id, pre.and(in.Version))
		if err != nil {
			return Written{}, err
		}
		f, err := apply(p.Fields)
		if err != nil {
			return Written{}, err
		}
		return t.replace(ctx, p, f)
	})
}

// Delete removes a product for good. Its id is never used again.
func (s *Service) Delete(ctx context.Context, id int64, pre Precondition) (Written, error) {
	return s.write(ctx, []Ref{{ID: id}}, func(ctx context.Context, t tx) (Written, error) {
		p, err := t.lockIf(ctx, id, pre)
		if err != nil {
			return Written{}, err
		}
		return Written{ID: id}, t.Delete(ctx, p)
	})
}

// step is the work of one write. It may run several times, and only its last run can commit.
type step func(context.Context, tx) (Written, error)

// write runs one transaction on the products that refs name, in its turn and under their write locks.
func (s *Service) write(ctx context.Context, refs []Ref, work step) (Written, error) {
	return s.inTurn(ctx, refs, refs, work)
}

func (s *Service) inTurn(ctx context.Context, refs, lock []Ref, work step) (Written, error) {
	var written Written
	err := s.turns.run(ctx, refs, func(endTurn func(error)) error {
		return Explain(s.products.write(ctx, lock, func(ctx context.Context) ([]Product, error) {
			wrote, err := s.store.Transact(ctx, func(ctx context.Context, t Tx) (err error) {
				written, err = work(ctx, tx{t})
				return err
			})
			endTurn(err) // The next writer need not wait for this one's Sync.
			return wrote, err
		}))
	})
	if err != nil {
		return Written{}, err
	}
	return written, nil
}

// Commit runs a transaction of the caller's, which takes no turn and no write lock, and returns once reads will see it.
func (s *Service) Commit(ctx context.Context, transaction Commit) error {
	return Explain(s.products.write(ctx, nil, transaction))
}

// tx adds the rules to a Tx.
type tx struct{ Tx }

func (t tx) lock(ctx context.Context, r Ref) (Product, error) {
	products, err := t.Lock(ctx, []Ref{r})
	if err != nil {
		return Product{}, err
	}
	return products[0], nil
}

// lockIf locks the product with this id, which must exist and meet pre.
func (t tx) lockIf(ctx context.Context, id int64, pre Precondition) (Product, error) {
	p, err := t.lock(ctx, Ref{ID: id})
	switch {
	case err != nil:
		return p, err
	case !p.Exists():
		return p, Ref{ID: id}.NotFound()
	default:
		return p, pre.check(p)
	}
}

func (t tx) create(ctx context.Context, f Fields) (Written, error) {
	f = f.tidy(Fields{})
	if err := t.skuFree(ctx, f.SKU, Product{}); err != nil {
		return Written{}, err
	}
	p, err := t.Insert(ctx, f)
	if err != nil {
		return Written{}, err
	}
	return p.written()
}

// replace gives the locked product p the fields f.
func (t tx) replace(ctx context.Context, p Product, f Fields) (Written, error) {
	if f = f.tidy(p.Fields); f.SKU != p.SKU {
		var faults FieldErrors
		if faults.checkNewSKU(&f.SKU); faults != nil {
			return Written{}, faults.Err(Invalid)
		}
		if err := t.skuFree(ctx, f.SKU, p); err != nil {
			return Written{}, err
		}
	}
	p, err := t.Update(ctx, p, f)
	if err != nil {
		return Written{}, err
	}
	return p.written()
}

// skuFree returns a Conflict that names the product with this SKU, if there is one other than self.
func (t tx) skuFree(ctx context.Context, sku string, self Product) error {
	owner, err := t.Read(ctx, Ref{SKU: sku})
	if err != nil || !owner.Exists() || self.Exists() && owner.ID == self.ID {
		return err
	}
	return &Error{Code: Conflict, ExistingID: owner.ID,
		Message: fmt.Sprintf("the SKU %q belongs to product %d", sku, owner.ID),
		Fields:  FieldErrors{{Field: "sku", Message: fmt.Sprintf("belongs to product %d", owner.ID)}}}
}
