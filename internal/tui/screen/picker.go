package screen

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"github.com/perch/perch/internal/tui"
)

// A Choice is one session in a picker.
type Choice struct{ Session, Status, Updated, Title, Folder string }

func (c Choice) line() string {
	return fmt.Sprintf("%-8s  %-8s  %s  %s", tui.ShortID(c.Session), tui.Line(c.Status), tui.Line(c.Updated),
		dotted(tui.Line(c.Title), tui.Line(c.Folder)))
}

// Pick lets the user choose a session, and returns its id, or nothing if the
// user leaves or ctx ends. Typing narrows the list.
func Pick(ctx context.Context, out io.Writer, title string, choices []Choice) (session string, err error) {
	p := &picker{title: title, choices: choices, matches: choices, filter: newBox("Type to search"), width: 80, height: 24}
	err = run(ctx, out, p, nil)
	return p.chosen, err
}

type picker struct {
	title            string
	choices, matches []Choice
	filter           *box
	cursor           int
	width, height    int
	chosen           string
}

func (*picker) Init() tea.Cmd { return nil }

func (p *picker) rows() int { return max(p.height-4, 1) }

func (p *picker) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	switch msg := msg.(type) {
	case tea.WindowSizeMsg:
		p.width, p.height = cmp.Or(msg.Width, p.width), cmp.Or(msg.Height, p.height)
	case tea.PasteMsg:
		p.search(tea.PasteMsg{Content: tui.Line(lastBytes(msg.Content, maxEditable))})
	case tea.KeyPressMsg:
		switch name := msg.String(); name {
		case "esc", "ctrl+c":
			return p, tea.Quit
		case "enter":
			if len(p.matches) > 0 {
				p.chosen = p.matches[p.cursor].Session
				return p, tea.Quit
			}
		case "up", "down", "pgup", "pgdown":
			by := map[string]int{"up": -1, "down": 1, "pgup": -p.rows(), "pgdown": p.rows()}[name]
			p.cursor = max(min(p.cursor+by, len(p.matches)-1), 0)
		default:
			p.search(msg)
		}
	}
	return p, nil
}

// search edits the filter, and keeps the choices that have all of its words.
func (p *picker) search(edit tea.Msg) {
	p.filter.update(edit)
	words := strings.Fields(tui.Fold(p.filter.text()))
	p.cursor, p.matches = 0, slices.DeleteFunc(slices.Clone(p.choices), func(c Choice) bool {
		text := tui.Fold(strings.Join([]string{c.Session, c.Status, c.Title, c.Folder}, " "))
		return slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) })
	})
}

func (p *picker) View() tea.View {
	field, cursor := p.filter.view(p.width)
	lines := slices.Concat([]string{spread(bold.paint(p.title), faint.paint("↑↓ choose · enter open · esc leave"), p.width)}, field, []string{""})
	first := p.cursor / p.rows() * p.rows()
	for at, choice := range p.matches[first:min(first+p.rows(), len(p.matches))] {
		line := "  " + choice.line()
		if first+at == p.cursor {
			line = (bold | cyan).paint("❯ " + choice.line())
		}
		lines = append(lines, clip(line, p.width))
	}
	if len(p.matches) == 0 {
		lines = append(lines, "  No session matches.")
	} else if below := len(p.matches) - first - p.rows(); below > 0 {
		lines = append(lines, faint.paint(fmt.Sprintf("  ↓ %d more", below)))
	}
	if cursor != nil {
		cursor.Y++
	}
	return tea.View{Content: strings.Join(lines, "\n"), Cursor: cursor, AltScreen: true}
}
