package catalogfile

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"

	"example.com/shelflife/internal/product"
)

// A table is the records of a CSV file. Any of them can be read again by its place.
type table struct {
	file *File
	dialect

	header []string
	body   place // just after the header
}

type dialect struct {
	comma  rune
	padded bool // a space follows each comma
	// newline is what ends the header. Only if that is a bare "\n" does a "\r" in a cell belong to its text.
	newline string
}

func (d dialect) reader(r io.Reader, lazy bool) *csv.Reader {
	reader := csv.NewReader(r)
	reader.Comma, reader.TrimLeadingSpace, reader.LazyQuotes, reader.FieldsPerRecord = d.comma, d.padded, lazy, -1
	return reader
}

// A place is where a record starts, or the empty lines before it. The zero place is none.
type place uint64

func placeOf(offset int64, line int) place { return place(offset)<<32 | place(line) }
func (p place) offset() int64              { return int64(p >> 32) }
func (p place) line() int                  { return int(uint32(p)) }

type record struct {
	at    place
	line  int
	cells []string
}

// records yields those after the header, but for the empty ones and repeats of the header.
func (t *table) records() iter.Seq2[record, error] {
	return func(yield func(record, error) bool) {
		for c := t.cursor(t.body, false); ; {
			r, err := c.next()
			if errors.Is(err, io.EOF) {
				return
			}
			if err == nil && (!slices.ContainsFunc(r.cells, filled) || slices.Equal(r.cells, t.header)) {
				continue
			}
			if !yield(r, err) || err != nil {
				return
			}
		}
	}
}

func (t *table) at(p place) (record, error) { return t.cursor(p, false).next() }

func filled(cell string) bool { return strings.TrimSpace(product.TextKey(cell)) != "" }

type cursor struct {
	*table

	origin, here place
	reader       *csv.Reader
	limit        *io.LimitedReader // ends the text within a record that is too long
}

func (t *table) cursor(from place, lazy bool) *cursor {
	var text io.Reader = io.NewSectionReader(t.file.text, from.offset(), t.file.size-from.offset())
	if t.newline == "\r" {
		text = returnsAsFeeds{text}
	}
	limit := &io.LimitedReader{R: text}
	return &cursor{table: t, origin: from, here: from, reader: t.reader(limit, lazy), limit: limit}
}

func (c *cursor) next() (record, error) {
	c.limit.N = maxRow + 8<<10 // The reader looks ahead.
	cells, err := c.reader.Read()
	if errors.Is(err, csv.ErrBareQuote) {
		// 27" screen, unquoted, can mean only one thing. Other records stay strict: to a lazy
		// reader, a quote that is never closed makes one cell of all the rows after it.
		lazy := c.cursor(c.here, true)
		r, err := lazy.next()
		*c = *c.cursor(lazy.here, false)
		return r, err
	}
	before := c.origin.line() - 1
	start, end := c.here.offset(), c.origin.offset()+c.reader.InputOffset()
	if c.limit.N <= 0 {
		return record{}, fileFault(c.here.line(), rowTooLong)
	}
	if broken, ok := errors.AsType[*csv.ParseError](err); ok {
		return record{}, product.Refusal(product.LineError{Line: before + broken.StartLine, Column: c.title(len(cells)),
			Message: `starts with a quote that does not end where the cell ends; write a quote inside quotes as ""`})
	} else if err != nil {
		return record{}, err
	}

	first, _ := c.reader.FieldPos(0)
	last, _ := c.reader.FieldPos(len(cells) - 1)
	last += strings.Count(cells[len(cells)-1], "\n")
	r := record{at: c.here, line: before + first, cells: cells}
	c.here = placeOf(end, before+last+1)
	if len(cells) > maxColumns {
		return record{}, fileFault(r.line, fmt.Sprintf("has a row past the limit of %d columns", maxColumns))
	}
	for i, cell := range cells {
		if err := c.file.checkEncoding(r.line, c.title(i), cell); err != nil {
			return record{}, err
		}
	}
	if last > first && c.newline == "\n" {
		err = c.restoreReturns(r.cells, start, end)
	}
	return r, err
}

// restoreReturns puts back the "\r" that encoding/csv drops before each "\n" in a cell.
func (t *table) restoreReturns(cells []string, start, end int64) error {
	raw := make([]byte, end-start)
	if _, err := t.file.text.ReadAt(raw, start); err != nil {
		return err
	}
	breaks := strings.Split(strings.TrimLeft(string(raw), "\r\n"), "\n")
	for i, cell := range cells {
		lines := strings.Split(cell, "\n")
		for j := range len(lines) - 1 {
			if strings.HasSuffix(breaks[0], "\r") {
				lines[j] += "\r"
			}
			breaks = breaks[1:]
		}
		cells[i] = strings.Join(lines, "\n")
	}
	return nil
}

// title names column i, by its number if the header does not.
func (t *table) title(i int) string {
	if i < len(t.header) && filled(t.header[i]) {
		return strings.TrimSpace(t.header[i])
	}
	return fmt.Sprint(i + 1)
}

// returnsAsFeeds reads a file whose lines end in "\r", as Excel for Mac saves them.
type returnsAsFeeds struct{ io.Reader }

func (r returnsAsFeeds) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	for i, b := range p[:n] {
		if b == '\r' {
			p[i] = '\n'
		}
	}
	return n, err
}
