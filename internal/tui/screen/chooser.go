package screen

import (
	"fmt"
	"strconv"
)

// An entry is one line of a menu.
type entry struct {
	label  string
	choose func()
}

// A chooser is the place in a numbered menu. Nothing is chosen at first and no
// single key chooses, so a stray key never does.
type chooser struct {
	cursor int    // in the menu, or -1
	digits string // typed in a row, which may yet turn out to start a prompt
}

// pressInMenu reports whether a key is a menu's, and acts on it.
func (m *model) pressInMenu(c *chooser, menu []entry, name string) bool {
	switch {
	case isDigit(name):
		// A second digit goes on the number if the menu is that long.
		number, _ := strconv.Atoi(name)
		if longer := (c.cursor+1)*10 + number; c.digits != "" && longer <= len(menu) {
			number = longer
		}
		if c.cursor, c.digits = number-1, c.digits+name; number > len(menu) {
			c.cursor = -1
		}
		return true
	case name == "down":
		c.cursor = min(c.cursor+1, len(menu)-1)
	case name == "up":
		c.cursor = max(c.cursor-1, 0)
	case name != "enter":
		return false
	case c.cursor >= 0 && c.cursor < len(menu):
		menu[c.cursor].choose()
	default:
		m.note = "Choose first, with a number or the arrows."
	}
	c.digits = ""
	return true
}

func isDigit(name string) bool { return len(name) == 1 && name[0] >= '0' && name[0] <= '9' }

// draw returns about height lines of a menu, with the chosen entry among them.
func (c *chooser) draw(menu []entry, with ink, width, height int) (lines []string) {
	var end int // of the chosen entry
	for at, entry := range menu {
		mark, with := "  ", with
		if at == c.cursor {
			mark, with = "❯ ", bold|cyan
		}
		number := fmt.Sprintf("%s%d. ", mark, at+1)
		lines = append(lines, hang(with.paint(number), "     ", wrap(with.paint(entry.label), width-6))...)
		if at == c.cursor {
			end = len(lines)
		}
	}
	from := max(end-height, 0)
	if from+height < len(lines) {
		return append(lines[from:from+height], faint.paint("  ↓ more"))
	}
	return lines[from:]
}
