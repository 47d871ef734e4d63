// Package catalogfile reads and writes files of products: CSV as people and shops save it, and NDJSON.
// It knows no database. docs/import.md describes the formats.
package catalogfile

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"example.com/shelflife/internal/product"
)

// The limits of a file. A cell's limit is that of its field.
const (
	MaxBytes   = 2 << 30
	maxLines   = 20_000_000
	maxRow     = 2 << 20 // bytes; the largest product fits
	maxColumns = 2000
)

// ErrTooLarge is the error of a file past MaxBytes or the limit on lines.
var ErrTooLarge = errors.New("the file is past the limit of 2 GiB or 20 million lines; split it")

// Options say what a file does not.
type Options struct {
	Currency string   // of the prices in rows that name none
	Encoding string   // a WHATWG label such as windows-1252; a byte order mark overrides it
	Map      []string // each one or more of column=field, with commas between them
	// SplitSKUs gives each of Shopify's variants that share a SKU one of its own.
	SplitSKUs bool
}

// Faults returns the options that are wrong, under the names of their parameters.
func (o Options) Faults() (faults product.FieldErrors) {
	if o.Currency != "" && !product.IsCurrency(o.currency()) {
		faults.Add("currency", fmt.Sprintf("must be an ISO 4217 code such as USD, not %.40q", o.Currency))
	}
	if _, err := o.decoder(); err != nil {
		faults.Add("encoding", fmt.Sprintf("must be a name such as windows-1252, gbk or utf-16le, not %.40q", o.Encoding))
	}
	if _, err := o.mapping(); err != nil {
		faults.Add("map", err.Error())
	}
	return faults
}

func (o Options) currency() string { return strings.ToUpper(strings.TrimSpace(o.Currency)) }

// decoder passes UTF-8 on as it is, so that a bad byte is found with its line, and not replaced.
func (o Options) decoder() (transform.Transformer, error) {
	if o.Encoding == "" {
		return transform.Nop, nil
	}
	encoding, err := htmlindex.Get(o.Encoding)
	if err != nil || encoding == unicode.UTF8 {
		return transform.Nop, err
	}
	return encoding.NewDecoder(), nil
}

var mapEntry = regexp.MustCompile(`(?s)^(.+?)=\s*(\w+)\s*(?:,|$)`)

// mapping returns the column of each field that Map names.
func (o Options) mapping() (map[string]string, error) {
	columns := map[string]string{}
	for _, rest := range o.Map {
		for rest != "" {
			entry := mapEntry.FindStringSubmatch(rest)
			if entry == nil {
				return nil, fmt.Errorf("must be column=field, as in Artikel=sku, not %.40q", rest)
			}
			field := strings.ToLower(entry[2])
			if !slices.Contains(fields, field) && !isWooRole(field) {
				return nil, fmt.Errorf("names the field %.40q; write column=field, with one of %s", entry[2], strings.Join(fields, ", "))
			}
			if _, twice := columns[field]; twice {
				return nil, fmt.Errorf("gives %s two columns", field)
			}
			columns[field], rest = strings.TrimSpace(entry[1]), rest[len(entry[0]):]
		}
	}
	return columns, nil
}

// A File is a private copy of a file of products, in UTF-8, which can be read again and again.
type File struct {
	// Format is csv, ndjson, shopify, shopify-inventory or woocommerce.
	Format string
	// Unused are the columns that no field is read from.
	Unused []string
	// Notes are what the user should know about how the whole file is read.
	Notes []product.LineError

	options Options
	opened  time.Time // decides which sales are in force, the same on each reading
	text    *os.File
	size    int64
	lines   int
	rows    iter.Seq2[product.Row, error]
	columns map[string]string // by field
	related *Index            // finds the rows that others take from

	feeds, returns int // how many "\n" and "\r" the text has
}

