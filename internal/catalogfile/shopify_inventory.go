package catalogfile

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"example.com/shelflife/internal/product"
)

// shopifyInventory has the quantities that Shopify leaves out of its products' file in a shop with several
// locations. It has either a row for each variant and location, or a column for each location after COO.
var shopifyInventory = layout{
	format: "shopify-inventory",
	titles: func(header []string) map[string][]string {
		titles := map[string][]string{
			"handle":      {"Handle"},
			"sku":         {"SKU"},
			"location":    {"Location"},
			"available":   {"Available", "Available (not editable)"},
			"committed":   {"Committed", "Committed (not editable)"},
			"unavailable": {"Unavailable", "Unavailable (not editable)"},
			"on hand":     {"On hand", "On hand (current)"},
			"recounted":   {"On hand (new)"},
		}
		if last := slices.Index(header, "coo"); last >= 0 && !slices.Contains(header, "location") {
			for n, title := range slices.DeleteFunc(slices.Clone(header[last+1:]), func(title string) bool { return title == "" }) {
				titles[locationColumn(n)] = []string{title}
			}
		}
		return withShopifyOptions(titles)
	},
	signs: [][]string{{"handle"}, {"sku"}, {optionValue(1), "location"}, {"available", "on hand", "recounted", locationColumn(0)}},
	read:  readInventory,
}

func locationColumn(n int) string { return fmt.Sprint("location ", n) }

// inventoryKey is a key of File.related, for one fact about a record's variant.
func (s *sheet) inventoryKey(fact string, r record) string {
	return fact + "\x00" + s.variantName(r) + "\x00" + s.writtenSKU(r)
}

// readInventory gives one row for each variant, on its first line, with the sum of its locations.
func readInventory(s *sheet) (read func(record) (product.Row, bool, error), err error) {
	if s.file.related, err = NewIndex(5 * s.file.lines); err != nil {
		return nil, err
	}
	for r, err := range s.records() {
		if err == nil {
			err = cmp.Or(s.noteOwner(r), s.remember(s.inventoryKey("first", r), r), s.addToSum(r))
		}
		if err != nil {
			return nil, err
		}
	}
	return func(r record) (row product.Row, isRow bool, err error) {
		first, err := s.file.related.Get(s.inventoryKey("first", r))
		if err != nil || place(first) != r.at {
			return row, false, err
		}
		sku, skuErr := s.variantSKU(r)
		sum, sumErr := s.file.related.Get(s.inventoryKey("sum", r))
		faulty, err := s.recall(s.inventoryKey("faulty", r), r)
		row = s.shopRow(r, values{"sku": sku}, nil)
		row.Input.Stock, row.StockOnly, row.IfRepeated = new(int64(sum)), true, s.splitAdvice()
		if faulty.cells != nil {
			row.Faults = append(row.Faults, s.inventoryFault(faulty, r))
		}
		return row, true, cmp.Or(skuErr, sumErr, err)
	}, nil
}

// addToSum adds a record's quantity to its variant's, or notes the record as the reason why there is no sum.
func (s *sheet) addToSum(r record) error {
	quantity, faults := s.quantity(r)
	var tooWide product.Row
	s.checkWidth(r, &tooWide)
	seen, err := s.file.related.Update(s.inventoryKey("at "+s.word(r, "location"), r), func(uint64) uint64 { return 1 })
	if err != nil || faults != nil || tooWide.Faults != nil || seen != 0 {
		return cmp.Or(err, s.remember(s.inventoryKey("faulty", r), r))
	}
	_, err = s.file.related.Update(s.inventoryKey("sum", r), func(sum uint64) uint64 { return sum + uint64(quantity) })
	return err
}

// inventoryFault says what addToSum found wrong with a record, as a fault of its variant's first.
func (s *sheet) inventoryFault(faulty, first record) product.FieldError {
	row := product.Row{}
	_, row.Faults = s.quantity(faulty)
	s.checkWidth(faulty, &row)
	row.Faults.Add("sku", "is given twice for one location; keep one row")
	fault := row.Faults[0]
	if faulty.line != first.line {
		fault.Message = fmt.Sprintf("on line %d, which is of the same variant, %s", faulty.line, fault.Message)
	}
	return fault
}

// quantity is how many units a record has for sale, which leaves out those that are promised to an order.
func (s *sheet) quantity(r record) (sum int64, faults product.FieldErrors) {
	count := func(role string) int64 {
		word := s.word(r, role)
		if word == "" || strings.EqualFold(word, "not stocked") {
			return 0
		}
		n, err := parseCount(word)
		if err != nil {
			faults.Add(role, err.Error())
		} else if max(n, -n) > product.MaxInteger {
			faults.Add(role, fmt.Sprintf("is out of range: %.40q", word))
		}
		return n
	}
	switch {
	case s.has("stock"): // named in map
		sum = count("stock")
	case s.word(r, "recounted") != "":
		sum = count("recounted") - count("committed") - count("unavailable")
	case s.word(r, "available") != "":
		sum = count("available")
	case s.word(r, "on hand") != "":
		sum = count("on hand") - count("committed") - count("unavailable")
	case s.has(locationColumn(0)):
		for n := 0; s.has(locationColumn(n)); n++ {
			sum += count(locationColumn(n))
		}
	default:
		faults.Add("sku", "has no quantity; write 0 or \"not stocked\"")
	}
	return sum, faults
}
