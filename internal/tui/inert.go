// Package tui shows a session on a terminal. Whatever an agent, a guest or a
// relay wrote passes through Text, Line or Command first, so that it can never
// drive the terminal or hide from the reader.
package tui

import (
	"fmt"
	"strings"
	"unicode"
)

// Text makes prose or a tool's output inert. It drops colours, which tools
// print freely, and spells out every other control and direction override.
func Text(s string) string {
	return spellOut(strings.ReplaceAll(dropColours(s), "\r\n", "\n"), Drives)
}

// Line is Text on one line, for names and table cells.
func Line(s string) string { return strings.Join(strings.Fields(Text(s)), " ") }

// Command makes inert what somebody is asked to approve. It drops nothing, and
// also spells out each character that shows as nothing or as a plain space.
func Command(s string) string {
	return spellOut(s, func(r rune) bool { return Drives(r) || invisible(r) })
}

// Drives reports whether a terminal would act on r rather than show it.
func Drives(r rune) bool {
	if r == '\n' || r == '\t' {
		return false
	}
	return unicode.IsControl(r) || r >= '\u202a' && r <= '\u202e' || r >= '\u2066' && r <= '\u2069'
}

func invisible(r rune) bool {
	const blankBraille = '\u2800'
	if r == '\n' || r == '\t' {
		return false
	}
	return !unicode.IsPrint(r) || r == blankBraille ||
		unicode.In(r, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point)
}

func spellOut(s string, hidden func(rune) bool) string {
	var out strings.Builder
	out.Grow(len(s))
	for _, r := range s {
		if hidden(r) {
			fmt.Fprintf(&out, "<U+%04X>", r)
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

// dropColours removes the sequences that set a colour or a style.
func dropColours(s string) string {
	const introducer = "\x1b["
	var out strings.Builder
	for {
		before, after, found := strings.Cut(s, introducer)
		out.WriteString(before)
		if !found {
			return out.String()
		}
		if rest, ok := strings.CutPrefix(strings.TrimLeft(after, "0123456789;:"), "m"); ok {
			s = rest
		} else {
			out.WriteString(introducer)
			s = after
		}
	}
}
