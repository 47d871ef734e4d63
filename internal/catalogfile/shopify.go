package catalogfile

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"example.com/shelflife/internal/product"
	"example.com/shelflife/internal/scratch"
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
			"category":    {"Type", "Product category"},
			"price":       {"Variant Price", "Price"},
			"stock":       {"Variant Inventory Qty", "Inventory quantity"},
			"active":      {"Published", "Published on online store"},
			"status":      {"Status"},
			"images":      {"Image Src", "Product image URL"},
			"own image":   {"Variant Image", "Variant image URL"},
			"shopify":     {"Variant Price", "URL handle"},
		}
		for n := 1; n <= shopifyOptions; n++ {
			titles[optionName(n)] = []string{fmt.Sprintf("Option%d Name", n)}
			titles[optionValue(n)] = []string{fmt.Sprintf("Option%d Value", n)}
		}
		return titles
	},
	signs: [][]string{{"shopify"}, {"handle"}, {"price"}},
	read:  readShopify,
}

const shopifyOptions = 3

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
		return s.variant(r, last), true, nil
	}, nil
}

func (s *sheet) indexHandles() (err error) {
	if s.file.related, err = scratch.NewIndex(3 * s.file.lines); err != nil {
		return err
	}
	for r, err := range s.records() {
		if err != nil {
			return err
		}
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

// asText is how Shopify keeps a spreadsheet from dropping a SKU's leading zeros.
var asText = regexp.MustCompile(`^'(\d)`)

func (s *sheet) variant(r record, f family) product.Row {
	v := s.values(r)
	s.inherit(v, f.first, "name", "description", "category", "active")
	var options []option
	var labels []string
	for n := 1; n <= shopifyOptions; n++ {
		if value := s.word(r, optionValue(n)); value != "" && !strings.EqualFold(value, "Default Title") {
			options = append(options, option{cmp.Or(s.word(r, optionName(n)), s.word(f.first, optionName(n)), fmt.Sprint("Option", n)), value})
			labels = append(labels, value)
		}
	}
	if name := strings.TrimSpace(v["name"]); name != "" && labels != nil {
		v["name"] = name + " - " + strings.Join(labels, " / ")
	}
	v["sku"] = asText.ReplaceAllString(s.word(r, "sku"), "$1")
	if v["sku"] == "" && f.handle != "" {
		v["sku"] = strings.Join(append([]string{f.handle}, strings.Fields(strings.ToLower(strings.Join(labels, " ")))...), "-")
	}
	if status := strings.ToLower(cmp.Or(s.word(r, "status"), s.word(f.first, "status"))); status != "" && status != "active" {
		v["active"] = "false"
	} else if status != "" && !filled(v["active"]) {
		v["active"] = "true"
	}
	delete(v, "images")

	row := s.shopRow(r, v, options)
	if s.has("images") || s.has("own image") {
		images := []string{}
		for _, image := range append([]string{s.word(r, "own image")}, f.images...) {
			if image != "" && !slices.Contains(images, image) {
				images, row.Size = append(images, image), row.Size+len(image)
			}
		}
		row.Input.Images = &images
	}
	return row
}
