package screen

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"
	"pgregory.net/rapid"

	"github.com/perch/perch/client"
	"github.com/perch/perch/internal/limits"
	"github.com/perch/perch/internal/tui"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

func TestMarkdown(t *testing.T) {
	const source = "# Title\nSome **bold _text_**, `a\\*b`, \\* &amp; <b>[a link](http://x/?a&copy=1)\n\n" +
		"3. three\n   - nested words that are too long for a line\n4. four\n\n> quoted\n\n```go\nif a {\n\tb()\n}\n```\n\n| a | bb |\n|-|-|\n| ccc | d |\n\n[r]: http://y 'why'\n"
	const want = `# Title

Some bold text, a\*b, * & <b>a link
(http://x/?a&copy=1)

3. three
   • nested words that are too long for
     a line
4. four

▎ quoted

  if a {
      b()
  }

a   │ bb
ccc │ d 

[r]: http://y why`
	if got := ansi.Strip(strings.Join(markdown(source, 40), "\n")); got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

// Whatever the texts and the window, a frame fits, and holds no control but
// Perch's own few styles.
func TestAgentTextIsInertAndFits(t *testing.T) {
	own := regexp.MustCompile("\x1b\\[([123];)*([0-3]|3[1236])?m")
	pieces := []string{
		"\x1b]52;c;eA==\a", "\x1b[2J", "\x1b[8m", "\u009b2J", "\x9b", "\r", "\b", "\u202e", "&#27;[2J", "&#x202e;", "\n", "\n\n", "\t", "word ",
		"日本語", "👩‍💻", "```\n", "> ", "- ", "**", "[a](", ")", "<div>", "|a|\n|-|\n|", strings.Repeat("x", 90),
	}
	rapid.Check(t, func(r *rapid.T) {
		text := strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 12).Draw(r, "text"), "")
		d := newDesk(t)
		d.update(tea.WindowSizeMsg{Width: rapid.IntRange(1, 100).Draw(r, "width"), Height: rapid.IntRange(1, 60).Draw(r, "height")}, d.now)
		d.describe(func(s *sessionv1.State) { s.Title, s.Folder, s.Agent.Model, s.Agent.Activity = text, text, text, text })
		diffs := []*sessionv1.FileDiff{{Path: text, Patch: text}}
		call := &sessionv1.ToolCall{Id: "c", Name: text, Subject: text, InputJson: text, Diffs: diffs, Todos: []*sessionv1.Todo{{Text: text}}}
		questions := []*sessionv1.Question{{Text: text, Header: text, Choices: []*sessionv1.Question_Choice{{Label: text, Description: text}}}}
		for _, event := range []*sessionv1.Event{
			reply(text),
			{Body: &sessionv1.Event_Prompt{Prompt: &sessionv1.Prompt{Text: text}}},
			{Body: &sessionv1.Event_Thinking{Thinking: &sessionv1.Text{Text: text}}, ParentId: "c"},
			{Body: &sessionv1.Event_ToolCall{ToolCall: call}},
			{Body: &sessionv1.Event_ToolResult{ToolResult: &sessionv1.ToolResult{CallId: "c", Output: text}}},
			{Body: &sessionv1.Event_Notice{Notice: &sessionv1.Notice{Text: text}}},
			asking(&sessionv1.Request{Id: "a", Call: call, Text: text}),
			{Body: &sessionv1.Event_Resolution{Resolution: &sessionv1.Resolution{RequestId: "a", Message: text, EditedInputJson: text}}},
			asking(&sessionv1.Request{Id: "b", Questions: questions}),
		} {
			d.emit(event)
			d.note = text
			lines, _ := d.view()
			if len(lines) != d.height {
				r.Fatalf("%d lines in a window of %d", len(lines), d.height)
			}
			for _, line := range lines {
				bare := own.ReplaceAllString(line, "")
				if strings.ContainsFunc(bare, tui.Drives) || strings.ContainsAny(bare, "\n\t") || ansi.StringWidth(line) > d.width {
					r.Fatalf("after %v, the line %q", event, line)
				}
			}
		}
	})
}

func TestHiddenCharactersShowBeforeApproval(t *testing.T) {
	d := newDesk(t)
	d.ask(permission("a", "ls\u200b \u202egnp.sh"))
	d.shows("ls<U+200B> <U+202E>gnp.sh")
	d.keys("4", tea.KeyEnter)
	d.shows("hidden characters")
}

