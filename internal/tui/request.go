package tui

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/perch/perch/client/transcript"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

// ShortID returns enough of a request's id to name it in a command.
func ShortID(id string) string { return Line(id[:min(len(id), 8)]) }

// Summary names a request and what it asks.
func Summary(request *sessionv1.Request) string {
	what := Line(request.GetText())
	if call := request.GetCall(); call != nil {
		what = callText(call)
	}
	return ShortID(request.GetId()) + " " + what
}

func callText(call *sessionv1.ToolCall) string {
	return strings.TrimSpace(Line(call.GetName()) + " " + Command(cmp.Or(call.GetSubject(), call.GetInputJson())))
}

// NeedsInput reports whether an approver must be shown a call's whole input.
// Only a command's subject, or a diff, says all that a call will do.
func NeedsInput(call *sessionv1.ToolCall) bool {
	return call.GetSubject() == "" || call.GetKind() != sessionv1.ToolCall_KIND_COMMAND && len(call.GetDiffs()) == 0
}

// requestText shows a request whole, whatever its kind: nobody should approve
// what they could not read.
func requestText(event *sessionv1.Event) string {
	request := event.GetRequest()
	lines := []string{"Request " + ShortID(request.GetId())}
	if call := request.GetCall(); call != nil {
		lines[0] += ": " + callText(call)
		if call.GetSubject() != "" && NeedsInput(call) {
			lines = append(lines, Command(call.GetInputJson()))
		}
		for _, diff := range call.GetDiffs() {
			lines = append(lines, Command(diff.GetPath()), Command(strings.TrimSuffix(diff.GetPatch(), "\n")))
		}
	}
	if text := request.GetText(); text != "" {
		lines = append(lines, Text(text))
	}
	for _, question := range request.GetQuestions() {
		lines = append(lines, Text(question.GetText()))
		for i, choice := range question.GetChoices() {
			lines = append(lines, fmt.Sprintf("  %d. %s", i+1, because(Line(choice.GetLabel()), Line(choice.GetDescription()))))
		}
	}
	if event.GetShortened() {
		lines = append(lines, "This request is too long to show whole.")
	}
	if event.GetMasked() {
		lines = append(lines, "Something that looks like a secret is masked in this request.")
	}
	return strings.Join(lines, "\n")
}

func resolutionText(resolution *sessionv1.Resolution) (look, string) {
	text := "Request " + ShortID(resolution.GetRequestId()) + " " + Word(resolution.GetOutcome(), "OUTCOME_")
	if name := Line(resolution.GetSender().GetName()); name != "" {
		text += " by " + name
	}
	if edited := transcript.EditedTo(resolution); edited != "" {
		text += ", edited to " + Command(edited)
	}
	with := faint
	if resolution.GetOutcome() == sessionv1.Resolution_OUTCOME_ALLOWED {
		with = green
	}
	return noticeLook(with), because(text, Text(resolution.GetMessage()))
}
