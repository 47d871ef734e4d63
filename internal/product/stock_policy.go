package product

import (
	"cmp"
	"fmt"
	"strings"
)

// A StockPolicy says what a product's stock means for a sale.
type StockPolicy string

// The policies. The default is the zero value, which JSON leaves out, and is written "counted" elsewhere.
const (
	Counted   StockPolicy = ""          // a sale needs enough stock
	Backorder StockPolicy = "backorder" // a sale may take the stock below zero
	Uncounted StockPolicy = "uncounted" // a sale always succeeds, and leaves the stock alone
)

func (p StockPolicy) String() string { return cmp.Or(string(p), "counted") }

// ParseStockPolicy reads the name of a policy, in any case.
func ParseStockPolicy(name string) (StockPolicy, error) {
	for _, policy := range []StockPolicy{Counted, Backorder, Uncounted} {
		if strings.EqualFold(strings.TrimSpace(name), policy.String()) {
			return policy, nil
		}
	}
	return Counted, fmt.Errorf("must be counted, backorder or uncounted, not %q", Excerpt(name))
}

// leastStock is how low a product's stock may go.
func (p StockPolicy) leastStock() int64 {
	if p == Backorder {
		return -MaxInteger
	}
	return 0
}

func (f *FieldErrors) checkStockUnder(policy StockPolicy, stock int64) {
	if stock < 0 && policy != Backorder {
		f.Add("stock", fmt.Sprintf("must be between 0 and %d, not %d, unless stock_policy is backorder", MaxInteger, stock))
	}
	f.checkRange("stock", stock, policy.leastStock(), MaxInteger)
}
