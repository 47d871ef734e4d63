package product

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/currency"
)

// The limits of a product. Lengths count characters. api/openapi.yaml states them, and the
// table's constraints repeat them.
const (
	MaxSKU         = 255
	MaxName        = 1000
	MaxDescription = 100_000
	MaxCategory    = 255
	MaxImages      = 250
	MaxImage       = 2048
	MaxAllImages   = 204_800 // of a product's images together, so that the largest product fits in a request
	MaxAttributes  = 65_536  // as compact JSON
	MaxDepth       = 32      // of attributes, whose own braces are level 1

	// MaxInteger is the largest price or stock: past it, JavaScript clients would round.
	MaxInteger = 1<<53 - 1
)

// Input is what a client says about a product. A nil field was left out: Create and Replace
// give it its default, and Patch keeps its value.
type Input struct {
	SKU            *string
	Name           *string
	Description    *string
	Category       *string
	PriceMinor     *int64
	Currency       *string
	CompareAtMinor *int64 // 0 for none
	Stock          *int64
	StockPolicy    *StockPolicy
	Active         *bool
	Images         *[]string
	Attributes     jsontext.Value // a JSON merge patch, for Patch

	// A body taken from a read has these. ID must be the product's own, and Version its present one.
	ID      *int64
	Version *int64

	timestamps []member    // the ones that the body had
	faults     FieldErrors // found while parsing, and reported together with the broken rules
}

// checkNew checks the input of a create.
func (in *Input) checkNew() error {
	const assigned = "is set by the server; leave it out"
	in.faults = slices.Clone(in.faults)
	if in.ID != nil {
		in.faults.Add("id", assigned+", or use PUT to replace that product")
	}
	if in.Version != nil {
		in.faults.Add("version", assigned)
	}
	for _, field := range in.timestamps {
		in.faults.Add(field.name, assigned)
	}
	in.require()
	in.clean()
	in.faults.checkNewSKU(in.SKU)
	return in.faults.Err(Invalid)
}

// checkChange checks the input of a change to product id, which is whole for a replacement.
func (in *Input) checkChange(id int64, whole bool) error {
	in.faults = slices.Clone(in.faults)
	if in.ID != nil && *in.ID != id {
		in.faults.Add("id", fmt.Sprintf("is %d, but this is product %d, and an id cannot change", *in.ID, id))
	}
	if whole {
		in.require()
	}
	in.clean()
	return in.faults.Err(Invalid)
}

// require checks an input that stands for a whole product.
func (in *Input) require() {
	need := func(field string, given bool) {
		if !given {
			in.faults.Add(field, "is required")
		}
	}
	need("sku", in.SKU != nil)
	need("name", in.Name != nil)
	need("price_minor", in.PriceMinor != nil)
	need("currency", in.Currency != nil)
	in.StockPolicy = cmp.Or(in.StockPolicy, new(Counted))
}

// clean brings the given fields to their stored form, and records the rules that they break.
func (in *Input) clean() {
	faults := &in.faults
	if in.SKU != nil {
		in.SKU = new(strings.TrimSpace(*in.SKU))
		faults.checkLine("sku", *in.SKU, MaxSKU)
	}
	if in.Name != nil {
		in.Name = new(strings.TrimSpace(*in.Name))
		if *in.Name == "" {
			faults.Add("name", "must not be empty")
		}
		faults.checkText("name", *in.Name, MaxName)
	}
	if in.Description != nil {
		faults.checkText("description", *in.Description, MaxDescription)
	}
	if in.Category != nil {
		in.Category = new(strings.TrimSpace(*in.Category))
		faults.checkText("category", *in.Category, MaxCategory)
	}
	if in.PriceMinor != nil {
		faults.checkRange("price_minor", *in.PriceMinor, 0, MaxInteger)
	}
	if in.Currency != nil {
		in.Currency = new(strings.ToUpper(strings.TrimSpace(*in.Currency)))
		if !IsCurrency(*in.Currency) {
			faults.Add("currency", fmt.Sprintf("must be an ISO 4217 code such as USD, not %q", Excerpt(*in.Currency)))
		}
	}
	if in.CompareAtMinor != nil {
		faults.checkRange("compare_at_minor", *in.CompareAtMinor, 0, MaxInteger)
	}
	if in.Stock != nil { // With no policy given, patch checks it again under the stored one.
		faults.checkStockUnder(*cmp.Or(in.StockPolicy, new(Backorder)), *in.Stock)
	}
	if in.Images != nil {
		faults.checkImages(*in.Images)
	}
	if in.Attributes != nil {
		in.Attributes = faults.cleanAttributes(in.Attributes)
	}
}

