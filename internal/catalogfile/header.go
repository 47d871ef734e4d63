package catalogfile

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"example.com/shelflife/internal/product"
)

// fields are what a column can be mapped to.
var fields = []string{"sku", "name", "description", "category", "price", "price_minor", "compare_at", "compare_at_minor",
	"currency", "stock", "stock_policy", "active", "images", "attributes"}

// A layout is one kind of CSV file.
type layout struct {
	format string
	// titles gives the titles under which each role may stand, the best first. A role is a field, or serves to make one.
	titles func(header []string) map[string][]string
	// signs are roles that a header of this layout has. Of those in one entry, one is enough.
	signs [][]string
	// settle, if set, takes the place of signs. It may look at the cells, and find more columns by them.
	settle func(*sheet) (fits bool)
	// read returns the reader of the sheet's rows.
	read func(*sheet) (func(record) (product.Row, bool, error), error)
}

// A sheet is a table whose columns are known.
type sheet struct {
	*table

	line    int            // of the header
	columns map[string]int // by role
}

// headerLines is how far down a header is looked for.
const headerLines = 50

var (
	lineEnd  = regexp.MustCompile(`\r*\n|\r|$`)
	jsonLine = regexp.MustCompile(`(?m)^\{ *"\w+" *:`)
)

// readCSV finds the header: the first line that, split at one of the usual separators, has the columns of a layout.
func (f *File) readCSV(head string) error {
	mapped, _ := f.options.mapping()
	likeliest := record{line: 1}
	for offset, line := 0, 1; line <= headerLines && offset < len(head); line++ {
		end := lineEnd.FindStringIndex(head[offset:])
		text := head[offset : offset+end[0]]
		d := dialect{newline: head[offset+end[0] : offset+end[1]]}
		offset += end[1]
		if err := f.checkEncoding(line, "", text); err != nil {
			return err
		}
		for _, d.comma = range ",;\t|" {
			d.padded = d.comma != '\t' && strings.Count(text, string(d.comma)+" ") == strings.Count(text, string(d.comma))
			header, _ := d.reader(strings.NewReader(text), true).Read() // Lazy quotes leave nothing to fail.
			if len(header) > maxColumns {
				return fileFault(line, fmt.Sprintf("has a row past the limit of %d columns", maxColumns))
			}
			if len(header) > len(likeliest.cells) {
				likeliest = record{line: line, cells: header}
			}
			for _, l := range []layout{shopify, shopifyInventory, wooCommerce, plain} {
				s := &sheet{table: &table{file: f, dialect: d, header: header, body: placeOf(int64(offset), line+1)}, line: line}
				if twice := s.locate(l, mapped); s.fits(l) {
					return s.open(l, mapped, twice)
				}
			}
		}
	}
	if at := jsonLine.FindStringIndex(head); at != nil {
		return fileFault(1, fmt.Sprintf("seems to be NDJSON from line %d on; remove the text above that", 1+strings.Count(head[:at[0]], "\n")))
	}
	if title := mapped["sku"]; title != "" {
		return fileFault(likeliest.line, fmt.Sprintf("has no header with the column %.200q, which map names for the SKU, and at least one more; its columns seem to be %.200q",
			title, strings.Join(likeliest.cells, ", ")))
	}
	return fileFault(likeliest.line, fmt.Sprintf("has no header with a column for the SKU and at least one more; its columns seem to be %.200q. "+
		"Name them by our fields, or use map, as in Artikel=sku", strings.Join(likeliest.cells, ", ")))
}

var titleNoise = strings.NewReplacer(" ", "", "_", "", "-", "", "\t", "")

func squash(title string) string {
	return titleNoise.Replace(strings.ToLower(norm.NFKC.String(product.TextKey(title))))
}

// locate finds the column of each role, and returns one of them that the header has twice, or -1.
func (s *sheet) locate(l layout, mapped map[string]string) (twice int) {
	header := make([]string, len(s.header))
	for i, title := range s.header {
		header[i] = squash(title)
	}
	titles := l.titles(header)
	for field, title := range mapped {
		if slices.ContainsFunc(slices.Concat(fields, originColumns), func(own string) bool { return squash(own) == squash(title) }) { // It no longer stands for itself.
			maps.DeleteFunc(titles, func(role string, _ []string) bool { return squash(role) == squash(title) && mapped[role] == "" })
		}
		titles[field] = []string{title}
	}
	s.columns, twice = map[string]int{}, -1
	for role, candidates := range titles {
		for _, title := range candidates {
			if i := slices.Index(header, squash(title)); i >= 0 {
				if s.columns[role] = i; slices.Contains(header[i+1:], header[i]) && !slices.Contains(originColumns, role) {
					twice = max(twice, i)
				}
				break
			}
		}
	}
	return twice
}

