package catalogfile

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"example.com/shelflife/internal/product"
)

// A Format is one that products are written in.
type Format string

// The formats.
const (
	CSV    Format = "csv"
	NDJSON Format = "ndjson"
)

// A Writer writes products so that an import of them changes nothing.
type Writer struct {
	buffer *bufio.Writer
	csv    *csv.Writer // nil for NDJSON
}

// NewWriter returns a writer that passes nothing on to w before it has a buffer full, or is flushed.
func NewWriter(w io.Writer, format Format) *Writer {
	writer := &Writer{buffer: bufio.NewWriterSize(w, 64<<10)}
	if format == CSV {
		// Without a byte order mark, Excel reads the file in the machine's own encoding.
		_, _ = writer.buffer.WriteString("\uFEFFsku,name,description,category,price,compare_at,currency,stock,stock_policy,active,images,attributes,id,version,created_at,updated_at\n")
		writer.csv = csv.NewWriter(writer.buffer)
	}
	return writer
}

// Write adds a product.
func (w *Writer) Write(p product.Product) error {
	if w.csv == nil {
		return w.writeJSON(p)
	}
	images := make([]string, len(p.Images))
	for i, image := range p.Images {
		images[i] = quote(image)
	}
	number := func(n int64) string { return strconv.FormatInt(n, 10) }
	compareAt := ""
	if p.CompareAtMinor != 0 {
		compareAt = formatPrice(p.CompareAtMinor, p.Currency)
	}
	return w.csv.Write([]string{
		guard(p.SKU), guard(p.Name), guard(p.Description), guard(p.Category),
		formatPrice(p.PriceMinor, p.Currency), compareAt, p.Currency, number(p.Stock), p.StockPolicy.String(),
		strconv.FormatBool(p.Active), fmt.Sprintf("[%s]", strings.Join(images, ",")), strings.TrimSpace(string(p.Attributes)),
		number(p.ID), number(p.Version), p.CreatedAt.Format(time.RFC3339Nano), p.UpdatedAt.Format(time.RFC3339Nano),
	})
}

// writeJSON adds the fields that a product's JSON leaves out, as an import leaves alone what a row does not name.
func (w *Writer) writeJSON(p product.Product) error {
	data, err := p.Encode()
	if err != nil {
		return err
	}
	data = bytes.TrimSuffix(data, []byte("}"))
	if p.CompareAtMinor == 0 {
		data = append(data, `,"compare_at_minor":0`...)
	}
	if p.StockPolicy == product.Counted {
		data = append(data, `,"stock_policy":"counted"`...)
	}
	_, err = w.buffer.Write(append(data, "}\n"...))
	return err
}

// Flush passes on the rest.
func (w *Writer) Flush() error {
	if w.csv != nil {
		w.csv.Flush() // Its error is the buffer's.
	}
	return w.buffer.Flush()
}
