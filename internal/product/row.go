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
	Line  int
	Size  int   // about how many bytes it holds
	Input Input // whose id, version and timestamps mean nothing
	// Price, if set, gives the price once its currency is known, which may be that of the stored product.
	Price func(currency string) (minor int64, err error)
	// MergeAttributes keeps the stored attributes that Input does not name.
	MergeAttributes bool

	Faults FieldErrors // of cells that could not be read
	Skip   LineError   // if set, why the row is no product, which is no fault
}

// ParseRow reads a row from a JSON object.
func ParseRow(line int, object []byte) Row {
	in, err := ParseInput(object)
	row := Row{Line: line, Size: len(object), Input: in}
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
		return nil, fmt.Errorf(`must be a JSON object such as {"color":"red"}, not %q`, excerpt(string(text)))
	}
	if _, err := parseObject(slices.Concat([]byte(`{"attributes":`), text, []byte("}"))); err != nil {
		return nil, fmt.Errorf("is refused: %w", err)
	}
	return text, nil
}

// sku is the SKU to look up, and is empty if the row has none that could be stored.
func (r Row) sku() string {
	if r.Input.SKU == nil || r.Skip.Message != "" || len(*r.Input.SKU) > utf8.UTFMax*MaxSKU {
		return ""
	}
	return strings.TrimSpace(*r.Input.SKU)
}

// Over returns the fields that the row gives the stored product, or a new one if that is nil.
func (r Row) Over(stored *Product) (Fields, FieldErrors) {
	if len(r.Faults) > 0 && r.Input.SKU == nil {
		return Fields{}, r.Faults // The rest would only follow from these.
	}
	in, old := r.Input, defaults()
	in.faults = slices.Concat(r.Faults, in.faults)
	if stored != nil {
		old = stored.Fields
	}
	if r.Price != nil {
		currency := strings.ToUpper(strings.TrimSpace(*cmp.Or(in.Currency, &old.Currency)))
		if in.PriceMinor = new(int64); IsCurrency(currency) {
			var err error
			if *in.PriceMinor, err = r.Price(currency); err != nil {
				in.faults.Add("price", err.Error())
			}
		}
	}
	need := func(field string, missing bool, message string) {
		if missing {
			in.faults.Add(field, message)
		}
	}
	need("sku", in.SKU == nil, "is required")
	if stored == nil && TextKey(r.sku()) != "" {
		const isNew = "is required, as no product has this SKU yet"
		need("name", in.Name == nil, isNew)
		need("price", in.PriceMinor == nil && !slices.ContainsFunc(in.faults, func(f FieldError) bool { return f.Field == "price_minor" }), isNew)
		need("currency", in.Currency == nil, isNew+"; add it to the file, or set the import's currency")
	}
	if in.clean(); stored == nil {
		in.faults.checkNewSKU(in.SKU)
	}
	if in.faults != nil {
		return Fields{}, in.faults
	}

	f := in.over(old)
	if r.MergeAttributes && stored != nil {
		var err error
		if f, err = in.patch(old); err != nil {
			return Fields{}, FieldErrors{{Field: "attributes", Message: "would be past their limit together with the stored ones"}}
		}
	}
	if stored != nil {
		return f.spelledLike(old), nil
	}
	return f.tidy(old), nil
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
}

// Refusal returns a *FileError.
func Refusal(faults ...LineError) error { return &FileError{faults} }

func (e *FileError) Error() string {
	lines := []string{"nothing was imported:"}
	for _, line := range e.Lines {
		lines = append(lines, line.Error())
	}
	return strings.Join(lines, "\n")
}
