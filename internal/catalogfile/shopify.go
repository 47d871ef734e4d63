package catalogfile

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"example.com/shelflife/internal/product"
)

// shopify has a row for each variant and for each further image. Those of one product share a handle,
// and only the first of them describes it. The second title of a role is that of the newer template.
var shopify = layout{
	format: "shopify",
	titles: func([]string) map[string][]string {
		titles := map[string][]string{
			"handle":      {"Handle", "URL handle"},
			"sku":         {"Variant SKU", "SKU"},
			"name":        {"Title"},
			"description": {"Body (HTML)", "Description"},
			"category":    {"Type", "Custom Product Type"},
			"taxonomy":    {"Product category", "Standardized Product Type"},
			"price":       {"Variant Price", "Price"},
			"compare_at":  {"Variant Compare At Price", "Compare-at price"},
			"tracker":     {"Variant Inventory Tracker", "Inventory tracker"},
			"policy":      {"Variant Inventory Policy", "Continue selling when out of stock"},
			"stock":       {"Variant Inventory Qty", "Inventory quantity"},
			"active":      {"Published", "Published on online store"},
			"status":      {"Status"},
			"images":      {"Image Src", "Product image URL"},
			"own image":   {"Variant Image", "Variant image URL"},
			"shopify":     {"Variant Price", "URL handle"},
		}
		return withShopifyOptions(titles)
	},
	signs: [][]string{{"shopify"}, {"handle"}, {"price"}},
	read:  readShopify,
}

const shopifyOptions = 3

func withShopifyOptions(titles map[string][]string) map[string][]string {
	for n := 1; n <= shopifyOptions; n++ {
		titles[optionName(n)] = []string{fmt.Sprintf("Option%d Name", n)}
		titles[optionValue(n)] = []string{fmt.Sprintf("Option%d Value", n)}
	}
	return titles
}

// A family is what the rows of one handle share.
type family struct {
	handle string
	first  record
	images []string
}

// The keys of File.related. The rows of a handle need not be next to each other, as a sheet may have been sorted.
func firstKey(handle string) string        { return "first " + handle }
func imageCountKey(handle string) string   { return "images " + handle }
func imageKey(handle string, n int) string { return fmt.Sprint(n, " ", handle) }

func readShopify(s *sheet) (func(record) (product.Row, bool, error), error) {
	if err := s.indexHandles(); err != nil {
		return nil, err
	}
	var last family
	return func(r record) (row product.Row, isRow bool, err error) {
		handle := s.word(r, "handle")
		if s.word(r, "price") == "" {
			if handle != "" && s.word(r, "images") != "" && s.word(r, "name")+s.word(r, "sku")+s.word(r, optionValue(1)) == "" {
				return row, false, nil
			}
			return s.skip(r, "price", "is empty, so the row is no product"), true, nil
		}
		if handle == "" {
			last = family{first: r, images: strings.Fields(s.word(r, "images"))}
		} else if handle != last.handle {
			if last, err = s.family(handle, r); err != nil {
				return row, false, err
			}
		}
		row, err = s.variant(r, last)
		return row, true, err
	}, nil
}

func (s *sheet) indexHandles() (err error) {
	if s.file.related, err = NewIndex(4 * s.file.lines); err != nil {
		return err
	}
	counted := false
	for r, err := range s.records() {
		if err == nil && s.word(r, "price") != "" {
			err = s.noteOwner(r)
		}
		if err != nil {
			return err
		}
		counted = counted || s.word(r, "stock") != ""
		handle := s.word(r, "handle")
		if s.word(r, "name") != "" {
			err = s.remember(firstKey(handle), r)
		}
		if err == nil && s.word(r, "images") != "" {
			var n uint64
			if n, err = s.file.related.Update(imageCountKey(handle), func(n uint64) uint64 { return n + 1 }); err == nil {
				err = s.remember(imageKey(handle, int(n)), r)
			}
		}
		if err != nil {
			return err
		}
	}
	if !counted {
		s.note("has no quantities, so new products have a stock of 0. Shopify exports them under Products > Inventory: import that file next")
	}
	return nil
}

func (s *sheet) family(handle string, member record) (f family, err error) {
	f.handle = handle
	if f.first, err = s.recall(firstKey(handle), member); err != nil {
		return f, err
	}
	count, err := s.file.related.Get(imageCountKey(handle))
	for n := 0; err == nil && n < min(int(count), product.MaxImages+1); n++ { // One too many gets the product refused.
		var r record
		r, err = s.recall(imageKey(handle, n), member)
		f.images = append(f.images, s.word(r, "images"))
	}
	return f, err
}

func (s *sheet) variant(r record, f family) (product.Row, error) {
	v := s.values(r)
	s.inherit(v, f.first, "name", "description", "category", "active")
	if !filled(v["category"]) {
		v["category"] = cmp.Or(s.word(r, "taxonomy"), s.word(f.first, "taxonomy"))
		if v["category"] == "" || strings.EqualFold(v["category"], "Uncategorized") {
			delete(v, "category")
		}
	}
	var options []option
	var labels []string
	for n, value := range s.optionValues(r) {
		name := cmp.Or(s.word(r, optionName(n)), s.word(f.first, optionName(n)), fmt.Sprint("Option", n))
		options, labels = append(options, option{unescape(name), unescape(value)}), append(labels, value)
	}
	if name := strings.TrimSpace(v["name"]); name != "" && labels != nil {
		v["name"] = name + " - " + strings.Join(labels, " / ")
	}
	var err error
	if v["sku"], err = s.variantSKU(r); err != nil {
		return product.Row{}, err
	}
	if status := strings.ToLower(cmp.Or(s.word(r, "status"), s.word(f.first, "status"))); status != "" && status != "active" {
		v["active"] = "false"
	} else if status != "" && !filled(v["active"]) {
		v["active"] = "true"
	}
	delete(v, "images")

	row := s.shopRow(r, v, options)
	row.IfRepeated = s.splitAdvice()
	if !s.has("stock_policy") {
		if row.Input.StockPolicy, err = s.shopifyPolicy(r); err != nil {
			row.Faults.Add("policy", err.Error())
		}
		switch {
		case !s.has("tracker"): // Shopify writes a policy for an untracked variant too.
			row.KeepsPolicy = new(product.Uncounted)
		case !s.has("policy") && s.word(r, "tracker") != "":
			row.KeepsPolicy = new(product.Backorder)
		}
	}
	if s.has("images") || s.has("own image") {
		images := []string{}
		for _, image := range append([]string{s.word(r, "own image")}, f.images...) {
			if image != "" && !slices.Contains(images, image) {
				images, row.Size = append(images, image), row.Size+len(image)
			}
		}
		row.Input.Images = &images
	}
	return row, nil
}

// shopifyPolicy returns nil if the file does not say how a variant's stock is kept.
func (s *sheet) shopifyPolicy(r record) (policy *product.StockPolicy, err error) {
	word := strings.ToLower(s.word(r, "policy"))
	sellsOn, notAFlag := parseFlag(word)
	switch {
	case s.has("tracker") && s.word(r, "tracker") == "":
		policy = new(product.Uncounted)
	case word == "continue", sellsOn:
		policy = new(product.Backorder)
	case word == "deny", notAFlag == nil, word == "" && s.has("tracker"):
		policy = new(product.Counted)
	case word != "":
		err = fmt.Errorf("must be deny or continue, not %.40q", word)
	}
	return policy, err
}
