package export

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/perch/perch/client/transcript"
	"github.com/perch/perch/internal/tui"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

// A decision says who decided a request, how and when.
type decision struct {
	Seq     uint64    `json:"seq"`
	Asked   time.Time `json:"asked"`
	Decided time.Time `json:"decided,omitzero"`
	// Outcome is allowed, denied, cancelled or open.
	Outcome string `json:"outcome"`
	// Lasting means that the answer made a rule for the rest of the session.
	Lasting bool `json:"lasting"`
	// By, Role and SenderID are empty if it was decided on the host's machine.
	By       string `json:"by,omitempty"`
	Role     string `json:"role,omitempty"`
	SenderID string `json:"senderId,omitempty"`
	Tool     string `json:"tool,omitempty"`
	// Subject is what was decided on, after any edit, and Input is what the agent asked for.
	Subject     string   `json:"subject,omitempty"`
	Input       string   `json:"input,omitempty"`
	EditedInput string   `json:"editedInput,omitempty"`
	Text        string   `json:"text,omitempty"`
	Answers     []string `json:"answers,omitempty"`
	Message     string   `json:"message,omitempty"`

	call *sessionv1.ToolCall
}

func decisionOf(item *transcript.Item) decision {
	request, resolution := item.Event.GetRequest(), item.Outcome.GetResolution()
	d := decision{
		Seq: item.Event.GetSeq(), Asked: timeOf(item.Event), Outcome: string(item.Status), call: request.GetCall(),
		Tool: request.GetCall().GetName(), Subject: request.GetCall().GetSubject(), Input: request.GetCall().GetInputJson(),
		EditedInput: resolution.GetEditedInputJson(), Text: request.GetText(), Message: resolution.GetMessage(),
	}
	if edited := transcript.EditedTo(resolution); edited != "" {
		d.Subject = edited
	}
	if resolution != nil {
		d.Decided = timeOf(item.Outcome)
	}
	if sender := resolution.GetSender(); sender != nil {
		d.By, d.Role, d.SenderID = sender.GetName(), tui.Word(sender.GetRole(), "ROLE_"), sender.GetId()
	}
	for _, option := range request.GetOptions() {
		d.Lasting = d.Lasting || option.GetId() == resolution.GetOptionId() && option.GetKind() == sessionv1.Option_KIND_ALLOW_SESSION
	}
	for i, question := range request.GetQuestions() {
		answer := question.GetText()
		if i < len(resolution.GetSelections()) {
			answer += " " + strings.Join(resolution.GetSelections()[i].GetValues(), ", ")
		}
		d.Answers = append(d.Answers, answer)
	}
	return d
}

func (d decision) block() block {
	heading := cmp.Or(d.Tool, "Request") + ": " + d.Outcome
	if d.Lasting {
		heading += " for the session"
	}
	if d.By != "" {
		heading += fmt.Sprintf(" by %s (%s, %s)", d.By, d.Role, tui.ShortID(d.SenderID))
	} else if !d.Decided.IsZero() {
		heading += " on the host"
	}
	b := block{
		Kind: transcript.Request, Heading: tui.Line(heading + ", " + cmp.Or(d.Decided, d.Asked).Format(timeFormat)),
		Prose: tui.Text(strings.TrimSpace(strings.Join(append([]string{d.Text}, append(d.Answers, d.Message)...), "\n\n"))), Exact: callTexts(d.call),
	}
	if d.EditedInput != "" {
		b.Exact = []string{tui.Command(d.Subject), "edited from: " + tui.Command(cmp.Or(d.Input, d.call.GetSubject())), "edited to: " + tui.Command(d.EditedInput)}
	}
	return b
}
