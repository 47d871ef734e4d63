package catalogfile

import (
	"bufio"
	"bytes"
	"errors"
	"io"

	"example.com/shelflife/internal/product"
)

// readNDJSON reads each line as the body of a create, with the fields that it leaves out left alone.
func (f *File) readNDJSON() error {
	if len(f.options.Map) > 0 {
		return fileFault(1, "is NDJSON, and map is for the columns of a CSV file")
	}
	f.Format = "ndjson"
	f.rows = func(yield func(product.Row, error) bool) {
		lines := bufio.NewScanner(io.NewSectionReader(f.text, 0, f.size))
		lines.Buffer(nil, maxRow)
		line := 1
		for ; lines.Scan(); line++ {
			text := bytes.TrimSpace(lines.Bytes())
			if len(text) == 0 {
				continue
			}
			if err := f.checkEncoding(line, "", string(text)); err != nil {
				yield(product.Row{}, err)
				return
			}
			row := product.ParseRow(line, text)
			if row.Input.PriceMinor != nil && row.Input.Currency == nil && f.options.Currency != "" {
				row.Input.Currency = new(f.options.currency())
			}
			if !yield(row, nil) {
				return
			}
		}
		if err := lines.Err(); errors.Is(err, bufio.ErrTooLong) {
			yield(product.Row{}, fileFault(line, rowTooLong))
		} else if err != nil {
			yield(product.Row{}, err)
		}
	}
	return nil
}
