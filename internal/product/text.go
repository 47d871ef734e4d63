package product

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// TextKey is what identifies a SKU or a category: spellings that look the same have the same key.
// The SQL function text_key gives the same result, also for rows that were stored untidy.
func TextKey(text string) string {
	return respell(text, false)
}

// Tidy is the spelling in which a SKU or a category is stored. It differs from the key only by
// the joiners and selectors that shape emoji and scripts such as Persian.
func Tidy(text string) string {
	return respell(text, true)
}

// tidy returns f with its SKU and category as they should be stored. One that stored has already keeps
// its spelling, so that a row from before these rules can be written back even if it has a tidy twin.
func (f Fields) tidy(stored Fields) Fields {
	if f.SKU != stored.SKU {
		f.SKU = Tidy(f.SKU)
	}
	if f.Category != stored.Category {
		f.Category = Tidy(f.Category)
	}
	return f
}

func respell(text string, keepShaping bool) string {
	if utf8.RuneCountInString(text) == len(text) {
		return strings.Trim(text, " ")
	}
	runes := []rune(text)
	shaped := func(i int) bool { // a character whose look its neighbour can change
		return i >= 0 && i < len(runes) && runes[i] > unicode.MaxLatin1 && unicode.IsGraphic(runes[i]) && !unicode.IsSpace(runes[i])
	}
	var kept []rune
	for i, r := range runes {
		switch {
		case unicode.Is(unicode.Zs, r), r == '\u2028', r == '\u2029':
			kept = append(kept, ' ')
		case r == '\u2010', r == '\u2011':
			kept = append(kept, '-')
		case !invisible(r),
			keepShaping && unicode.Is(unicode.Join_Control, r) && shaped(i-1) && shaped(i+1),
			keepShaping && (unicode.Is(unicode.Variation_Selector, r) || r >= 0xE0020 && r <= 0xE007F) && len(kept) > 0 && kept[len(kept)-1] > unicode.MaxASCII:
			kept = append(kept, r)
		}
	}
	return strings.Trim(norm.NFC.String(string(kept)), " ")
}

// invisible reports whether r is one of Unicode's default ignorable code points.
func invisible(r rune) bool {
	return r == 0xAD || r == 0x34F || r == 0x61C || r == 0x3164 || r == 0xFEFF || r == 0xFFA0 ||
		r >= 0x115F && r <= 0x1160 || r >= 0x17B4 && r <= 0x17B5 || r >= 0x180B && r <= 0x180F ||
		r >= 0x200B && r <= 0x200F || r >= 0x202A && r <= 0x202E || r >= 0x2060 && r <= 0x206F ||
		r >= 0xFE00 && r <= 0xFE0F || r >= 0xFFF0 && r <= 0xFFF8 || r >= 0x1BCA0 && r <= 0x1BCA3 ||
		r >= 0x1D173 && r <= 0x1D17A || r >= 0xE0000 && r <= 0xE0FFF
}
