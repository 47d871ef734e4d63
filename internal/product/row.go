package product

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// A File is the rows of an import.
type File interface {
	// Rows yields the same rows each time. An error is the last thing that it yields.
	Rows() iter.Seq2[Row, error]
	// Lines is at least the number of rows.
	Lines() int
	// Column returns the file's own name for a field.
	Column(field string) string
}

// A Row is what a file says about the product with one SKU. The fields that it leaves out stay as they are.
type Row struct {
	Line   int
	Size   int   // about how many bytes it holds
	Input  Input // whose id, version and timestamps mean nothing
	Origin Origin
	// Price and CompareAt, if set, take the place of those in Input.
	Price, CompareAt Amount
	// FromShop marks a row of a shop's export. It keeps the stored attributes that Input does not
	// name, and its stock, if oversold, is 0 unless the product is on backorder.
	FromShop bool
	// KeepsPolicy, if set, is a stock policy that the file cannot tell from the one in Input. A product that has it keeps it.
	KeepsPolicy *StockPolicy
	// StockOnly marks a row that cannot create a product.
	StockOnly bool
	// IfRepeated, if set, is what else the user can do about a SKU that another row has too.
	IfRepeated string

	Faults FieldErrors // of cells that could not be read
	Notes  FieldErrors // what the user should know about how cells were read
	Skip   LineError   // if set, why the row is no product, which is no fault
}

// An Amount gives a price once its currency is known, which may be that of the stored product.
type Amount func(currency string) (minor int64, err error)

// ParseRow reads a row from a JSON object.
func ParseRow(line int, object []byte) Row {
	in, err := ParseInput(object)
	row := Row{Line: line, Size: len(object), Input: in}
	assign(&row.Origin.ID, in.ID)
	assign(&row.Origin.Version, in.Version)
	for _, field := range in.timestamps {
		at := &row.Origin.UpdatedAt
		if field.name == "created_at" {
			at = &row.Origin.CreatedAt
		}
		_ = at.UnmarshalJSON(field.value) // What is no time is not from our export, and says nothing.
	}
	if e, ok := errors.AsType[*Error](err); ok {
		if row.Faults = e.Fields; e.Fields == nil {
			row.Faults.Add("body", strings.TrimPrefix(strings.Replace(e.Message, "per request", "on each line", 1), "the body "))
		}
	}
	return row
}

// ParseAttributes reads attributes that stand alone, under the rules for those in a body.
func ParseAttributes(text []byte) (jsontext.Value, error) {
	if string(text) == "{}" {
		return text, nil
	}
	if jsontext.Value(text).Kind() != '{' || !jsontext.Value(text).IsValid(jsontext.AllowDuplicateNames(true)) {
		return nil, fmt.Errorf(`must be a JSON object such as {"color":"red"}, not %q`, Excerpt(string(text)))
	}
	if _, err := parseObject(slices.Concat([]byte(`{"attributes":`), text, []byte("}"))); err != nil {
		return nil, fmt.Errorf("is refused: %w", err)
	}
	return text, nil
}

// SKU is the one to look up, and is empty if the row has none that could be stored.
func (r Row) SKU() string {
	if r.Input.SKU == nil || r.Skip.Message != "" || len(*r.Input.SKU) > utf8.UTFMax*MaxSKU {
		return ""
	}
	return strings.TrimSpace(*r.Input.SKU)
}

