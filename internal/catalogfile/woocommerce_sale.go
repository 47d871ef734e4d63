package catalogfile

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"example.com/shelflife/internal/product"
)

// wooSale makes a sale price that is in force the row's price, and the regular price its compare-at price.
func (s *sheet) wooSale(row *product.Row, r record) {
	regular, written := row.Price, s.word(r, "sale_price")
	if row.CompareAt == nil {
		row.CompareAt = s.amount("0")
	}
	if written == "" {
		return
	}
	currency := strings.ToUpper(cmp.Or(s.word(r, "currency"), s.file.options.currency()))
	sale := s.amount(strings.TrimSpace(product.TextKey(written)))
	during, err := sale(currency)
	if err != nil {
		row.Faults.Add("sale_price", err.Error())
		return
	}
	// WooCommerce too ignores a sale that saves nothing. A fault of the regular price is reported with the row.
	if usual, err := regular(currency); err != nil || during >= usual {
		return
	}

	passed := func(role string, otherwise bool) bool {
		date := s.word(r, role)
		if date == "" {
			return otherwise
		}
		past, err := isPast(date, role == "sale_ends", s.file.opened)
		if err != nil {
			row.Faults.Add(role, err.Error())
		}
		return past
	}
	starts, ends := s.word(r, "sale_starts"), s.word(r, "sale_ends")
	switch started, ended := passed("sale_starts", true), passed("sale_ends", false); {
	case ended:
		row.Notes.Add("sale_price", fmt.Sprintf("ended on %s, so the regular price is the price", ends))
	case !started:
		row.Notes.Add("sale_price", fmt.Sprintf("starts on %s, so the regular price is the price; import the file again then", starts))
	default:
		row.Price, row.CompareAt = sale, regular
		if ends != "" {
			row.Notes.Add("sale_price", fmt.Sprintf("is the price now, and will not end by itself on %s; import the file again after that", ends))
		} else if starts != "" {
			row.Notes.Add("sale_price", fmt.Sprintf("is the price since %s, and has no end", starts))
		}
	}
}

// isPast reads a date as WooCommerce or a spreadsheet writes it, in UTC as the file names no time zone. With
// wholeDay, a date that has no time lasts until its end. 01/02/2024 and 01-02-2024 will do if both readings agree.
func isPast(text string, wholeDay bool, now time.Time) (bool, error) {
	var past, future bool
	for _, day := range []string{
		"2006-1-2", "2006/1/2", "2.1.2006", "2-1-2006", "1-2-2006", "2/1/2006", "1/2/2006", "2/1/06", "1/2/06",
		"2 Jan 2006", "2-Jan-2006", "2-Jan-06", "Jan 2, 2006", "2 January 2006", "January 2, 2006",
	} {
		for _, clock := range []string{"", " 15:04:05", " 15:04", " 3:04:05 PM", " 3:04 PM", "T15:04:05", "T15:04:05Z07:00"} {
			at, err := time.Parse(day+clock, text)
			if err != nil {
				continue
			}
			if clock == "" && wholeDay {
				at = at.AddDate(0, 0, 1)
			}
			past, future = past || !at.After(now), future || at.After(now)
		}
	}
	if past == future {
		return false, fmt.Errorf("is %.40q, which does not show whether the sale is in force; write the date as 2025-12-31", text)
	}
	return past, nil
}