// over returns f with the given fields replaced.
func (in *Input) over(f Fields) Fields {
	assign(&f.SKU, in.SKU)
	assign(&f.Name, in.Name)
	assign(&f.Description, in.Description)
	assign(&f.Category, in.Category)
	assign(&f.PriceMinor, in.PriceMinor)
	assign(&f.Currency, in.Currency)
	assign(&f.CompareAtMinor, in.CompareAtMinor)
	assign(&f.Stock, in.Stock)
	assign(&f.StockPolicy, in.StockPolicy)
	assign(&f.Active, in.Active)
	if in.Images != nil {
		f.Images = append([]string{}, *in.Images...) // a nil slice would be stored as NULL
	}
	if in.Attributes.Kind() == '{' {
		f.Attributes = in.Attributes
	} else if in.Attributes != nil {
		f.Attributes = defaults().Attributes
	}
	return f
}

// patch is over, except that the given attributes are merged into those of f.
func (in *Input) patch(f Fields) (Fields, error) {
	patched := in.over(f)
	faults := in.checkOver(f)
	if in.Attributes.Kind() == '{' {
		var err error
		if patched.Attributes, err = mergePatch(f.Attributes, in.Attributes); err != nil {
			return Fields{}, fmt.Errorf("merge attributes: %w", err)
		}
		faults.checkText("attributes", string(patched.Attributes), MaxAttributes)
	}
	return patched, faults.Err(Invalid)
}

// checkOver checks the one rule that joins two fields, of which the input may give one and f the other.
func (in *Input) checkOver(f Fields) (faults FieldErrors) {
	if in.Stock != nil || in.StockPolicy != nil {
		faults.checkStockUnder(*cmp.Or(in.StockPolicy, &f.StockPolicy), *cmp.Or(in.Stock, &f.Stock))
	}
	return faults
}

func assign[T ~string | int64 | bool](field, given *T) {
	if given != nil {
		*field = *given
	}
}

// IsCurrency reports whether code is one of ISO 4217.
func IsCurrency(code string) bool {
	// The tables of x/text date from 2017. These codes are younger.
	recent := []string{"MRU", "SLE", "UYW", "VED", "VES", "XAD", "XCG", "ZWG"}
	_, err := currency.ParseISO(code)
	return err == nil || slices.Contains(recent, code)
}

const hasNUL = `must not contain the NUL character (\u0000)`

func (f *FieldErrors) checkText(field, text string, most int) {
	switch length := utf8.RuneCountInString(text); {
	case !utf8.ValidString(text):
		f.Add(field, "is not valid UTF-8")
	case strings.ContainsRune(text, 0):
		f.Add(field, hasNUL)
	case length > most:
		f.Add(field, fmt.Sprintf("has %d characters; the limit is %d", length, most))
	}
}

// checkLine checks text that identifies something.
func (f *FieldErrors) checkLine(field, text string, most int) {
	f.checkText(field, text, most)
	switch {
	case text == "":
		f.Add(field, "must not be empty")
	case strings.ContainsFunc(text, unicode.IsControl):
		f.Add(field, "must not contain line breaks, tabs or other control characters")
	}
}

// checkNewSKU is for a SKU that the product does not have yet. One that is stored may stay as it is.
func (f *FieldErrors) checkNewSKU(sku *string) {
	if sku != nil && TextKey(*sku) == "" {
		f.Add("sku", "has only invisible characters")
	}
}

func (f *FieldErrors) checkRange(field string, n, least, most int64) {
	if n < least || n > most {
		f.Add(field, fmt.Sprintf("must be between %d and %d, not %d", least, most, n))
	}
}

func (f *FieldErrors) checkImages(images []string) {
	if len(images) > MaxImages {
		f.Add("images", fmt.Sprintf("has %d entries; the limit is %d", len(images), MaxImages))
		return
	}
	length := 0
	for i, image := range images {
		f.checkLine(fmt.Sprintf("images/%d", i), image, MaxImage)
		length += utf8.RuneCountInString(image)
	}
	if length > MaxAllImages {
		f.Add("images", fmt.Sprintf("has %d characters in all; the limit is %d", length, MaxAllImages))
	}
}
