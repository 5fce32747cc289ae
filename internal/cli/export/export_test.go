package export_test

import (
	"slices"
	"strings"
	"testing"

	"golang.org/x/net/html"

	"github.com/perch/perch/internal/cli/export"
	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

func sessionOf(events ...*sessionv1.Event) *export.Session {
	session := export.New("abc")
	for i, event := range events {
		event.Seq, event.TimeUnixMs = uint64(i+1), int64(i)*1000
		session.Add(event)
	}
	return session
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
	var page strings.Builder
	err := sessionOf(
		&sessionv1.Event{Body: &sessionv1.Event_State{State: &sessionv1.State{Title: markup, Agent: &sessionv1.Agent{Name: markup}}}},
		&sessionv1.Event{Body: &sessionv1.Event_Prompt{Prompt: &sessionv1.Prompt{Text: markup, Sender: &relayv1.Sender{Name: markup}}}},
		&sessionv1.Event{Body: &sessionv1.Event_ToolResult{ToolResult: &sessionv1.ToolResult{Output: markup}}},
		reply(markup), request("r", markup+"\u202e"),
	).Transcript().WriteHTML(&page)
	root, parseErr := html.Parse(strings.NewReader(page.String()))
	if err != nil || parseErr != nil {
		t.Fatal(err, parseErr)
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
		var out strings.Builder
		if err := sessionOf(reply(text)).Transcript().WriteMarkdown(&out); err != nil || !strings.HasSuffix(out.String(), "## Agent\n\n"+want) {
			t.Errorf("%q became %q (%v)", text, out.String(), err)
		}
	}
}

func TestAnAuditSaysWhoAllowedWhatAndWhen(t *testing.T) {
	var out strings.Builder
	err := sessionOf(
		request("a", "make"), request("b", "rm -r /"), request("c", "ls"), reply("not a decision"),
		resolved(&sessionv1.Resolution{
			RequestId: "a", Outcome: sessionv1.Resolution_OUTCOME_ALLOWED, OptionId: "always", EditedInputJson: `{"command":"make test"}`,
			Sender: &relayv1.Sender{Id: "0123456789", Name: "ada@laptop", Role: relayv1.Role_ROLE_OWNER},
		}),
		resolved(&sessionv1.Resolution{RequestId: "b", Outcome: sessionv1.Resolution_OUTCOME_DENIED, Message: "no"}),
	).Audit().WriteMarkdown(&out)
	want := strings.ReplaceAll(`# Decisions: Perch session

Session abc · 1970-01-01 00:00:00 UTC

## Bash: allowed for the session by ada@laptop (owner, 01234567), 1970-01-01 00:00:04 UTC

'''
make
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
	if err != nil || out.String() != want {
		t.Errorf("got %v:\n%s", err, out.String())
	}
}
