package tui_test

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/encoding/prototext"
	"pgregory.net/rapid"
	"rsc.io/qr"

	"github.com/perch/perch/internal/tui"
	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

func TestInertText(t *testing.T) {
	for _, c := range []struct{ in, text, command string }{
		{"héllo 世界\tمرحبا\n", "héllo 世界\tمرحبا\n", "héllo 世界\tمرحبا\n"},
		{"\x1b[1;31mred\x1b[0m", "red", "<U+001B>[1;31mred<U+001B>[0m"},
		{"\x1b[2J\x1b]0;title\a", "<U+001B>[2J<U+001B>]0;title<U+0007>", "<U+001B>[2J<U+001B>]0;title<U+0007>"},
		{"a\r\nb\rc", "a\nb<U+000D>c", "a<U+000D>\nb<U+000D>c"},
		{"\u009b2J\x9b", "<U+009B>2J\ufffd", "<U+009B>2J\ufffd"},
		{"ls \u202etxt.hs", "ls <U+202E>txt.hs", "ls <U+202E>txt.hs"},
		{"a\u200db\u00a0c\u3164\U000e0041", "a\u200db\u00a0c\u3164\U000e0041", "a<U+200D>b<U+00A0>c<U+3164><U+E0041>"},
	} {
		if got := tui.Text(c.in); got != c.text {
			t.Errorf("Text(%q) = %q, want %q", c.in, got, c.text)
		}
		if got := tui.Command(c.in); got != c.command {
			t.Errorf("Command(%q) = %q, want %q", c.in, got, c.command)
		}
	}
}

func awkwardText() *rapid.Generator[string] {
	piece := rapid.SampledFrom([]string{"\x1b", "[", "31", "m", "\a", "\r", "\n", "\b", "\x7f", "\u009b", "\u202e", "\u2066", "? ", "é", "x"})
	return rapid.Map(rapid.SliceOf(piece), func(pieces []string) string { return strings.Join(pieces, "") })
}

// eventsSaying returns an event of each kind, with s in every place for text.
func eventsSaying(s string) []*sessionv1.Event {
	sender := &relayv1.Sender{Name: s, Role: relayv1.Role_ROLE_PROMPT}
	call := &sessionv1.ToolCall{Name: s, Subject: s, InputJson: s, Diffs: []*sessionv1.FileDiff{{Path: s, Patch: s}}}
	questions := []*sessionv1.Question{{Text: s, Choices: []*sessionv1.Question_Choice{{Label: s, Description: s}}}}
	return []*sessionv1.Event{
		{Body: &sessionv1.Event_Prompt{Prompt: &sessionv1.Prompt{Text: s, Sender: sender, Attachments: []*sessionv1.Attachment{{Name: s}}}}},
		{Body: &sessionv1.Event_Reply{Reply: &sessionv1.Text{Text: s}}},
		{Body: &sessionv1.Event_Thinking{Thinking: &sessionv1.Text{Text: s}}},
		{Body: &sessionv1.Event_ToolCall{ToolCall: call}},
		{Body: &sessionv1.Event_ToolResult{ToolResult: &sessionv1.ToolResult{Output: s}}},
		{Body: &sessionv1.Event_Request{Request: &sessionv1.Request{Id: s, Call: call, Text: s, Questions: questions}}},
		{Body: &sessionv1.Event_Resolution{Resolution: &sessionv1.Resolution{RequestId: s, Sender: sender, Message: s}}},
		{Body: &sessionv1.Event_Receipt{Receipt: &sessionv1.Receipt{Status: sessionv1.Receipt_STATUS_REFUSED, Message: s}}},
		{Body: &sessionv1.Event_TurnEnd{TurnEnd: &sessionv1.TurnEnd{Reason: sessionv1.TurnEnd_REASON_ERROR, Message: s}}},
		{Body: &sessionv1.Event_Notice{Notice: &sessionv1.Notice{Text: s}}},
		{Body: &sessionv1.Event_Retry{Retry: &sessionv1.Retry{Error: s}}},
		{Body: &sessionv1.Event_Divider{Divider: &sessionv1.Divider{Text: s}}},
		{Body: &sessionv1.Event_End{End: &sessionv1.End{Message: s}}},
	}
}

func TestNoTextDrivesTheTerminalOrForgesARequest(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := awkwardText().Draw(t, "text")
		var out strings.Builder
		printer := tui.NewPrinter(&out, tui.Style{Live: true})
		printer.Draft(&sessionv1.Draft{ItemId: "a", Text: s})
		printer.Reset(errors.New(s))
		for _, event := range eventsSaying(s) {
			printer.Event(event)
		}
		printer.Flush()
		if strings.ContainsAny(out.String(), "\x1b\a\r\b\x7f\u009b\u202e\u2066") {
			t.Fatalf("a control got through: %q", out.String())
		}
		if n := strings.Count(out.String(), "\n? "); n != 1 {
			t.Fatalf("%d lines look like a request, want 1:\n%s", n, out.String())
		}
	})
}

