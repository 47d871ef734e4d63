package catalogfile

import (
	"cmp"
	"iter"
	"math"
	"regexp"
	"strings"

	"github.com/cespare/xxhash/v2"
)

// optionValues yields the number and the value of each option that a variant has.
func (s *sheet) optionValues(r record) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		for n := 1; n <= shopifyOptions; n++ {
			if value := s.word(r, optionValue(n)); value != "" && !strings.EqualFold(value, "Default Title") && !yield(n, value) {
				return
			}
		}
	}
}

// variantName is how Shopify itself tells variants apart: by handle and options, as in tee-small-blue.
// Its file of products and its file of inventory both have those.
func (s *sheet) variantName(r record) string {
	words := []string{s.word(r, "handle")}
	if words[0] == "" {
		return ""
	}
	for _, value := range s.optionValues(r) {
		words = append(words, strings.Fields(strings.ToLower(value))...)
	}
	return strings.Join(words, "-")
}

// asText is how Shopify keeps a spreadsheet from dropping a SKU's leading zeros.
var asText = regexp.MustCompile(`^'(\d)`)

func (s *sheet) writtenSKU(r record) string { return asText.ReplaceAllString(s.word(r, "sku"), "$1") }

// severalOwners stands for the owner of a SKU that more than one variant has.
const severalOwners = math.MaxUint64

func ownerKey(sku string) string { return "owner " + sku }

// noteOwner notes that a variant has its SKU.
func (s *sheet) noteOwner(r record) error {
	if !s.file.options.SplitSKUs || s.writtenSKU(r) == "" {
		return nil
	}
	variant := xxhash.Sum64String(s.variantName(r)) | 1 // never 0, which is no owner
	_, err := s.file.related.Update(ownerKey(s.writtenSKU(r)), func(owner uint64) uint64 {
		if owner != 0 && owner != variant {
			return severalOwners
		}
		return variant
	})
	return err
}

// variantSKU is the SKU under which a variant is imported. It does not depend on the order of the rows.
func (s *sheet) variantSKU(r record) (string, error) {
	sku := s.writtenSKU(r)
	if sku == "" || !s.file.options.SplitSKUs {
		return cmp.Or(sku, s.variantName(r)), nil
	}
	owner, err := s.file.related.Get(ownerKey(sku))
	if owner == severalOwners {
		sku += "-" + s.variantName(r)
	}
	return sku, err
}

func (s *sheet) splitAdvice() string {
	if s.file.options.SplitSKUs {
		return ""
	}
	return ", or set split_skus (--split-skus) to give each variant that shares a SKU one of its own"
}
