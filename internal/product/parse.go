package product

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// MinorUnits is what a price must be, in the words of an error message.
const MinorUnits = "a whole number of minor units (19.99 USD is 1999)"

// ParseInput reads a whole product from JSON. It fails only if the body is Malformed. Faults of
// single fields stay in the Input, and the Service reports them together with the broken rules.
func ParseInput(body []byte) (Input, error) {
	return parseInput(body, false)
}

// ParsePatch is ParseInput for a JSON merge patch, where null gives a field its default.
func ParsePatch(body []byte) (Input, error) {
	return parseInput(body, true)
}

// ParseAdjustment reads the delta of a stock adjustment from JSON.
func ParseAdjustment(body []byte) (int64, error) {
	fields, err := parseObject(body)
	if err != nil {
		return 0, err
	}
	var faults FieldErrors
	var delta *int64
	for _, field := range fields {
		if field.name == "delta" {
			delta = faults.integer(field)
		} else {
			faults.Unknown(field.name, "field", "delta")
		}
	}
	if delta == nil {
		faults.Add("delta", "is required")
		return 0, faults.Err(Invalid)
	}
	return *delta, faults.Err(Invalid)
}

func parseInput(body []byte, patch bool) (Input, error) {
	fields, err := parseObject(body)
	if err != nil {
		return Input{}, err
	}
	var in Input
	for _, field := range fields {
		if !patch || field.value.Kind() != 'n' || !in.reset(field.name) {
			in.set(field)
		}
	}
	return in, nil
}

func (in *Input) set(field member) {
	faults := &in.faults
	switch field.name {
	case "sku":
		in.SKU = faults.text(field)
	case "name":
		in.Name = faults.text(field)
	case "description":
		in.Description = faults.text(field)
	case "category":
		in.Category = faults.text(field)
	case "price_minor":
		in.PriceMinor = faults.integer(field)
	case "currency":
		in.Currency = faults.text(field)
	case "compare_at_minor":
		if in.CompareAtMinor = new(int64); field.value.Kind() != 'n' {
			in.CompareAtMinor = faults.integer(field)
		}
	case "stock":
		in.Stock = faults.integer(field)
	case "stock_policy":
		if name := faults.text(field); name != nil {
			policy, err := ParseStockPolicy(*name)
			if in.StockPolicy = &policy; err != nil {
				faults.Add(field.name, err.Error())
			}
		}
	case "active":
		in.Active = typed[bool](faults, field, "true or false")
	case "images":
		in.Images = typed[[]string](faults, field, "an array of strings")
	case "attributes":
		if field.value.Kind() == 'n' {
			faults.mistyped(field, "an object")
		}
		in.Attributes = field.value
	case "id":
		in.ID = faults.integer(field)
	case "version":
		in.Version = faults.integer(field)
	case "created_at", "updated_at":
		in.timestamps = append(in.timestamps, field)
	default:
		faults.Unknown(field.name, "field", "sku", "name", "description", "category",
			"price_minor", "currency", "compare_at_minor", "stock", "stock_policy", "active", "images", "attributes")
	}
}

// reset gives a field its default, and reports whether it has one.
func (in *Input) reset(field string) bool {
	switch f := defaults(); field {
	case "description":
		in.Description = &f.Description
	case "category":
		in.Category = &f.Category
	case "stock":
		in.Stock = &f.Stock
	case "stock_policy":
		in.StockPolicy = &f.StockPolicy
	case "active":
		in.Active = &f.Active
	case "images":
		in.Images = &f.Images
	case "attributes":
		in.Attributes = jsontext.Value("null")
	default:
		return false
	}
	return true
}

// Unknown records that name is none of the known ones, and suggests the one that was meant.
func (f *FieldErrors) Unknown(name, kind string, known ...string) {
	if len(*f) >= maxFieldErrors { // A body can hold 200,000 of them.
		return
	}
	squash := func(s string) string {
		return strings.ToLower(strings.NewReplacer("_", "", "-", "", " ", "").Replace(s))
	}
	meant := squash(name)
	switch i := slices.IndexFunc(known, func(k string) bool { return strings.HasPrefix(squash(k), meant) }); {
	case i >= 0 && len(meant) > 1:
		f.Add(name, fmt.Sprintf("is not a known %s (did you mean %s?)", kind, known[i]))
	case len(known) > 0:
		f.Add(name, fmt.Sprintf("is not a known %s (known: %s)", kind, strings.Join(known, ", ")))
	default:
		f.Add(name, fmt.Sprintf("is not a known %s (this request takes none)", kind))
	}
}

func (f *FieldErrors) text(field member) *string {
	return typed[string](f, field, "a string")
}

// integer refuses 20.00 as well as 19.99: whoever writes a price like that means major units.
func (f *FieldErrors) integer(field member) *int64 {
	n, err := strconv.ParseInt(string(field.value), 10, 64)
	switch {
	case err == nil:
		return &n
	case errors.Is(err, strconv.ErrRange):
		f.Add(field.name, "is out of range")
	case strings.HasSuffix(field.name, "_minor"):
		f.mistyped(field, MinorUnits)
	default:
		f.mistyped(field, "a whole number")
	}
	return nil
}

func typed[T string | bool | []string](f *FieldErrors, field member, want string) *T {
	var value *T
	if err := json.Unmarshal(field.value, &value); err != nil || value == nil {
		f.mistyped(field, want)
		return nil
	}
	return value
}

func (f *FieldErrors) mistyped(field member, want string) {
	f.Add(field.name, fmt.Sprintf("must be %s, not %s", want, describe(field.value)))
}

func describe(value jsontext.Value) string {
	if value.Kind() == '"' {
		return "the string " + Excerpt(string(value))
	}
	return Excerpt(string(value))
}
