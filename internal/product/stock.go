package product

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
)

// MaxBasket is the most items that one basket may have.
const MaxBasket = 100

// Adjustment is one item of a basket. It names its product by ID or by SKU.
type Adjustment struct {
	ID    *int64
	SKU   *string
	Delta int64
}

// Shortage is a product of which a basket asks for more than there is.
type Shortage struct {
	ID        int64  `json:"id"`
	SKU       string `json:"sku"`
	Available int64  `json:"available"`
}

// AdjustStock adds delta to the stock, as far as the product's StockPolicy allows.
// idempotencyKey may be empty.
func (s *Service) AdjustStock(ctx context.Context, id, delta int64, pre Precondition, idempotencyKey string) (Written, error) {
	var faults FieldErrors
	if faults.checkRange("delta", delta, -MaxInteger, MaxInteger); faults != nil {
		return Written{}, faults.Err(Invalid)
	}
	request := fmt.Appendf(nil, "adjust %d by %d", id, delta)
	return s.write(ctx, []Ref{{ID: id}}, once(idempotencyKey, request, func(ctx context.Context, t tx) (Written, error) {
		after, err := t.AddStock(ctx, id, delta, func(p Product) error { return cmp.Or(pre.check(p), checkStock(p, delta)) })
		if err != nil {
			return Written{}, err
		}
		return after.written()
	}))
}

// AdjustBasket makes all the adjustments or none. idempotencyKey may be empty.
func (s *Service) AdjustBasket(ctx context.Context, items []Adjustment, idempotencyKey string) (Written, error) {
	refs, err := checkBasket(items)
	if err != nil {
		return Written{}, err
	}
	request := []byte("basket")
	for i, r := range refs {
		request = fmt.Appendf(request, " %d %q by %d", r.ID, r.SKU, items[i].Delta)
	}
	return s.write(ctx, refs, once(idempotencyKey, request, func(ctx context.Context, t tx) (Written, error) {
		before, err := t.Lock(ctx, refs)
		if err != nil {
			return Written{}, err
		}
		if err := cmp.Or(checkNamed(refs, before), checkStocks(items, before)); err != nil {
			return Written{}, err
		}
		after, err := t.AddStocks(ctx, before, items)
		if err != nil {
			return Written{}, err
		}
		return writtenAll(after)
	}))
}

func checkStock(p Product, delta int64) error {
	switch stock := p.Stock + delta; {
	case p.StockPolicy == Uncounted:
		return nil
	case p.tooFewFor(delta):
		return &Error{Code: Conflict, Available: &p.Stock,
			Message: fmt.Sprintf("product %d has %d in stock, too few to take %d", p.ID, p.Stock, -delta)}
	case stock > MaxInteger:
		return &Error{Code: Conflict,
			Message: fmt.Sprintf("product %d has %d in stock, and %d more would pass the limit of %d", p.ID, p.Stock, delta, MaxInteger)}
	default:
		return nil
	}
}

func (p Product) tooFewFor(delta int64) bool {
	return p.StockPolicy != Uncounted && p.Stock+delta < p.StockPolicy.leastStock()
}

// checkStocks reports every shortage at once, so that a shop can mend the basket in one go.
func checkStocks(items []Adjustment, products []Product) error {
	var short []Shortage
	var reasons []string
	for i, p := range products {
		if err := checkStock(p, items[i].Delta); err != nil {
			reasons = append(reasons, err.Error())
		}
		if p.tooFewFor(items[i].Delta) {
			short = append(short, Shortage{ID: p.ID, SKU: p.SKU, Available: p.Stock})
		}
	}
	if reasons == nil {
		return nil
	}
	return &Error{Code: Conflict, Short: short, Message: strings.Join(reasons, "; ")}
}

// checkBasket checks what needs no database, and returns the product that each item names.
func checkBasket(items []Adjustment) ([]Ref, error) {
	var faults FieldErrors
	if faults.checkBasketSize(len(items)); faults != nil {
		return nil, faults.Err(Invalid)
	}
	refs := make([]Ref, len(items))
	for i, item := range items {
		switch {
		case (item.ID == nil) == (item.SKU == nil):
			faults.Add(itemField(i, ""), "must have either id or sku")
		case item.ID != nil:
			refs[i].ID = *item.ID
		default:
			refs[i].SKU = faults.checkSKU(itemField(i, "/sku"), *item.SKU)
		}
		faults.checkRange(itemField(i, "/delta"), item.Delta, -MaxInteger, MaxInteger)
	}
	return refs, faults.Err(Invalid)
}

func (f *FieldErrors) checkBasketSize(items int) {
	if items == 0 || items > MaxBasket {
		f.Add("items", fmt.Sprintf("must have between 1 and %d entries, not %d", MaxBasket, items))
	}
}

// checkNamed checks that each item has found a product, and each another.
func checkNamed(refs []Ref, products []Product) error {
	var faults FieldErrors
	for i, p := range products {
		first := slices.IndexFunc(products, func(other Product) bool { return other.Exists() && other.ID == p.ID })
		if !p.Exists() {
			faults.Add(itemField(i, ""), "is unknown: there is no "+refs[i].String())
		} else if first < i {
			faults.Add(itemField(i, ""), fmt.Sprintf("names product %d, as %s does; add their deltas up in one item", p.ID, itemField(first, "")))
		}
	}
	return faults.Err(Invalid)
}

func itemField(i int, field string) string { return fmt.Sprintf("items/%d%s", i, field) }

// checkSKU checks a SKU that names a product, and returns it trimmed.
func (f *FieldErrors) checkSKU(field, sku string) string {
	sku = strings.TrimSpace(sku)
	f.checkLine(field, sku, MaxSKU)
	return sku
}
