package catalogfile

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"example.com/shelflife/internal/product"
	"example.com/shelflife/internal/scratch"
)

// wooCommerce has a row for each product and each variation. A variation names its parent, by SKU or
// as id:N, and the parent may stand anywhere in the file.
var wooCommerce = layout{
	format: "woocommerce",
	titles: func(header []string) map[string][]string {
		titles := map[string][]string{
			"id": {"ID"}, "type": {"Type"}, "parent": {"Parent"}, "summary": {"Short description"},
			"sku": {"SKU"}, "name": {"Name"}, "description": {"Description"}, "category": {"Categories"},
			"price": {"Regular price"}, "stock": {"Stock"}, "active": {"Published"}, "images": {"Images"},
			"woocommerce": {"Regular price"},
		}
		for n := 1; slices.Contains(header, fmt.Sprintf("attribute%dname", n)); n++ {
			titles[optionName(n)] = []string{fmt.Sprintf("Attribute %d name", n)}
			titles[optionValue(n)] = []string{fmt.Sprintf("Attribute %d value(s)", n)}
		}
		return titles
	},
	signs: [][]string{{"woocommerce"}, {"sku", "id"}, {"type", "parent", "active"}},
	read:  readWooCommerce,
}

func readWooCommerce(s *sheet) (read func(record) (product.Row, bool, error), err error) {
	if s.file.related, err = scratch.NewIndex(2 * s.file.lines); err != nil {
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

func (s *sheet) wooProduct(r, parent record) product.Row {
	v := s.values(r)
	// The stock is not inherited: a parent's is shared by its variations, and each would sell all of it.
	s.inherit(v, parent, "name", "description", "category", "images", "active")
	v["sku"] = cmp.Or(s.word(r, "sku"), "woo-"+whole(s.word(r, "id")))
	if summary := cmp.Or(s.word(r, "summary"), s.word(parent, "summary")); summary != "" && !filled(v["description"]) {
		v["description"] = summary
	}
	if text, ok := v["description"]; ok { // The exporter writes a line break as \n, and that as \\n.
		v["description"] = strings.NewReplacer(`\\n`, `\n`, `\n`, "\n").Replace(text)
	}
	if text, ok := v["category"]; ok { // the first of a list, in which a comma is written \,
		first, _, _ := strings.Cut(strings.ReplaceAll(text, `\,`, "\x00"), ",")
		v["category"] = strings.ReplaceAll(first, "\x00", ",")
	}
	for _, published := range []string{s.word(r, "active"), s.word(parent, "active")} {
		if published = whole(strings.TrimPrefix(published, "'")); published == "-1" || published == "0" || published == "2" { // a draft, private, pending
			v["active"] = "false"
		}
	}
	if s.word(r, "stock") == "parent" {
		delete(v, "stock")
	}

	var options []option
	for n := 1; s.has(optionName(n)); n++ {
		if name, value := s.word(r, optionName(n)), s.word(r, optionValue(n)); name != "" && value != "" {
			options = append(options, option{name, value})
		}
	}
	return s.shopRow(r, v, options)
}
