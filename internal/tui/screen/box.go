package screen

import (
	"fmt"
	"strings"

	"charm.land/bubbles/v2/key"
	"charm.land/bubbles/v2/textarea"
	tea "charm.land/bubbletea/v2"

	"github.com/perch/perch/internal/limits"
	"github.com/perch/perch/internal/tui"
)

const (
	// boxHeight is the most lines that a box shows at once.
	boxHeight = 6
	// maxEditable is the longest text that is put in a box as it is.
	maxEditable = 4 << 10
)

// A box is a field for text of several lines.
type box struct {
	area textarea.Model
	// pastes holds, by turns, a mark in the text and the paste that it stands for.
	pastes []string
}

func newBox(placeholder string) *box {
	area := textarea.New()
	area.Placeholder, area.ShowLineNumbers = placeholder, false
	area.DynamicHeight, area.MinHeight, area.MaxHeight, area.MaxWidth = true, 1, boxHeight, 0
	area.MaxContentHeight = 1 << 20 // Otherwise MaxHeight limits the text too.
	area.SetPromptFunc(2, func(at textarea.PromptInfo) string {
		if at.LineNumber == 0 {
			return "> "
		}
		return "  "
	})
	var styles textarea.Styles
	styles.Focused.Placeholder = styles.Focused.Placeholder.Faint(true)
	area.SetStyles(styles)
	area.SetVirtualCursor(false)
	area.KeyMap.InsertNewline = key.NewBinding(key.WithKeys("shift+enter", "alt+enter", "ctrl+j"))
	// The terminal pastes and copies; these would run a clipboard program.
	area.KeyMap.Paste, area.KeyMap.CopySelection = key.Binding{}, key.Binding{}
	area.Focus()
	area.SetHeight(1)
	return &box{area: area}
}

func (b *box) empty() bool { return b.area.Value() == "" }

func (b *box) text() string { return strings.NewReplacer(b.pastes...).Replace(b.area.Value()) }

func (b *box) clear() {
	b.area.Reset()
	b.pastes = nil
}

// editable reports whether a box would show text plainly and give it back unchanged.
func editable(text string) bool {
	return len(text) <= maxEditable && !strings.ContainsAny(text, "\t\uFFFD") && tui.Text(text) == text
}

// paste adds text. What is not editable is kept whole behind a mark.
func (b *box) paste(text string) error {
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)
	if len(b.text())+len(text) > limits.Command {
		return fmt.Errorf("nothing was pasted: the limit is %d MiB; put the text in a file for the agent to read", limits.Command>>20)
	}
	if !editable(text) {
		mark := fmt.Sprintf("[paste %d: %d bytes]", len(b.pastes)/2+1, len(text))
		b.pastes, text = append(b.pastes, mark, text), mark
	}
	b.update(tea.PasteMsg{Content: text})
	return nil
}

func (b *box) update(msg tea.Msg) { b.area, _ = b.area.Update(msg) }

// view returns the box's lines, and the cursor's place among them.
func (b *box) view(width int) ([]string, *tea.Cursor) {
	if b.area.Width() != width-2 {
		b.area.SetWidth(width)
	}
	return strings.Split(b.area.View(), "\n"), b.area.Cursor()
}
