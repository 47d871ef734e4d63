package catalogfile

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"golang.org/x/text/unicode/norm"

	"example.com/shelflife/internal/product"
)

// plain is a file whose columns are our fields.
var plain = layout{
	format: "csv",
	titles: func([]string) map[string][]string {
		titles := map[string][]string{}
		for _, field := range slices.Concat(fields, originColumns) {
			titles[field] = []string{field}
		}
		return titles
	},
	signs: [][]string{{"sku"}},
	read: func(s *sheet) (func(record) (product.Row, bool, error), error) {
		return func(r record) (product.Row, bool, error) {
			row := s.row(r.line, s.values(r))
			row.Origin = s.origin(r)
			return row, true, nil
		}, nil
	},
}

// originColumns are those in which our own export says what a row was made from.
var originColumns = []string{"id", "version", "created_at", "updated_at"}

// origin passes over what it cannot read, as another program's file may have columns of these names.
func (s *sheet) origin(r record) (o product.Origin) {
	id := s.word(r, "id")
	o.ID, _ = parseCount(id)
	o.Version, _ = parseCount(s.word(r, "version"))
	o.CreatedAt, _ = time.Parse(time.RFC3339, s.word(r, "created_at"))
	o.UpdatedAt, _ = time.Parse(time.RFC3339, s.word(r, "updated_at"))
	o.IDRounded = roundedNumber.MatchString(id) && s.has("version")
	return o
}

// values are the cells of a product, by field. A field that is not among them is left alone.
type values map[string]string

func (s *sheet) values(r record) values {
	v := make(values, len(fields))
	for _, field := range fields {
		if text, ok := s.cell(r, field); ok {
			v[field] = text
		} else if s.has(field) && strings.HasPrefix(field, "price") {
			v[field] = "" // A price list whose row was cut short must not pass for unchanged.
		}
	}
	return v
}

// row reads the cells of a product. An empty one empties a text or a list, and leaves a stock or a flag alone.
func (s *sheet) row(line int, v values) product.Row {
	row := product.Row{Line: line}
	in := &row.Input
	for _, field := range fields {
		text, given := v[field]
		if !given {
			continue
		}
		row.Size += len(text)
		var err error
		word := text
		if field != "description" { // which is long, and no word
			word = strings.TrimSpace(product.TextKey(text))
		}
		switch field {
		case "sku":
			if in.SKU = new(unguard(text)); roundedNumber.MatchString(word) {
				err = fmt.Errorf("is %q, a number that a spreadsheet has rounded; format the column as text, and enter it again", word)
			}
		case "name":
			in.Name = new(unguard(text))
		case "description":
			in.Description = new(unguard(text))
		case "category":
			in.Category = new(unguard(text))
		case "price":
			row.Price = s.amount(word)
		case "price_minor":
			in.PriceMinor, err = parseMinor(field, word)
		case "compare_at":
			row.CompareAt = s.amount(cmp.Or(word, "0"))
		case "compare_at_minor":
			in.CompareAtMinor, err = parseMinor(field, cmp.Or(word, "0"))
		case "currency":
			if word != "" {
				in.Currency = new(norm.NFKC.String(word))
			}
		case "stock":
			if word != "" {
				in.Stock = new(int64)
				*in.Stock, err = parseCount(word)
			}
		case "stock_policy":
			if word != "" {
				in.StockPolicy = new(product.StockPolicy)
				*in.StockPolicy, err = product.ParseStockPolicy(word)
			}
		case "active":
			if word != "" {
				in.Active = new(bool)
				*in.Active, err = parseFlag(word)
			}
		case "images":
			in.Images = new([]string)
			*in.Images, err = parseImages(text)
		case "attributes":
			in.Attributes, err = product.ParseAttributes([]byte(cmp.Or(strings.TrimSpace(text), "{}")))
		}
		if err != nil {
			row.Faults.Add(field, err.Error())
		}
	}
	if in.Currency == nil && s.file.options.Currency != "" && (row.Price != nil || in.PriceMinor != nil) {
		in.Currency = new(s.file.options.currency())
	}
	return row
}

func (s *sheet) amount(word string) product.Amount {
	return func(currency string) (int64, error) { return parsePrice(word, currency, s.comma != ';') }
}

func parseMinor(field, word string) (*int64, error) {
	minor, err := strconv.ParseInt(word, 10, 64)
	if word == "" {
		err = errEmpty
	} else if err != nil {
		err = fmt.Errorf("must be %s, not %.40q; a column named %s takes major units", product.MinorUnits, word, strings.TrimSuffix(field, "_minor"))
	}
	return &minor, err
}

func parseFlag(word string) (bool, error) {
	switch strings.ToLower(whole(norm.NFKC.String(word))) {
	case "true", "t", "yes", "y", "1", "on", "active", "wahr", "ja", "vrai", "oui", "verdadero", "sí":
		return true, nil
	case "false", "f", "no", "n", "0", "off", "inactive", "falsch", "nein", "faux", "non", "falso":
		return false, nil
	default:
		return false, fmt.Errorf("must be true or false, yes or no, 1 or 0, not %.40q", word)
	}
}

// A comma inside a URL has no space after it, and no URL.
var imageSeparator = regexp.MustCompile(`[\n|]|[,;]\s|[,;\s](https?://)`)

func parseImages(text string) (images []string, err error) {
	if text = strings.TrimSpace(text); strings.HasPrefix(text, "[") {
		if err := json.Unmarshal([]byte(text), &images); err != nil {
			return nil, fmt.Errorf("starts as a JSON array of strings, but is none: %.40q", text)
		}
		return images, nil
	}
	for image := range strings.SplitSeq(imageSeparator.ReplaceAllString(text, "\n$1"), "\n") {
		if image = strings.TrimSpace(image); image != "" {
			images = append(images, image)
		}
	}
	return images, nil
}
