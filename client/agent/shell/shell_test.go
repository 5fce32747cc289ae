//go:build unix

package shell_test

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/perch/perch/client/agent/shell"
	"github.com/perch/perch/internal/testkit/agents/hosted"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

func start(t *testing.T) (_ *hosted.Run, dir string) {
	t.Helper()
	t.Parallel()
	dir = t.TempDir()
	return hosted.Start(t, shell.New(dir), dir), dir
}

func result(run *hosted.Run) *sessionv1.ToolResult {
	return hosted.Next(run.View, (*sessionv1.Event).GetToolResult)
}

func TestACommandRunsOnlyOnceAllowed(t *testing.T) {
	run, dir := start(t)
	run.Say("touch denied")
	run.Deny(run.NextRequest(), "")
	run.TurnEnds(sessionv1.TurnEnd_REASON_DONE)

	run.Say("touch allowed\r\necho out; echo err >&2; exit 3\r\n")
	request := run.NextRequest()
	if hosted.Exists(dir, "allowed") {
		t.Fatal("it ran before it was allowed")
	}
	run.Allow(request)
	if got := result(run); got.GetOutput() != "out\nerr\n[sh exited with status 3]" || !got.GetIsError() {
		t.Errorf("got %v", got)
	}
	if !hosted.Exists(dir, "allowed") || hosted.Exists(dir, "denied") {
		t.Error("the folder does not show exactly the allowed command")
	}
}

func TestAnEditedCommandRunsInPlaceOfTheOneAskedFor(t *testing.T) {
	run, dir := start(t)
	for _, edited := range []string{`{"command":7}`, `{"command":"touch edited"}`} {
		run.Say("touch asked")
		run.Choose(run.NextRequest(), sessionv1.Option_KIND_ALLOW_ONCE, &sessionv1.Answer{EditedInputJson: edited})
		run.TurnEnds(sessionv1.TurnEnd_REASON_DONE)
	}
	if hosted.Exists(dir, "asked") || !hosted.Exists(dir, "edited") {
		t.Error("the edited command is not the only one that ran")
	}
}

func TestOutputStreamsAndAnInterruptKills(t *testing.T) {
	run, dir := start(t)
	run.Say("echo early; trap '' TERM; " + hosted.Sleeper)
	request := run.NextRequest()
	run.Allow(request)
	if item := run.Drafted("early\n"); item != request.GetCall().GetId() {
		t.Errorf("the draft is of %s, not of the call", item)
	}
	awaitGone := run.AwaitSleeper(dir)
	run.StopTurn()
	awaitGone()
}

func TestAnyBytesSurvive(t *testing.T) {
	run, _ := start(t)
	run.Say(`printf 'a\377\000b \342\202'; sleep 0.1; printf '\254'`)
	run.Allow(run.NextRequest())
	if got := result(run).GetOutput(); got != "a\ufffd\x00b €" {
		t.Errorf("got %q", got)
	}
}

func TestHugeOutputKeepsItsEnds(t *testing.T) {
	run, _ := start(t)
	run.Say("echo first; yes €€€€€€€€€ | head -n 600000; echo last")
	run.Allow(run.NextRequest())
	event := hosted.Next(run.View, func(e *sessionv1.Event) *sessionv1.Event { return e }, func(e *sessionv1.Event) bool { return e.GetToolResult() != nil })
	output := hosted.Must(run.Whole(run.Context(), event.GetSeq())).GetToolResult().GetOutput()
	if len(output) > 5<<20 || !strings.HasPrefix(output, "first\n") || !strings.HasSuffix(output, "last\n") ||
		!strings.Contains(output, "bytes of output were not kept") || strings.ContainsRune(output, utf8.RuneError) {
		t.Errorf("got %d bytes, starting %.20q", len(output), output)
	}
}
