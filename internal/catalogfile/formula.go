package catalogfile

import (
	"regexp"
	"strings"
	"unicode"
)

var (
	// roundedNumber is what a spreadsheet makes of a barcode.
	roundedNumber = regexp.MustCompile(`^\d[.,]\d+E\+\d+$`)
	// textFormula is how some programs keep a spreadsheet from dropping leading zeros.
	textFormula = regexp.MustCompile(`^="([^"]*)"$`)
)

// guard puts an apostrophe before text that a spreadsheet would run as a formula. Text that only
// looks guarded gets one too, so that unguard gives every text back.
func guard(text string) string {
	if risky(text) {
		return "'" + text
	}
	return text
}

func unguard(cell string) string {
	if text, ok := strings.CutPrefix(cell, "'"); ok && risky(text) {
		return text
	}
	if match := textFormula.FindStringSubmatch(cell); match != nil {
		return match[1]
	}
	return cell
}

func risky(text string) bool {
	text = strings.TrimLeft(text, "'")
	seen := strings.TrimLeftFunc(text, func(r rune) bool { return unicode.IsSpace(r) || !unicode.IsGraphic(r) })
	return strings.IndexAny(text, "\t\r\n") == 0 || strings.IndexAny(seen, "=+-@＝＋－＠") == 0 || roundedNumber.MatchString(text)
}
