package product

import (
	"fmt"
	"strings"
)

// Planned is what an import would do to one product.
type Planned struct {
	Line   int          `json:"line"`
	SKU    string       `json:"sku"`
	Action string       `json:"action"` // create or update
	Fields []Difference `json:"fields,omitempty"`
}

// A Difference is a field that would change. Long values are cut down to where they first differ.
type Difference struct {
	Field string `json:"field"`
	From  string `json:"from"`
	To    string `json:"to"`
}

// Differences lists the fields that are not the same.
func Differences(from, to Fields) []Difference {
	texts := func(f Fields) []string {
		compareAt := ""
		if f.CompareAtMinor != 0 {
			compareAt = fmt.Sprint(f.CompareAtMinor)
		}
		return []string{f.SKU, f.Name, f.Description, f.Category, fmt.Sprint(f.PriceMinor), f.Currency,
			fmt.Sprint(f.Stock), fmt.Sprint(f.Active), strings.Join(f.Images, "\n"), string(f.Attributes), compareAt, f.StockPolicy.String()}
	}
	var all []Difference
	before, after := texts(from), texts(to)
	for i, field := range []string{"sku", "name", "description", "category", "price_minor", "currency",
		"stock", "active", "images", "attributes", "compare_at_minor", "stock_policy"} {
		if before[i] != after[i] {
			from, to := whereTheyDiffer(before[i], after[i])
			all = append(all, Difference{Field: field, From: from, To: to})
		}
	}
	return all
}

// whereTheyDiffer returns excerpts of two texts that both hold the first character in which they differ.
func whereTheyDiffer(a, b string) (string, string) {
	const lead = 30 // characters before the difference
	x, y := []rune(a), []rune(b)
	same := 0
	for same < min(len(x), len(y)) && x[same] == y[same] {
		same++
	}
	if same <= lead || Excerpt(a) == a && Excerpt(b) == b {
		return Excerpt(a), Excerpt(b)
	}
	return "…" + Excerpt(string(x[same-lead:])), "…" + Excerpt(string(y[same-lead:]))
}
