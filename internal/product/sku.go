package product

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// Twins stands for the id of a SKU that several products have, in spellings that look the same.
// Raw SQL can store those. Which is meant depends on the very spelling.
const Twins = -1

// GetBySKU is Get for the product that has this SKU.
func (s *Service) GetBySKU(ctx context.Context, sku string) (Item, error) {
	r, err := SKURef(sku)
	if err != nil {
		return Item{}, err
	}
	if s.caches == nil {
		return s.store.Fresh().GetBySKU(ctx, sku)
	}
	key := TextKey(r.SKU)
	id, err := s.caches.SKUs.Read(ctx, key)
	switch {
	case err != nil:
		return Item{}, Explain(err)
	case !id.Found:
		return answer(Rendered{}, id), r.NotFound()
	case id.Value == Twins:
		return s.store.Fresh().GetBySKU(ctx, sku)
	}

	item, err := s.Get(ctx, id.Value)
	if err != nil && CodeOf(err) != NotFound {
		return item, err
	}
	// A writer may have taken the SKU from this product between the two reads.
	if !item.Found || TextKey(item.Value.sku()) != key {
		return s.store.Fresh().GetBySKU(ctx, sku)
	}
	return Costliest(item, answer(item.Value, id)), nil
}

// SKURef names the product with this SKU, or says why none can have it.
func SKURef(sku string) (Ref, error) {
	var faults FieldErrors
	sku = strings.TrimSpace(sku)
	if faults.checkText("sku", sku, MaxSKU); sku == "" {
		faults.Add("sku", "must not be empty")
	}
	return Ref{SKU: sku}, faults.Err(Malformed)
}

// Put creates the product with this SKU, or sets every field of the one that has it.
// in may leave the SKU out. If nothing would change, the product keeps its version.
func (s *Service) Put(ctx context.Context, sku string, in Input, pre Precondition) (Written, error) {
	r, err := SKURef(sku)
	if err != nil {
		return Written{}, err
	}
	if err := in.checkPut(r.SKU); err != nil {
		return Written{}, err
	}
	return s.write(ctx, []Ref{r}, func(ctx context.Context, t tx) (Written, error) {
		p, err := t.lock(ctx, r)
		if err != nil {
			return Written{}, err
		}
		if err := pre.and(in.Version).check(p); err != nil {
			return Written{}, err
		}
		if err := in.checkOwner(r, p); err != nil {
			return Written{}, err
		}

		f := in.over(defaults())
		if !p.Exists() { // If another writer wins the SKU, the transaction runs again, and finds its product.
			if p, err = t.Insert(ctx, f.tidy(Fields{})); err != nil {
				return Written{}, err
			}
			written, err := p.written()
			written.Created = true
			return written, err
		}
		if f = f.spelledLike(p.Fields); !f.Equal(p.Fields) {
			return t.replace(ctx, p, f)
		}
		return p.written()
	})
}

// PutRow is Put for a row of a file. It returns the zero Written if the row changes nothing.
func (s *Service) PutRow(ctx context.Context, row Row) (Written, error) {
	r := Ref{SKU: row.SKU()}
	return s.write(ctx, []Ref{r}, func(ctx context.Context, t tx) (Written, error) {
		p, err := t.lock(ctx, r)
		if err != nil {
			return Written{}, err
		}
		stored := &p
		if !p.Exists() {
			stored = nil
		}
		switch f, faults := row.Over(stored); {
		case faults != nil:
			return Written{}, faults.Err(Invalid)
		case stored == nil:
			written, err := t.create(ctx, f)
			written.Created = true
			return written, err
		case f.Equal(p.Fields):
			return Written{}, nil
		default:
			return t.replace(ctx, p, f)
		}
	})
}

// checkPut checks the input of a Put, and gives it the SKU.
func (in *Input) checkPut(sku string) error {
	given := in.SKU
	in.SKU = &sku
	in.faults = slices.Clone(in.faults)
	if given != nil && TextKey(strings.TrimSpace(*given)) != TextKey(sku) {
		in.faults.Add("sku", fmt.Sprintf("is %q, but the path has %q; to change a SKU, write to the product by its id", Excerpt(*given), Excerpt(sku)))
	}
	in.require()
	in.clean()
	return in.faults.Err(Invalid)
}

// checkOwner checks what depends on p, the product that has the SKU, if any does.
func (in *Input) checkOwner(r Ref, p Product) error {
	var faults FieldErrors
	if !p.Exists() {
		faults.checkNewSKU(&r.SKU)
	}
	switch {
	case in.ID == nil:
	case !p.Exists():
		faults.Add("id", "is set by the server, and no product has this SKU; leave it out to create one")
	case *in.ID != p.ID:
		faults.Add("id", fmt.Sprintf("is %d, but the SKU belongs to product %d", *in.ID, p.ID))
	}
	return faults.Err(Invalid)
}
