package catalogfile

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"example.com/shelflife/internal/product"
)

// readWooCommerce indexes the parents first. A variation names its parent by SKU or as id:N, and that may stand anywhere in the file.
func readWooCommerce(s *sheet) (read func(record) (product.Row, bool, error), err error) {
	if err := s.checkWooColumns(); err != nil {
		return nil, err
	}
	if s.file.related, err = NewIndex(2 * s.file.lines); err != nil {
		return nil, err
	}
	for r, err := range s.records() {
		if err == nil && s.word(r, "parent") == "" {
			err = cmp.Or(s.remember(s.word(r, "sku"), r), s.remember("id:"+whole(s.word(r, "id")), r))
		}
		if err != nil {
			return nil, err
		}
	}
	return func(r record) (product.Row, bool, error) {
		switch {
		case s.word(r, "price") == "":
			return s.skip(r, "price", "is empty, so the row is no product"), true, nil
		case s.word(r, "sku")+s.word(r, "id") == "":
			return s.skip(r, "sku", "is empty, and there is no ID to make one from"), true, nil
		case s.word(r, "parent") == "":
			return s.wooProduct(r, r), true, nil
		}
		parent, err := s.recall(s.word(r, "parent"), r)
		return s.wooProduct(r, parent), true, err
	}, nil
}

// wooProduct reads a record. One that is no variation is its own parent.
func (s *sheet) wooProduct(r, parent record) product.Row {
	v := s.values(r)
	s.inherit(v, parent, "name", "description", "category", "images", "active")
	v["sku"] = cmp.Or(unescape(s.word(r, "sku")), "woo-"+whole(s.word(r, "id")))
	if summary := cmp.Or(s.word(r, "short_description"), s.word(parent, "short_description")); summary != "" && !filled(v["description"]) {
		v["description"] = summary
	}
	if text, ok := v["description"]; ok { // The exporter writes a line break as \n, and that as \\n.
		v["description"] = strings.NewReplacer(`\\n`, `\n`, `\n`, "\n").Replace(text)
	}
	if text, ok := v["category"]; ok {
		first, _, _ := strings.Cut(hideCommas(text), ",")
		v["category"] = showCommas(first)
	}
	if text, ok := v["images"]; ok {
		v["images"] = hideCommas(unescape(text))
	}
	if s.wooUnlisted(r) || s.wooUnlisted(parent) {
		v["active"] = "false"
	}
	var options []option
	for n := 1; s.has(optionName(n)); n++ {
		if name, value := s.word(r, optionName(n)), s.word(r, optionValue(n)); name != "" && value != "" {
			options = append(options, option{unescape(unguard(name)), unescape(unguard(showCommas(hideCommas(value))))})
		}
	}
	stockNote := s.wooStock(v, r, parent)

	row := s.shopRow(r, v, options)
	if row.Input.Images != nil {
		for i, image := range *row.Input.Images {
			(*row.Input.Images)[i] = showCommas(image)
		}
	}
	if stockNote != "" {
		row.Notes.Add("stock", stockNote)
	}
	if s.has("sale_price") {
		s.wooSale(&row, r)
	}
	return row
}

// In a list, WooCommerce writes a comma that is part of an item as \,. No file has a NUL, so that can stand for it.
func hideCommas(list string) string { return strings.ReplaceAll(list, `\,`, "\x00") }
func showCommas(item string) string { return strings.ReplaceAll(item, "\x00", ",") }

// wooUnlisted reports whether a product is a draft, private or pending, or is kept out of the shop's catalog.
func (s *sheet) wooUnlisted(r record) bool {
	published, notANumber := parseCount(s.word(r, "active"))
	visibility := strings.ToLower(s.word(r, "visibility"))
	return s.word(r, "active") != "" && notANumber == nil && slices.Contains([]int64{-1, 0, 2}, published) || visibility == "hidden" || visibility == "search"
}

// wooStock sets the stock and its policy, and returns what the user should know if they are the parent's.
func (s *sheet) wooStock(v values, r, parent record) (note string) {
	stocked, count := r, s.word(r, "stock")
	if count == "" || strings.EqualFold(count, "parent") {
		stocked, count = parent, s.word(parent, "stock")
	}
	unknown := stocked.at == 0 || strings.EqualFold(count, "parent") // The parent is not in the file, or no column names it.
	if unknown {
		count = ""
	}
	if v["stock"] = count; count != "" && stocked.at != r.at {
		note = fmt.Sprintf("is the %s that all variations of %.80q share. Here each has that many of its own, so divide them up", count, s.word(r, "parent"))
	}

	status, backorders := strings.ToLower(s.word(r, "in_stock")), strings.ToLower(s.word(stocked, "backorders"))
	inStock, noStatus := parseFlag(status)
	sellsOn, _ := parseFlag(backorders)
	var policy product.StockPolicy
	switch {
	case count != "" && (sellsOn || backorders == "notify" || status == "backorder"):
		policy = product.Backorder
	case count != "" && s.has("backorders"):
		policy = product.Counted
	case count != "": // The file does not say what happens at zero.
		return note
	case noStatus == nil && !inStock:
		policy, v["stock"] = product.Counted, "0"
	case !s.has("stock"): // Nor does it say whether the product is counted.
		return ""
	case unknown:
		return "is left as it is, or at 0 for a new product, because it depends on a parent that is not in the file; export the parent too"
	default:
		policy = product.Uncounted
	}
	if !s.has("stock_policy") {
		v["stock_policy"] = policy.String()
	}
	return note
}
