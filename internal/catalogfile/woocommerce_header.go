package catalogfile

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// wooCommerce has a row for each product and each variation. Its titles are in the shop's language, but
// the words in some of its columns never are, and those show what the file is.
var wooCommerce = layout{format: wooFormat, titles: titlesOfWoo, settle: (*sheet).settleWoo, read: readWooCommerce}

const wooFormat = "woocommerce"

var optionRole = regexp.MustCompile(`^option[1-9]\d?_(?:name|value)$`)

func isWooRole(role string) bool {
	return slices.Contains(wooRoles[:], role) || optionRole.MatchString(role)
}

func titlesOfWoo(header []string) map[string][]string {
	titles := map[string][]string{}
	for _, language := range wooTitles {
		for i, role := range wooRoles {
			titles[role] = append(titles[role], language[i])
		}
		name, value := language[len(wooRoles)], language[len(wooRoles)+1]
		for n := 1; slices.Contains(header, squash(fmt.Sprintf(name, n))); n++ {
			titles[optionName(n)] = append(titles[optionName(n)], fmt.Sprintf(name, n))
			titles[optionValue(n)] = append(titles[optionValue(n)], fmt.Sprintf(value, n))
		}
	}
	for role, others := range otherWooTitles {
		titles[role] = append(titles[role], others...)
	}
	return titles
}

// The cells that WooCommerce does not translate. Extensions add types of their own, such as "bundle".
var (
	wooType       = regexp.MustCompile(`(?i)^(?:simple|variable|variation|grouped|external)(?:, ?(?:downloadable|virtual))*$`)
	wooFamilyType = regexp.MustCompile(`(?i)^(?:variable|variation)`)
	wooVisibility = regexp.MustCompile(`^(?:visible|catalog|search|hidden)$`)
	wooTaxStatus  = regexp.MustCompile(`^(?:taxable|shipping|none)$`)
	wooID         = regexp.MustCompile(`^\d+$`)
)

// A sample is the first records of a sheet.
type sample []record

func (s *sheet) sample() (first sample) {
	// Each line that may be the header takes a sample, so it is bounded in bytes too.
	for c := s.cursor(s.body, false); len(first) < 20 && c.here.offset()-s.body.offset() < 64<<10; {
		r, err := c.next()
		if err != nil { // Reading the rows meets it again.
			break
		}
		if slices.ContainsFunc(r.cells, filled) {
			first = append(first, r)
		}
	}
	return first
}

func (first sample) count(column int, word *regexp.Regexp) (n int) {
	for _, r := range first {
		if column >= 0 && column < len(r.cells) && word.MatchString(whole(strings.TrimSpace(r.cells[column]))) {
			n++
		}
	}
	return n
}

func (first sample) mostly(column int, word *regexp.Regexp) bool {
	return 2*first.count(column, word) > len(first)
}

// find returns the first of so many columns whose cells are mostly these words, or -1.
func (first sample) find(columns int, word *regexp.Regexp) int {
	for column := range columns {
		if first.mostly(column, word) {
			return column
		}
	}
	return -1
}

