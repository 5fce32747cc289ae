package fit_test

import (
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	"github.com/perch/perch/client/internal/fit"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

func TestAnyEventBecomesSendable(t *testing.T) {
	text := rapid.Custom(func(t *rapid.T) string {
		unit := rapid.SampledFrom([]string{"a", "é", "語", "🌍", "x\xff", "\x00"}).Draw(t, "unit")
		return "start" + strings.Repeat(unit, rapid.SampledFrom([]int{0, 100, 30_000, 130_000}).Draw(t, "count")) + "end"
	})
	rapid.Check(t, func(t *rapid.T) {
		call := &sessionv1.ToolCall{Id: "call", Subject: text.Draw(t, "subject"), InputJson: text.Draw(t, "input")}
		for range rapid.SampledFrom([]int{0, 0, 0, 3, 1_500}).Draw(t, "todos") {
			call.Todos = append(call.Todos, &sessionv1.Todo{Text: strings.Repeat("t", 200)})
		}
		event := &sessionv1.Event{Body: &sessionv1.Event_ToolCall{ToolCall: call}}
		body := fit.Marshal(event)
		if len(body) > fit.MaxBody {
			body, _ = proto.Marshal(fit.Shorten(event)) // A cut inside a character would fail here.
		}
		got := &sessionv1.Event{}
		if err := proto.Unmarshal(body, got); err != nil || len(body) > fit.MaxBody || got.GetToolCall().GetId() != "call" {
			t.Fatalf("%d bytes: %v", len(body), err)
		}
		subject := got.GetToolCall().GetSubject()
		if !strings.HasPrefix(subject, "start") || !strings.HasSuffix(subject, "end") || got.GetShortened() == proto.Equal(got, event) {
			t.Fatalf("shortened is %v, and the subject has %d of %d bytes", got.GetShortened(), len(subject), len(call.GetSubject()))
		}
	})
}

func TestShorteningKeepsNearlyAllThatFits(t *testing.T) {
	result := &sessionv1.ToolResult{Output: strings.Repeat("x", 5<<20), Attachments: []*sessionv1.Attachment{{Name: "a.png", Data: make([]byte, 1<<20)}}}
	got := fit.Shorten(&sessionv1.Event{Body: &sessionv1.Event_ToolResult{ToolResult: result}}).GetToolResult()
	if len(got.GetOutput()) < fit.MaxBody-200 || !strings.Contains(got.GetOutput(), "bytes left out") || got.GetAttachments()[0].GetName() != "a.png" {
		t.Errorf("kept %d bytes and %v", len(got.GetOutput()), got.GetAttachments())
	}
}
