package tui

import (
	"io"
	"os"

	"golang.org/x/term"
)

// IsTerminal reports whether a person, not a program, is reading w.
func IsTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// SizeOf returns the size of w, in characters, if it is a terminal.
func SizeOf(w io.Writer) (width, height int, known bool) {
	file, ok := w.(*os.File)
	if !ok {
		return 0, 0, false
	}
	width, height, err := term.GetSize(int(file.Fd()))
	return width, height, err == nil && width > 0
}

// A Style says how an output may be drawn on.
type Style struct {
	// Colour allows colours.
	Colour bool
	// Live shows text while it streams. Without it only finished items are
	// printed, so the same session always gives the same text.
	Live bool
}

// StyleOf returns the style that suits w. It honours NO_COLOR.
func StyleOf(w io.Writer) Style {
	terminal := IsTerminal(w)
	return Style{Live: terminal, Colour: terminal && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"}
}

// An ink is the parameters of an SGR sequence.
type ink string

const (
	plain        ink = ""
	bold         ink = "1"
	faint        ink = "2"
	red          ink = "31"
	green        ink = "32"
	yellow       ink = "33"
	cyan         ink = "36"
	whiteOnBlack ink = "97;40"
)

func (s Style) paint(with ink, text string) string {
	if !s.Colour || with == plain || text == "" {
		return text
	}
	return "\x1b[" + string(with) + "m" + text + "\x1b[0m"
}
