package tui

import (
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
	"golang.org/x/text/width"
)

// Fold returns text in the form in which what people type is compared, whatever
// its case, width or normal form. Text in NFC keeps its number of characters.
func Fold(text string) string {
	return strings.Map(func(r rune) rune {
		if usual := width.LookupRune(r).Folded(); usual != 0 {
			r = usual
		}
		// By way of the capital, since Greek and Turkish have two small letters for one.
		return unicode.ToLower(unicode.ToUpper(r))
	}, norm.NFC.String(text))
}
