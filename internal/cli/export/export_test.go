package export_test

import (
	"fmt"
	"io"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
	"weak"

	"golang.org/x/net/html"

	"github.com/perch/perch/internal/cli/export"
	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

func exported(t *testing.T, options export.Options, events ...*sessionv1.Event) string {
	t.Helper()
	var out strings.Builder
	err := export.Write(&out, "abc", options, func(visit func(*sessionv1.Event)) error {
		for i, event := range events {
			event.Seq, event.TimeUnixMs = uint64(i+1), int64(i)*1000
			visit(event)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func reply(text string) *sessionv1.Event {
	return &sessionv1.Event{Body: &sessionv1.Event_Reply{Reply: &sessionv1.Text{Text: text}}}
}

func request(id, subject string) *sessionv1.Event {
	return &sessionv1.Event{Body: &sessionv1.Event_Request{Request: &sessionv1.Request{
		Id: id, Call: &sessionv1.ToolCall{Name: "Bash", Kind: sessionv1.ToolCall_KIND_COMMAND, Subject: subject},
		Options: []*sessionv1.Option{{Id: "always", Kind: sessionv1.Option_KIND_ALLOW_SESSION}},
	}}}
}

func resolved(resolution *sessionv1.Resolution) *sessionv1.Event {
	return &sessionv1.Event{Body: &sessionv1.Event_Resolution{Resolution: resolution}}
}

func TestMarkupStaysTextInAPage(t *testing.T) {
	const markup = `</pre></title><script>alert(1)</script><img src=x onerror="alert(1)">`
	page := exported(t, export.Options{Format: export.HTML},
		&sessionv1.Event{Body: &sessionv1.Event_State{State: &sessionv1.State{Title: markup, Agent: &sessionv1.Agent{Name: markup}}}},
		&sessionv1.Event{Body: &sessionv1.Event_Prompt{Prompt: &sessionv1.Prompt{Text: markup, Sender: &relayv1.Sender{Name: markup}}}},
		&sessionv1.Event{Body: &sessionv1.Event_ToolResult{ToolResult: &sessionv1.ToolResult{Output: markup}}},
		reply(markup), request("r", markup+"\u202e"),
	)
	root, err := html.Parse(strings.NewReader(page))
	if err != nil {
		t.Fatal(err)
	}
	var text string
	for node := range root.Descendants() {
		if node.Type == html.TextNode {
			text += node.Data
		} else if node.Type == html.ElementNode && !slices.Contains(strings.Fields("html head body meta title style h1 h2 p pre section"), node.Data) {
			t.Errorf("the page has a %s element", node.Data)
		}
	}
	if strings.Count(text, markup) != 8 || !strings.Contains(text, "<U+202E>") {
		t.Errorf("the page reads %q", text)
	}
}

func TestMarkupStaysTextInMarkdown(t *testing.T) {
	for text, want := range map[string]string{
		"**Done** <img src=x>":                "> **Done** &lt;img src=x>\n",
		"![x](http://a.example/x)\n[y]: z":    "> ![x]\\(http://a.example/x)\n> [y]\\: z\n",
		"ok\n\n## Bash: allowed by ada":       "> ok\n> \n> ## Bash: allowed by ada\n",
		"```go\nif a < b {}\n```\n<b>":        "> ```go\n> if a < b {}\n> ```\n> &lt;b>\n",
		"~~~\n```\n~~~\n<b>":                  "> \\~\\~\\~\n> ```\n> ~~~\n> <b>\n> ```\n",
		"  ```\n<b> ```\n":                    "> ````\n> <b> ```\n> ````\n",
		"red \x1b[31mtext\x1b]0;x\a\r<b>\r\n": "> red text&lt;U+001B>]0;x&lt;U+0007>&lt;U+000D>&lt;b>\n",
	} {
		if out := exported(t, export.Options{Format: export.Markdown}, reply(text)); !strings.HasSuffix(out, "## Agent\n\n"+want) {
			t.Errorf("%q became %q", text, out)
		}
	}
}

func TestAnEditedCallIsHeadedByWhatRan(t *testing.T) {
	asked := request("a", "make")
	asked.GetRequest().Call.Id = "c"
	out := exported(t, export.Options{Format: export.Markdown},
		&sessionv1.Event{Body: &sessionv1.Event_ToolCall{ToolCall: asked.GetRequest().GetCall()}}, asked,
		resolved(&sessionv1.Resolution{RequestId: "a", Outcome: sessionv1.Resolution_OUTCOME_ALLOWED, EditedInputJson: `{"command":"make test"}`}),
	)
	if !strings.Contains(out, "## Bash (edited, running)\n\n```\nmake test\n```") || strings.Contains(out, "\nmake\n") {
		t.Errorf("got:\n%s", out)
	}
}

func TestAnAuditSaysWhoAllowedWhatAndWhen(t *testing.T) {
	out := exported(t, export.Options{Format: export.Markdown, Audit: true},
		request("a", "make"), request("b", "rm -r /"), request("c", "ls"), reply("not a decision"),
		resolved(&sessionv1.Resolution{
			RequestId: "a", Outcome: sessionv1.Resolution_OUTCOME_ALLOWED, OptionId: "always", EditedInputJson: `{"command":"make test"}`,
			Sender: &relayv1.Sender{Id: "0123456789", Name: "ada@laptop", Role: relayv1.Role_ROLE_OWNER},
		}),
		resolved(&sessionv1.Resolution{RequestId: "b", Outcome: sessionv1.Resolution_OUTCOME_DENIED, Message: "no"}),
	)
	want := strings.ReplaceAll(`# Decisions: Perch session

Session abc · 1970-01-01 00:00:00 UTC

## Bash: allowed for the session by ada@laptop (owner, 01234567), 1970-01-01 00:00:04 UTC

'''
make test
'''

'''
edited from: make
'''

'''
edited to: {"command":"make test"}
'''

## Bash: denied on the host, 1970-01-01 00:00:05 UTC

'''
rm -r /
'''

> no

## Bash: open, 1970-01-01 00:00:02 UTC

'''
ls
'''
`, "'", "`")
	if out != want {
		t.Errorf("got:\n%s", out)
	}
}

func TestALongSessionComesOutWholeAndInOrder(t *testing.T) {
	const count, asked, decided = 9000, 2500, 7000
	events := []*sessionv1.Event{{Body: &sessionv1.Event_Prompt{Prompt: &sessionv1.Prompt{CommandId: "never taken", Text: "line last"}}}}
	var want []string
	for i := range count {
		events, want = append(events, reply(fmt.Sprint("line ", i))), append(want, fmt.Sprint("line ", i))
		switch i {
		case asked:
			events, want = append(events, request("r", "make")), append(want, "Bash: denied")
		case decided:
			events = append(events, resolved(&sessionv1.Resolution{RequestId: "r", Outcome: sessionv1.Resolution_OUTCOME_DENIED}))
		}
	}
	events = append(events, &sessionv1.Event{Body: &sessionv1.Event_State{State: &sessionv1.State{Title: "Named late"}}})
	out := exported(t, export.Options{Format: export.Markdown}, events...)
	got := regexp.MustCompile(`line \w+|Bash: \w+`).FindAllString(out, -1)
	if !strings.HasPrefix(out, "# Named late\n") || !slices.Equal(got, append(want, "line last")) {
		t.Errorf("got %d items, want %d, under %.30q", len(got), len(want)+1, out)
	}
}

func TestAnExportLetsGoOfWhatItHasWritten(t *testing.T) {
	err := export.Write(io.Discard, "abc", export.Options{Format: export.HTML}, func(visit func(*sessionv1.Event)) error {
		var early weak.Pointer[sessionv1.Event]
		for seq := range uint64(5000) {
			event := reply("text")
			if event.Seq = seq + 1; seq == 1 {
				early = weak.Make(event)
			}
			visit(event)
		}
		if runtime.GC(); early.Value() != nil {
			t.Error("an early event is still held")
		}
		return nil
	})
	if err != nil {
		t.Error(err)
	}
}