func TestPastesArriveWhole(t *testing.T) {
	for name, text := range map[string]string{
		"lines": strings.Repeat("line\n", 200) + "end", "tabs": "all:\n\tcc -o x", "large": strings.Repeat("long text\n", 50_000),
	} {
		d := newDesk(t)
		d.keys("see ")
		d.update(tea.PasteMsg{Content: strings.ReplaceAll(text, "\n", "\r\n")}, d.now)
		d.keys("!", tea.KeyEnter)
		if got := d.only().GetPrompt().GetText(); got != "see "+text+"!" {
			t.Errorf("%s: sent %.80q", name, got)
		}
	}
	d := newDesk(t)
	d.update(tea.PasteMsg{Content: strings.Repeat("x", limits.Command+1)}, d.now)
	d.shows("the limit is 8 MiB")
}

func TestARefusedPromptComesBack(t *testing.T) {
	d := newDesk(t)
	d.refusal = errors.New("too many prompts wait")
	d.keys("hello", tea.KeyEnter)
	d.shows("too many prompts wait", "> hello")
}

func TestEscapeInterruptsTheTurnShown(t *testing.T) {
	d := newDesk(t)
	if d.keys(tea.KeyEscape); d.only().GetInterrupt().GetTurn() != 7 {
		t.Error("the interrupt does not name the turn")
	}
}

func TestStatusLine(t *testing.T) {
	d := newDesk(t)
	d.describe(func(s *sessionv1.State) {
		s.Agent = &sessionv1.Agent{Activity: "running Bash", Model: "m1", Usage: &sessionv1.Usage{CostUsd: 1.5, ContextTokens: 50, ContextWindow: 200}}
	})
	d.shows("running Bash · m1 · $1.50 · 75% context left", "reconnecting")
	d.apply(client.Update{Link: &client.LinkStatus{Connected: true}})
	d.shows("host offline")
}

func TestScrollingKeepsItsPlace(t *testing.T) {
	d := newDesk(t)
	for i := range 50 {
		d.emit(reply(fmt.Sprintf("reply %d.", i)))
	}
	d.keys(tea.KeyPgUp, tea.KeyPgUp)
	d.shows("reply 37.", "more below")
	before := d.screen()
	d.apply(client.Update{Draft: &sessionv1.Draft{ItemId: "x", Kind: sessionv1.Draft_KIND_REPLY, Text: "still **coming**"}})
	if d.emit(reply("newer")); d.screen() != before {
		t.Errorf("the view moved:\n%s", d.screen())
	}
	d.keys(tea.KeyHome)
	d.shows("reply 0.", "reply 8.")
	for range 8 {
		d.keys(tea.KeyPgDown)
	}
	d.shows("newer", "still coming")
	d.lacks("more below")
}

func TestALongSessionKeepsLittle(t *testing.T) {
	for size, c := range map[int]struct{ events, most int }{10: {20_000, keptItems * 3 / 2}, 100 << 10: {400, 100}} {
		d := newDesk(t)
		d.emit(permission("old", "still open"))
		text := strings.Repeat("x", size)
		for range c.events {
			event := reply(text)
			event.Seq = d.seen + 1
			d.apply(client.Update{Event: event})
		}
		d.wait(0)
		d.shows("still open")
		if kept, drawn := len(d.history.items()), len(d.history.drawn); kept > c.most || drawn > d.height {
			t.Errorf("after %d events of %d bytes, %d items are kept and %d drawn", c.events, size, kept, drawn)
		}
		d.keys(tea.KeyHome)
		d.shows("Earlier events are left out")
	}
}

func BenchmarkFrame(b *testing.B) {
	for _, events := range []int{100, 100_000} {
		b.Run(fmt.Sprint(events, " events"), func(b *testing.B) {
			d := newDesk(b)
			for range events {
				event := reply("Some **text**")
				event.Seq = d.seen + 1
				d.apply(client.Update{Event: event})
			}
			for b.Loop() {
				d.emit(reply("Some **text**"))
				d.view()
			}
		})
	}
}

func TestAVeryLongLineIsNotParsed(t *testing.T) {
	if lines := markdown(strings.Repeat("- ", maxMarkdownLine)+"x", 80); !strings.HasPrefix(lines[0], "- - ") {
		t.Errorf("it starts with %q", lines[0])
	}
}

func TestTheLinkPageHasTheLinkInOnePieceAndItsCode(t *testing.T) {
	d := newDesk(t)
	url := "https://relay.example/s/x#" + strings.Repeat("k", 200)
	d.history.invitation = Invitation{URL: url, QR: "█▀▄\n"}
	d.shows("and its QR code")
	d.update(tea.KeyPressMsg{Code: 'l', Mod: tea.ModCtrl}, d.now)
	if !strings.Contains(d.linkPage, "\n"+url+"\n") || !strings.HasSuffix(d.linkPage, "\n█▀▄\n") {
		t.Errorf("the page is %q", d.linkPage)
	}
}
