package catalogfile

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/text/currency"
	"golang.org/x/text/unicode/norm"
)

var errEmpty = errors.New("is empty")

// decimals returns a currency's minor unit in ISO 4217. x/text has the digits that are usually
// shown instead, which would put a price in rupiah or Iraqi dinars out by 100 or 1000.
func decimals(code string) int {
	switch code {
	case "BIF", "CLP", "DJF", "GNF", "ISK", "JPY", "KMF", "KRW", "PYG", "RWF", "UGX", "UYI", "VND", "VUV", "XAF", "XOF", "XPF":
		return 0
	case "BHD", "IQD", "JOD", "KWD", "LYD", "OMR", "TND":
		return 3
	case "CLF", "UYW":
		return 4
	default:
		return 2
	}
}

var (
	// amount is a number between what may be the sign of its currency.
	amount = regexp.MustCompile(`^([^\d.,]*)([\d.,](?:[\d.,'’ ]*\d)?)([^\d]*)$`)
	// eitherWay is a number whose one mark may part the thousands or the decimals.
	eitherWay = regexp.MustCompile(`^[1-9]\d{0,2}[.,]\d{3}$`)
	// The whole part of a number has one kind of group, of three digits or as in India.
	pointNumber = regexp.MustCompile(`^(\d*|[1-9]\d{0,2}(?:(?:,\d{2,3})*,\d{3}|(?:[ '’]\d{3})+))(?:\.(\d+))?$`)
	commaNumber = regexp.MustCompile(`^(\d*|[1-9]\d{0,2}(?:(?:\.\d{3})+|(?:[ '’]\d{3})+))(?:,(\d+))?$`)
)

// parsePrice converts major units to minor ones, exactly or not at all. With pointIsDecimal, 1.234 is
// not in doubt in a currency that has three decimals.
func parsePrice(text, code string, pointIsDecimal bool) (int64, error) {
	if text == "" {
		return 0, errEmpty
	}
	parts := amount.FindStringSubmatch(norm.NFKC.String(text))
	if roundedNumber.MatchString(strings.Replace(text, "E-", "E+", 1)) {
		return 0, fmt.Errorf("is %.40q, which a spreadsheet may have rounded; format the column as a number", text)
	}
	if parts == nil {
		return 0, fmt.Errorf("must be a price such as 19.99, not %.40q", text)
	}
	for _, sign := range []string{parts[1], parts[3]} {
		if strings.ContainsAny(sign, "-−(") {
			return 0, fmt.Errorf("must not be negative, and is %.40q", text)
		}
		if sign = strings.TrimSpace(sign); sign != "" && !isSignOf(sign, code) {
			return 0, fmt.Errorf("is %.40q, and %.10q does not stand for its currency, %s", text, sign, code)
		}
	}
	places := decimals(code)
	return scale(parts[2], places, pointIsDecimal && places >= 3, fmt.Sprintf("%s has %d decimals, and a price is never rounded", code, places))
}

// formatPrice writes minor units as major ones, with all of the currency's decimals.
func formatPrice(minor int64, code string) string {
	places := decimals(code)
	text := fmt.Sprintf("%0*d", places+1, minor)
	return strings.TrimSuffix(text[:len(text)-places]+"."+text[len(text)-places:], ".")
}

func isSignOf(sign, code string) bool {
	unit, err := currency.ParseISO(code)
	return strings.EqualFold(sign, code) || err == nil &&
		(sign == norm.NFKC.String(fmt.Sprint(currency.NarrowSymbol(unit))) || sign == fmt.Sprint(currency.Symbol(unit)))
}

var (
	// negativeCount is in any notation that a spreadsheet has for one.
	negativeCount = regexp.MustCompile(`^(?:'?[-−]\d[\d.,]*|\d[\d.,]*-|\(\d[\d.,]*\))$`)
	// withZeroDecimal is how pandas and the like write back a column of whole numbers that has a gap.
	withZeroDecimal = regexp.MustCompile(`^(-?\d+)[.,]00?$`)
)

// whole returns 1 for 1.0, and other text as it is.
func whole(word string) string { return withZeroDecimal.ReplaceAllString(word, "$1") }

func parseCount(text string) (int64, error) {
	sign := int64(1)
	if negativeCount.MatchString(text) {
		sign, text = -1, strings.Trim(text, "'-−()")
	}
	n, err := scale(norm.NFKC.String(text), 0, false, "it must be a whole number")
	return sign * n, err
}

// scale returns a decimal number times 10 to the power of places.
func scale(number string, places int, pointIsDecimal bool, whyNoMore string) (int64, error) {
	if eitherWay.MatchString(number) && (!pointIsDecimal || strings.Contains(number, ",")) {
		return 0, fmt.Errorf("is %q, which could be thousands or decimals; write it with no mark between the thousands, as %s, or with other than three decimals",
			number, digits(number))
	}
	parts := pointNumber.FindStringSubmatch(number)
	if parts == nil {
		parts = commaNumber.FindStringSubmatch(number)
	}
	if parts == nil {
		return 0, fmt.Errorf("must be a number, not %.40q", number)
	}
	fraction := strings.TrimRight(parts[2], "0")
	if len(fraction) > places {
		return 0, fmt.Errorf("is %.40q, but %s", number, whyNoMore)
	}
	n, err := strconv.ParseInt("0"+digits(parts[1])+fraction+strings.Repeat("0", places-len(fraction)), 10, 64)
	if err != nil {
		return 0, fmt.Errorf("is out of range: %.40q", number)
	}
	return n, nil
}

func digits(number string) string {
	return strings.Map(func(r rune) rune {
		if r < '0' || r > '9' {
			return -1
		}
		return r
	}, number)
}