// Over returns the fields that the row gives the stored product, or a new one if that is nil.
func (r Row) Over(stored *Product) (Fields, FieldErrors) {
	switch {
	case len(r.Faults) > 0 && r.Input.SKU == nil:
		return Fields{}, r.Faults // The rest would only follow from these.
	case stored == nil && r.StockOnly:
		return Fields{}, FieldErrors{{Field: "sku", Message: fmt.Sprintf("is %q, which no product has; import the products before their stock", Excerpt(r.SKU()))}}
	case stored == nil && r.Origin.IDRounded:
		return Fields{}, FieldErrors{{Field: "id", Message: fmt.Sprintf(
			"was rounded by a spreadsheet, which may have changed the SKU too, as no product has %q; for a new product, empty the row's id", Excerpt(r.SKU()))}}
	}
	old := defaults()
	if stored != nil {
		old = stored.Fields
	}
	in := r.inputOver(old)
	if in.SKU == nil {
		in.faults.Add("sku", "is required")
	}
	if stored == nil && TextKey(r.SKU()) != "" {
		in.requireOfNewRow()
	}
	if in.clean(); stored == nil {
		in.faults.checkNewSKU(in.SKU)
	}
	for _, fault := range in.checkOver(old) {
		in.faults.Add(fault.Field, fault.Message)
	}
	if in.faults != nil {
		return Fields{}, in.faults
	}

	f := in.over(old)
	if stored == nil {
		return f.tidy(old), nil
	}
	if r.FromShop {
		var err error
		if f, err = in.patch(old); err != nil {
			return Fields{}, FieldErrors{{Field: "attributes", Message: "would be past their limit together with the stored ones"}}
		}
	}
	if f = f.spelledLike(old); r.OlderThan(stored) && !f.Equal(old) {
		return Fields{}, outdated(stored, f)
	}
	return f, nil
}

// inputOver settles the parts of the row that depend on the product's present fields.
func (r Row) inputOver(old Fields) Input {
	in := r.Input
	in.faults = slices.Concat(r.Faults, in.faults)
	currency := strings.ToUpper(strings.TrimSpace(*cmp.Or(in.Currency, &old.Currency)))
	convert := func(field string, amount Amount) (minor int64) {
		if IsCurrency(currency) {
			var err error
			if minor, err = amount(currency); err != nil {
				in.faults.Add(field, err.Error())
			}
		}
		return minor
	}
	if r.Price != nil {
		in.PriceMinor = new(convert("price", r.Price))
	}
	if r.CompareAt != nil {
		in.CompareAtMinor = new(convert("compare_at", r.CompareAt))
	}
	if r.KeepsPolicy != nil && *r.KeepsPolicy == old.StockPolicy {
		in.StockPolicy = nil
	}
	if r.FromShop && (in.Stock != nil || in.StockPolicy != nil) {
		in.Stock = new(max(*cmp.Or(in.Stock, &old.Stock), cmp.Or(in.StockPolicy, &old.StockPolicy).leastStock()))
	}
	return in
}

func (in *Input) requireOfNewRow() {
	const isNew = "is required, as no product has this SKU yet"
	if in.Name == nil {
		in.faults.Add("name", isNew)
	}
	if in.PriceMinor == nil && !slices.ContainsFunc(in.faults, func(f FieldError) bool { return f.Field == "price_minor" }) {
		in.faults.Add("price", isNew)
	}
	if in.Currency == nil {
		in.faults.Add("currency", isNew+"; add it to the file, or set the import's currency")
	}
}

// spelledLike returns f for the product that its SKU has found, with nothing changed that is only spelled otherwise.
func (f Fields) spelledLike(stored Fields) Fields {
	f.SKU = stored.SKU
	if compact := stored.Attributes.Clone(); compact.Format(verbatim()) == nil && bytes.Equal(compact, f.Attributes) {
		f.Attributes = stored.Attributes // Raw SQL may have stored them with spaces.
	}
	return f.tidy(stored)
}

// A LineError says what is wrong at one place of a file.
type LineError struct {
	Line    int    `json:"line"`
	Column  string `json:"column"` // its title in the header, or else its number; empty for the whole line
	Message string `json:"message"`
}

func (e LineError) Error() string {
	if e.Column == "" {
		return fmt.Sprintf("line %d: %s", e.Line, e.Message)
	}
	return fmt.Sprintf("line %d, column %q: %s", e.Line, e.Column, e.Message)
}

// A FileError is the faults for which a file was refused, before anything changed.
type FileError struct {
	Lines []LineError
	// Outdated says that each fault is a row that is older than its product.
	Outdated bool
}

// Refusal returns a *FileError.
func Refusal(faults ...LineError) error { return &FileError{Lines: faults} }

func (e *FileError) Error() string {
	lines := []string{"nothing was imported:"}
	for _, line := range e.Lines {
		lines = append(lines, line.Error())
	}
	return strings.Join(lines, "\n")
}