func TestJSONIsInertAndExact(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := awkwardText().Draw(t, "text")
		var out strings.Builder
		printer := tui.NewJSONPrinter(&out)
		printer.Event(eventsSaying(s)[1])
		if err := printer.Flush(); err != nil {
			t.Fatal(err)
		}
		line := strings.TrimSuffix(out.String(), "\n")
		var event sessionv1.Event
		if err := protojson.Unmarshal([]byte(line), &event); err != nil || event.GetReply().GetText() != s {
			t.Fatalf("%q decodes to %q, %v", line, event.GetReply().GetText(), err)
		}
		if !json.Valid([]byte(line)) || strings.ContainsAny(line, "\n\x1b\x7f\u009b\u202e\u2066") {
			t.Fatalf("not one inert line: %q", line)
		}
	})
}

func event(t *testing.T, text string) *sessionv1.Event {
	t.Helper()
	var event sessionv1.Event
	if err := prototext.Unmarshal([]byte(text), &event); err != nil {
		t.Fatal(err)
	}
	return &event
}

func TestPrinterShowsATurn(t *testing.T) {
	var out strings.Builder
	printer := tui.NewPrinter(&out, tui.Style{})
	printer.Draft(&sessionv1.Draft{ItemId: "r", Text: "not for a pipe"})
	for _, text := range []string{
		`state {title: "t"}`,
		`prompt {text: "list them" sender {name: "Ana" role: ROLE_PROMPT}}`,
		`request {id: "0123456789" call {name: "Bash" kind: KIND_COMMAND subject: "ls\u200b"}}`,
		`resolution {request_id: "0123456789" outcome: OUTCOME_ALLOWED sender {name: "laptop"}}`,
		`tool_result {output: "a\nb\n"}`,
		`parent_id: "p" reply {text: "from a subagent"}`,
		`reply {item_id: "r" text: "Two files."}`,
		`turn_end {reason: REASON_DONE}`,
		`end {exit_code: 3 message: "boom"}`,
	} {
		printer.Event(event(t, text))
	}
	printer.Flush()
	want := `> (Ana) list them
? Request 01234567: Bash ls<U+200B>
- Request 01234567 allowed by laptop
  │ a
  │ b
  ┆   from a subagent
  Two files.
- Session ended with status 3: boom
`
	if out.String() != want {
		t.Errorf("got:\n%s\nwant:\n%s", out.String(), want)
	}
}

func TestStreamedTextIsPrintedOnce(t *testing.T) {
	var out strings.Builder
	printer := tui.NewPrinter(&out, tui.Style{Live: true})
	printer.Draft(&sessionv1.Draft{ItemId: "r", Text: "one "})
	printer.Flush()
	if out.String() != "  one " {
		t.Errorf("after the first draft: %q", out.String())
	}
	printer.Draft(&sessionv1.Draft{ItemId: "r", Text: "one two "})             // restated
	printer.Draft(&sessionv1.Draft{ItemId: "r", Offset: 8, Text: "three\n"})   // extended
	printer.Draft(&sessionv1.Draft{ItemId: "r", Offset: 19, Text: "and five"}) // after a dropped piece
	printer.Event(event(t, `reply {item_id: "r" text: "one two three\nfour and five"}`))
	printer.Flush()
	if want := "  one two three\n  four and five\n"; out.String() != want {
		t.Errorf("got %q, want %q", out.String(), want)
	}
}

func TestQRDrawsEveryModule(t *testing.T) {
	const link = "http://192.168.1.20:4000/s/abc#def"
	drawn := tui.Style{}.QR(link)
	code, _ := qr.Encode(link, qr.L)
	lines := strings.Split(drawn, "\n")
	for y := -2; y < code.Size+2; y++ {
		for x := -2; x < code.Size+2; x++ {
			cell := []rune(lines[(y+2)/2])[x+2]
			light := cell == '█' || cell == []rune("▀▄")[(y+2)%2]
			if light == code.Black(x, y) {
				t.Fatalf("module %d,%d is wrong in\n%s", x, y, drawn)
			}
		}
	}
}

func TestFoldMatchesWhatPeopleTypeInAnyScript(t *testing.T) {
	for typed, written := range map[string]string{
		"ZOE\u0308": "Zoë", "ΟΔΌΣ": "οδός", "ПРИВЕТ": "привет", "İSTANBUL": "istanbul", "ILIK": "ılık", "ＡＢＣ１": "abc1", "ｶﾅ": "カナ", "\u1112\u1161\u11ab": "한",
	} {
		if tui.Fold(typed) != tui.Fold(written) {
			t.Errorf("%q does not match %q", typed, written)
		}
	}
	if tui.Fold("zoe") == tui.Fold("Zoë") {
		t.Error("an accent was lost")
	}
}
