package product

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// twins stands for the id of a SKU that several products have, in spellings that look the same.
// Raw SQL can store those. Which is meant depends on the very spelling.
const twins = -1

// GetBySKU is Get for the product that has this SKU.
func (s *Service) GetBySKU(ctx context.Context, sku string) (Item, error) {
	r, err := skuRef(sku)
	if err != nil {
		return Item{}, err
	}
	if s.caches == nil {
		return s.fresh().find(ctx, r)
	}
	key := TextKey(r.sku)
	id, err := s.caches.SKUs.Read(ctx, key)
	switch {
	case err != nil:
		return Item{}, explain(err)
	case !id.Found:
		return answer(Rendered{}, id), notFound(r)
	case id.Value == twins:
		return s.fresh().find(ctx, r)
	}

	item, err := s.Get(ctx, id.Value)
	if err != nil && CodeOf(err) != NotFound {
		return item, err
	}
	// A writer may have taken the SKU from this product between the two reads.
	if !item.Found || TextKey(item.Value.sku()) != key {
		return s.fresh().find(ctx, r)
	}
	return Costliest(item, answer(item.Value, id)), nil
}

func skuRef(sku string) (ref, error) {
	var faults FieldErrors
	sku = strings.TrimSpace(sku)
	if faults.checkText("sku", sku, MaxSKU); sku == "" {
		faults.Add("sku", "must not be empty")
	}
	return ref{sku: sku}, faults.Err(Malformed)
}

// Put creates the product with this SKU, or sets every field of the one that has it.
// in may leave the SKU out. If nothing would change, the product keeps its version.
func (s *Service) Put(ctx context.Context, sku string, in Input, pre Precondition) (Written, error) {
	r, err := skuRef(sku)
	if err != nil {
		return Written{}, err
	}
	if err := in.checkPut(r.sku); err != nil {
		return Written{}, err
	}
	return s.write(ctx, []ref{r}, func(ctx context.Context, t *tx) (Written, error) {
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
		if !p.exists() { // If another writer wins the SKU, the transaction runs again, and finds its product.
			if p, err = t.insert(ctx, f.tidy(Fields{})); err != nil {
				return Written{}, err
			}
			written, err := p.written()
			written.Created = true
			return written, err
		}
		if f = f.spelledLike(p.Fields); !f.equal(p.Fields) {
			return t.replace(ctx, p, f)
		}
		return p.written()
	})
}

// checkPut checks the input of a Put, and gives it the SKU.
func (in *Input) checkPut(sku string) error {
	given := in.SKU
	in.SKU = &sku
	in.faults = slices.Clone(in.faults)
	if given != nil && TextKey(strings.TrimSpace(*given)) != TextKey(sku) {
		in.faults.Add("sku", fmt.Sprintf("is %q, but the path has %q; to change a SKU, write to the product by its id", excerpt(*given), excerpt(sku)))
	}
	in.require()
	in.clean()
	return in.faults.Err(Invalid)
}

// checkOwner checks what depends on p, the product that has the SKU, if any does.
func (in *Input) checkOwner(r ref, p Product) error {
	var faults FieldErrors
	if !p.exists() {
		faults.checkNewSKU(&r.sku)
	}
	switch {
	case in.ID == nil:
	case !p.exists():
		faults.Add("id", "is set by the server, and no product has this SKU; leave it out to create one")
	case *in.ID != p.ID:
		faults.Add("id", fmt.Sprintf("is %d, but the SKU belongs to product %d", *in.ID, p.ID))
	}
	return faults.Err(Invalid)
}
