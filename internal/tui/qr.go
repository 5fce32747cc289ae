package tui

import (
	"strings"

	"rsc.io/qr"
)

// QR draws text as a QR code, two rows to a line. The light modules are the
// drawn ones, which suits a dark terminal when there is no colour to force it.
// Text that is too long for a code gives none.
func (s Style) QR(text string) string {
	const margin = 2
	code, err := qr.Encode(text, qr.L)
	if err != nil {
		return ""
	}
	var out strings.Builder
	for y := -margin; y < code.Size+margin; y += 2 {
		var line strings.Builder
		for x := -margin; x < code.Size+margin; x++ {
			switch top, bottom := code.Black(x, y), code.Black(x, y+1); {
			case top && bottom:
				line.WriteRune(' ')
			case top:
				line.WriteRune('▄')
			case bottom:
				line.WriteRune('▀')
			default:
				line.WriteRune('█')
			}
		}
		out.WriteString(s.paint(whiteOnBlack, line.String()) + "\n")
	}
	return out.String()
}