func (s *sheet) has(role string) bool {
	_, ok := s.columns[role]
	return ok
}

func (s *sheet) fits(l layout) bool {
	if len(slices.DeleteFunc(slices.Clone(s.header), func(title string) bool { return !filled(title) })) < 2 {
		return false
	}
	if l.settle != nil {
		return l.settle(s)
	}
	return !slices.ContainsFunc(l.signs, func(roles []string) bool { return !slices.ContainsFunc(roles, s.has) })
}

func (s *sheet) open(l layout, mapped map[string]string, twice int) error {
	f, line := s.file, s.line
	// One file can mix its line ends: Excel for Mac ends rows with "\r", and lines in a cell with "\n".
	f.lines = line + f.feeds
	if s.newline == "\r" {
		f.lines += f.returns
	}
	var faults []product.LineError
	fault := func(column, message string) {
		faults = append(faults, product.LineError{Line: line, Column: column, Message: message})
	}
	if twice >= 0 {
		fault(s.title(twice), "is in the header twice; remove or rename one")
	}
	for _, field := range slices.Sorted(maps.Keys(mapped)) {
		if !s.has(field) {
			fault(mapped[field], "is named in map, but is not in the header")
		} else if !slices.Contains(fields, field) && l.format != wooFormat {
			fault(mapped[field], "is mapped to "+field+", which only WooCommerce's export has, and this file is none")
		}
	}
	for _, price := range []string{"price", "compare_at"} {
		if s.has(price) && s.has(price+"_minor") {
			fault(s.title(s.columns[price]), "and "+s.title(s.columns[price+"_minor"])+" both give the price; remove or rename one")
		}
	}
	if l.format != plain.format && s.has("price") && f.options.Currency == "" && !s.has("currency") {
		fault(s.title(s.columns["price"]), "has no currency, as this shop's export names none; set currency, such as USD")
	}
	if faults != nil {
		return product.Refusal(faults...)
	}

	f.Format, f.columns = l.format, map[string]string{}
	for role, i := range s.columns {
		f.columns[role] = s.title(i)
	}
	for _, price := range []string{"price", "compare_at"} {
		if s.has(price) {
			f.columns[price+"_minor"] = f.columns[price]
		}
	}
	used := slices.Collect(maps.Values(s.columns))
	for i, title := range s.header {
		if filled(title) && !slices.Contains(used, i) {
			f.Unused = append(f.Unused, s.title(i))
		}
	}

	read, err := l.read(s)
	f.rows = func(yield func(product.Row, error) bool) {
		for r, err := range s.records() {
			var row product.Row
			isRow := true
			if err == nil {
				row, isRow, err = read(r)
				s.checkWidth(r, &row)
			}
			if (isRow || err != nil) && (!yield(row, err) || err != nil) {
				return
			}
		}
	}
	return err
}

// note tells the user something about the whole file.
func (s *sheet) note(message string) {
	s.file.Notes = append(s.file.Notes, product.LineError{Line: s.line, Message: "the file " + message})
}

// checkWidth catches a separator inside a cell that has no quotes, which moves every cell after it.
func (s *sheet) checkWidth(r record, row *product.Row) {
	width := len(s.header)
	for !filled(s.header[width-1]) {
		width--
	}
	if len(r.cells) <= width {
		return
	}
	if i := slices.IndexFunc(r.cells[width:], filled); i >= 0 {
		row.Skip = product.LineError{}
		row.Faults = product.FieldErrors{{Field: s.title(width + i),
			Message: fmt.Sprintf("is past the header's last column; put a cell that holds %q in quotes", s.comma)}}
	}
}

// cell returns the text in a role's column, and whether the record has that column.
func (s *sheet) cell(r record, role string) (string, bool) {
	if i, ok := s.columns[role]; ok && i < len(r.cells) {
		return r.cells[i], true
	}
	return "", false
}

// word is cell for text whose outer space means nothing.
func (s *sheet) word(r record, role string) string {
	if text, _ := s.cell(r, role); filled(text) {
		return strings.TrimSpace(text)
	}
	return ""
}
