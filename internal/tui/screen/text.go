package screen

import (
	"strings"

	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/x/ansi"
)

// An ink is a colour and a weight. The colours are the terminal's own, which
// suit its background, and none carries a meaning that a mark does not.
type ink uint8

const (
	plain ink = 0
	bold  ink = 1 << iota
	faint
	italic
	red
	green
	yellow
	cyan
)

// paint styles each line of text, which is inert already.
func (i ink) paint(text string) string {
	if i == plain || text == "" {
		return text
	}
	style := lipgloss.NewStyle().Bold(i&bold != 0).Faint(i&faint != 0).Italic(i&italic != 0)
	switch {
	case i&red != 0:
		style = style.Foreground(lipgloss.Red)
	case i&green != 0:
		style = style.Foreground(lipgloss.Green)
	case i&yellow != 0:
		style = style.Foreground(lipgloss.Yellow)
	case i&cyan != 0:
		style = style.Foreground(lipgloss.Cyan)
	}
	lines := strings.Split(text, "\n")
	for at, line := range lines {
		lines[at] = style.Render(line)
	}
	return strings.Join(lines, "\n")
}

// narrowest is the least width that text is wrapped to.
const narrowest = 8

func expandTabs(text string) string { return strings.ReplaceAll(text, "\t", "    ") }

// wrap breaks prose, which may be styled, between words.
func wrap(text string, width int) []string {
	if text == "" {
		return nil
	}
	return strings.Split(lipgloss.Wrap(expandTabs(text), max(width, narrowest), ""), "\n")
}

// verbatim breaks code at the edge, and keeps every space.
func verbatim(with ink, text string, width int) []string {
	if text == "" {
		return nil
	}
	text = expandTabs(strings.TrimSuffix(text, "\n"))
	return strings.Split(with.paint(ansi.Hardwrap(text, max(width, narrowest), true)), "\n")
}

// hang puts one mark before the first line and another before the rest.
func hang(first, rest string, lines []string) []string {
	for at := range lines {
		lines[at], first = first+lines[at], rest
	}
	return lines
}

func indent(mark string, lines []string) []string { return hang(mark, mark, lines) }

func clip(line string, width int) string { return ansi.Truncate(line, width, "…") }

// dotted joins the parts that are not empty.
func dotted(parts ...string) string {
	var line string
	for _, part := range parts {
		if line != "" && part != "" {
			line += faint.paint(" · ")
		}
		line += part
	}
	return line
}

// spread puts two texts at the ends of a line, and shortens the left to fit.
func spread(left, right string, width int) string {
	room := width - ansi.StringWidth(right)
	left = clip(left, max(room-2, 0))
	return left + strings.Repeat(" ", max(room-ansi.StringWidth(left), 0)) + right
}

// lastBytes returns the end of text, from the start of a character.
func lastBytes(text string, most int) string {
	if len(text) <= most {
		return text
	}
	return strings.ToValidUTF8(text[len(text)-most:], "")
}
