package product

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// An Origin is what a row of our own export says about the product that it was made from.
// Each part is zero if the file lacks it, or a spreadsheet has made it unreadable.
type Origin struct {
	ID, Version          int64
	CreatedAt, UpdatedAt time.Time
	IDRounded            bool // a spreadsheet has made the id something like 6.28E+12
}

// madeFrom reports whether the row was exported from p. Other catalogs have the same ids, but not
// the same times of creation. If the file has lost those, the id must come with a SKU like p's.
func (r Row) madeFrom(p *Product) bool {
	switch o := r.Origin; {
	case o.ID != 0 && o.ID != p.ID:
		return false
	case !o.CreatedAt.IsZero():
		return sameTime(o.CreatedAt, p.CreatedAt)
	default:
		return o.ID != 0 && alike(r.SKU(), p.SKU)
	}
}

// LooksLike reports whether the row, which has the id of p, stands for p and not for a product of another catalog.
func (r Row) LooksLike(p *Product) bool { return r.madeFrom(p) || alike(r.SKU(), p.SKU) }

// sameTime allows for a program that has cut the fraction of a second short.
func sameTime(written, stored time.Time) bool {
	return written.Equal(stored) || written.Equal(stored.Truncate(time.Millisecond)) || written.Equal(stored.Truncate(time.Second))
}

// alike reports whether two SKUs are the same, or are to a spreadsheet, which reads 0017 as 17 and keeps 15 digits.
func alike(a, b string) bool {
	x, errX := strconv.ParseFloat(strings.Replace(a, ",", ".", 1), 64)
	y, errY := strconv.ParseFloat(strings.Replace(b, ",", ".", 1), 64)
	return TextKey(a) == TextKey(b) || errX == nil && errY == nil && fmt.Sprintf("%.15g", x) == fmt.Sprintf("%.15g", y)
}

// OlderThan reports whether p has changed since the row was exported from it.
func (r Row) OlderThan(p *Product) bool {
	switch o := r.Origin; {
	case !r.madeFrom(p):
		return false
	case o.Version != 0:
		return o.Version < p.Version
	default:
		return !o.UpdatedAt.IsZero() && o.UpdatedAt.Before(p.UpdatedAt) && !sameTime(o.UpdatedAt, p.UpdatedAt)
	}
}

// outdated is the fault of a row that would give p the fields f, although p has changed since the export.
func outdated(p *Product, f Fields) FieldErrors {
	var changes []string
	for _, d := range Differences(p.Fields, f) {
		changes = append(changes, fmt.Sprintf("%s from %q to %q", d.Field, d.From, d.To))
	}
	return FieldErrors{{Field: "version", Message: fmt.Sprintf(
		"is older than the product %q, which has changed since the export. The row would set its %s; export again, or set overwrite to import the row as it is",
		Excerpt(p.SKU), strings.Join(changes, ", "))}}
}

// Renamed is the fault of a row that was exported from p, and has another SKU.
func (r Row) Renamed(p *Product) FieldErrors {
	return FieldErrors{{Field: "sku", Message: fmt.Sprintf(
		"is %q, but the row's id is that of the product %q. If a spreadsheet changed the SKU, format the column as text and enter it again; "+
			"for a new product, empty the row's id", Excerpt(r.SKU()), Excerpt(p.SKU))}}
}