// Open reads all of r, and works out its format. A fault of the file is a *product.FileError, or ErrTooLarge.
func Open(r io.Reader, options Options) (*File, error) {
	if faults := options.Faults(); faults != nil {
		return nil, faults.Err(product.Malformed)
	}
	text, err := scratchFile()
	if err != nil {
		return nil, err
	}
	f := &File{options: options, opened: time.Now(), text: text}
	if err = f.copy(r); err == nil {
		err = f.recognize()
	}
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

// Close frees the disk.
func (f *File) Close() error {
	if f.related != nil {
		return errors.Join(f.related.Close(), f.text.Close())
	}
	return f.text.Close()
}

// Rows yields each row that is not empty. An error is the last thing that it yields.
func (f *File) Rows() iter.Seq2[product.Row, error] { return f.rows }

// Lines is at least the number of the last row's line.
func (f *File) Lines() int { return f.lines }

// Column returns the file's own name for a field.
func (f *File) Column(field string) string {
	field, _, _ = strings.Cut(field, "/")
	if column, ok := f.columns[field]; ok {
		return column
	}
	return field
}

// copy checks the limits as the bytes arrive, so that a refusal does not wait for the rest.
func (f *File) copy(r io.Reader) error {
	raw := bufio.NewReader(r)
	magic, err := raw.Peek(4)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	switch {
	case string(magic) == "PK\x03\x04", string(magic) == "\xD0\xCF\x11\xE0":
		return fileFault(1, "is a workbook (xlsx, xls or ods) or a zip archive; save the sheet as CSV UTF-8")
	case bytes.HasPrefix(magic, []byte("\x1F\x8B")):
		return fileFault(1, "is compressed with gzip; unpack it")
	}
	decoder, _ := f.options.decoder()
	text := transform.NewReader(raw, unicode.BOMOverride(decoder))

	sinceBreak := 0
	for buffer := make([]byte, 64<<10); ; {
		n, readErr := text.Read(buffer)
		piece := buffer[:n]
		if before, _, found := bytes.Cut(piece, []byte{0}); found {
			return fileFault(1+f.feeds+bytes.Count(before, []byte("\n")), "has a NUL byte, so it is not text, or is UTF-16 with no byte order mark; "+nameEncoding)
		}
		f.feeds, f.returns = f.feeds+bytes.Count(piece, []byte("\n")), f.returns+bytes.Count(piece, []byte("\r"))
		f.size, f.lines, sinceBreak = f.size+int64(n), 1+max(f.feeds, f.returns), sinceBreak+n
		if i := bytes.LastIndexAny(piece, "\r\n"); i >= 0 {
			sinceBreak = n - i
		}
		switch {
		case f.size > MaxBytes || f.lines > maxLines:
			return ErrTooLarge
		case sinceBreak > maxRow:
			return fileFault(f.lines, rowTooLong)
		}
		if _, err := f.text.Write(piece); err != nil {
			return fmt.Errorf("copy the file to TMPDIR: %w", err)
		}
		if errors.Is(readErr, io.EOF) {
			return nil
		} else if readErr != nil {
			return readErr
		}
	}
}

var jsonArray = regexp.MustCompile(`^\[\s*\{`)

func (f *File) recognize() error {
	head, err := io.ReadAll(io.NewSectionReader(f.text, 0, 256<<10))
	if err != nil {
		return err
	}
	switch start := bytes.TrimSpace(head); {
	case len(start) == 0:
		return fileFault(1, "is empty")
	case jsonArray.Match(start):
		return fileFault(1, "is a JSON array; put each product on a line of its own, as `jq -c '.[]'` does")
	case bytes.HasPrefix(start, []byte("{")):
		return f.readNDJSON()
	default:
		return f.readCSV(string(head))
	}
}

const (
	nameEncoding = "save it as UTF-8, or name its encoding, such as windows-1252, gbk or utf-16le"
	rowTooLong   = "has a row past the limit of 2 MiB, or a quote that is never closed"
)

// checkEncoding fails the whole file for one bad byte, as the rows without one may be misread too.
func (f *File) checkEncoding(line int, column, text string) error {
	var message string
	if decoder, _ := f.options.decoder(); decoder != transform.Nop && strings.ContainsRune(text, '\uFFFD') {
		message = "is not in " + f.options.Encoding + "; name the file's real encoding"
	} else if strings.ToValidUTF8(text, "") != text {
		message = "is not UTF-8; " + nameEncoding
	} else {
		return nil
	}
	return product.Refusal(product.LineError{Line: line, Column: column, Message: message})
}

func fileFault(line int, message string) error {
	return product.Refusal(product.LineError{Line: line, Message: "the file " + message})
}