// settleWoo reports whether the sheet is WooCommerce's, and finds the columns that their titles did not.
func (s *sheet) settleWoo() bool {
	titled := func(titles ...string) bool {
		return slices.ContainsFunc(s.header, func(title string) bool { return slices.Contains(titles, squash(title)) })
	}
	byTitles := titled("regularprice") && (s.has("sku") || s.has("id")) && (s.has("type") || s.has("parent") || s.has("active"))
	// A price list or a stock list in our own columns may have a type that is "simple" too.
	if !byTitles && (titled("price", "priceminor") || !s.has("price") && titled("type") && titled("sku") && titled("stock")) {
		return false
	}
	// A shop's first products may all be of an extension's type.
	byTitles = byTitles || s.has("type") && s.has("sku") && s.has("active") && s.has("price") && s.has("parent")
	first := s.sample()
	kind, visibility := first.find(len(s.header), wooType), first.find(len(s.header), wooVisibility)
	afterID := first.mostly(kind-1, wooID) && (!s.has("sku") || s.columns["sku"] != kind-1)
	byCells := kind >= 0 && s.heads(first, kind) &&
		(afterID || visibility >= 0 || first.count(kind, wooFamilyType) > 0 || s.has("parent") || s.has("sale_price"))
	if !byTitles && !byCells {
		return false
	}
	s.adopt("type", kind)
	s.adopt("visibility", visibility)
	if afterID {
		s.adopt("id", kind-1)
	}
	// Plugins can move columns, so the usual order is trusted only if the price is where it belongs.
	if usual := s.usualOrder(first); usual != nil && s.has("price") && s.has("sku") && usual["price"] == s.columns["price"] {
		for role, column := range usual {
			s.adopt(role, column)
		}
	}
	return true
}

// heads tells the header from a title above it, and from a row of products, given the column of the types.
func (s *sheet) heads(first sample, kind int) bool {
	return filled(s.header[kind]) && !wooType.MatchString(s.header[kind]) && (first[:1].mostly(kind, wooType) || first[:1].mostly(kind-1, wooID))
}

// adopt gives a role a column, unless either is taken.
func (s *sheet) adopt(role string, column int) {
	if column >= 0 && !s.has(role) && !slices.Contains(slices.Collect(maps.Values(s.columns)), column) {
		s.columns[role] = column
	}
}

// usualOrder returns the columns of an export that has all of them, and nil for any other.
func (s *sheet) usualOrder(first sample) map[string]int {
	kind, seen, tax := first.find(len(s.header), wooType), first.find(len(s.header), wooVisibility), first.find(len(s.header), wooTaxStatus)
	if kind < 0 || seen < kind+5 || tax != seen+5 || tax+21 >= len(s.header) {
		return nil
	}
	return map[string]int{
		"sku": kind + 1, "name": seen - 3, "active": seen - 2, "short_description": seen + 1, "description": seen + 2,
		"sale_starts": tax - 2, "sale_ends": tax - 1, "in_stock": tax + 2, "stock": tax + 3, "backorders": tax + 5,
		"sale_price": tax + 13, "price": tax + 14, "category": tax + 15, "images": tax + 18, "parent": tax + 21,
	}
}

// checkWooColumns refuses a file in an unknown language until map names its main columns, and notes any others that it may have.
func (s *sheet) checkWooColumns() error {
	english := s.has("price") && squash(s.title(s.columns["price"])) == "regularprice"
	if english || s.has("price") && s.file.Unused == nil {
		return nil
	}
	var missing, guesses []string
	usual := s.usualOrder(s.sample())
	for i, role := range wooRoles {
		if !s.has(role) && role != "id" && role != "type" {
			missing = append(missing, wooTitles[0][i]+"="+role)
			if column, ok := usual[role]; ok && (role == "sku" || role == "name" || role == "price") {
				guesses = append(guesses, s.title(column)+"="+role)
			}
		}
	}
	advice := fmt.Sprintf("In map, put its own titles in the place of these English ones, for the columns that it has: %s. Its unread columns are %.1000q",
		strings.Join(missing, ", "), strings.Join(s.file.Unused, ", "))
	switch {
	case guesses != nil:
		return fileFault(s.line, fmt.Sprintf("is WooCommerce's export, with titles that are not known here. By the order of its columns, map should be %q; "+
			"the other columns are then found by their places", strings.Join(guesses, ",")))
	case !s.has("price") || !s.has("sku") || !s.has("name"):
		return fileFault(s.line, "is WooCommerce's export, with titles that are not known here, and its SKU, name and regular price are needed. "+advice)
	case missing != nil:
		s.note("is WooCommerce's export, and some of the usual columns were not found. " + advice)
	}
	return nil
}
