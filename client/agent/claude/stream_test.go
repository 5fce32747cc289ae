//go:build unix

package claude_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/perch/perch/client"
	"github.com/perch/perch/client/agent/claude"
	"github.com/perch/perch/internal/limits"
	"github.com/perch/perch/internal/testkit/agents/hosted"
	"github.com/perch/perch/internal/testkit/need"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

func startPuppet(t *testing.T) (*hosted.Run, *hosted.Puppet) {
	t.Helper()
	t.Parallel()
	puppet := hosted.NewPuppet(t)
	run := hosted.Start(t, claude.StreamJSON(puppet.Argv), t.TempDir())
	puppet.Hear("initialize")
	return run, puppet
}

const (
	reply  = `{"type":"assistant","message":{"content":[{"type":"text","text":"%s"}]}}`
	result = `{"type":"result"}`
	asks   = `{"type":"control_request","request_id":"%s","request":{"subtype":"can_use_tool","tool_name":"Bash","input":{"command":"run %[1]s"},"agent_id":"%s"}}`
)

func notices(run *hosted.Run) (text string) {
	for _, notice := range hosted.All(run.View, (*sessionv1.Event).GetNotice) {
		text += notice.GetText() + "\n"
	}
	return text
}

func TestTheBareMinimumIsEnough(t *testing.T) {
	run, puppet := startPuppet(t)
	run.Say("one")
	puppet.Say("%s", strings.TrimSpace(puppet.Hear(`"content":"one"`)))
	puppet.Say(`{"type":"user","message":{"content":"one"}}`)
	puppet.Say(`{"type":"assistant","message":{"content":"first"}}`)
	puppet.Say(result)
	run.TurnEnds(done)

	run.Say("two")
	puppet.Say(`{"type":"result","result":"only a result"}`)
	run.TurnEnds(done)

	run.Say("three")
	hosted.Must(run.Interrupt(run.Context()))
	puppet.Hear(`"interrupt"`)
	puppet.Say(result)
	run.TurnEnds(sessionv1.TurnEnd_REASON_INTERRUPTED)
	run.WantTalk("> one", "first", "> two", "only a result", "> three")

	puppet.Close()
	if code, err := run.Wait(); code != 0 || err != nil {
		t.Errorf("the host ended with %d, %v", code, err)
	}
}

func TestEachAnswerReachesItsOwnRequest(t *testing.T) {
	run, puppet := startPuppet(t)
	var requests []*sessionv1.Request
	for i, subagent := range []string{"", "helper", "", "helper", ""} {
		puppet.Say(asks, fmt.Sprint("q", i), subagent)
		requests = append(requests, run.NextRequest())
	}
	for i, request := range slices.Backward(requests) {
		want := "allow"
		if i < 3 && i != 1 {
			want = "deny"
		}
		hosted.Must(run.Answer(run.Context(), request, want, ""))
		var heard struct {
			Response struct {
				ID       string `json:"request_id"`
				Response struct{ Behavior string }
			}
		}
		puppet.Hear("control_response", &heard)
		if got := heard.Response; "run "+got.ID != request.GetCall().GetSubject() || got.Response.Behavior != want {
			t.Errorf("%s of %q gave %+v", want, request.GetCall().GetSubject(), got)
		}
	}
}

func TestAWithdrawnRequestCloses(t *testing.T) {
	run, puppet := startPuppet(t)
	puppet.Say(asks, "q", "")
	puppet.Say(`{"type":"control_cancel_request","request_id":"q"}`)
	if got := hosted.Next(run.View, (*sessionv1.Event).GetResolution); got.GetOutcome() != sessionv1.Resolution_OUTCOME_CANCELLED {
		t.Errorf("got %v", got)
	}
}

func TestAnUnknownRequestGetsAnError(t *testing.T) {
	run, puppet := startPuppet(t)
	puppet.Say(`{"type":"control_request","request_id":7,"request":{"subtype":"read_minds"}}`)
	if line := puppet.Hear("control_response"); !strings.Contains(line, `"request_id":7`) || !strings.Contains(line, `"subtype":"error"`) {
		t.Errorf("got %s", line)
	}
	run.Until("a notice", func() bool { return strings.Contains(notices(run), "read_minds") })
}

func TestWhatIsNotUnderstoodTakesNothingWithIt(t *testing.T) {
	run, puppet := startPuppet(t)
	for _, line := range []string{
		`{"type":"hologram"}`,
		`{"type":"assistant", broken`,
		`{"type":"weather","error":{"message":"the roof is leaking"}}`,
		`{"type":"assistant","uuid":5,"usage":"lots","message":{"usage":[],"content":[{"type":"smell","text":{}},{"type":"text","text":"kept"}]}}`,
		`{"type":"user","isSidechain":true,"message":{"content":"a subagent's task"}}`,
		`{"type":"assistant","agent_id":"a1","message":{"content":[{"type":"text","text":"from a subagent"}]}}`,
		`{"type":"assistant","isSidechain":true,"message":{"content":[{"type":"text","text":"from a nameless one"}]}}`,
		`{"type":"result","subtype":"error_of_a_new_kind","errors":["out of tea",{"code":7}],"total_cost_usd":"free"}`,
	} {
		puppet.Say("%s", line)
	}
	if end := run.TurnEnds(sessionv1.TurnEnd_REASON_ERROR); end.GetMessage() != "out of tea\n{\"code\":7}" {
		t.Errorf("got %v", end)
	}
	puppet.Close()
	hosted.Next(run.View, (*sessionv1.Event).GetEnd)
	run.WantTalk("kept", "from a subagent", "from a nameless one")
	for _, want := range []string{"the roof is leaking", "a subagent's task", `skipped: 3 ("hologram", "invalid JSON", "smell")`} {
		if !strings.Contains(notices(run), want) {
			run.Fatalf("no notice says %s", want)
		}
	}
	for _, parent := range []string{"a1", "subagent"} {
		if !slices.ContainsFunc(run.Events(), func(e *sessionv1.Event) bool { return e.GetReply() != nil && e.GetParentId() == parent }) {
			run.Fatalf("no reply has the parent %q", parent)
		}
	}
}

func TestAnyBytesSurvive(t *testing.T) {
	run, puppet := startPuppet(t)
	puppet.Say("\ufeff"+reply+"\r", "marked")
	puppet.Say("\x00\xff\x1b[31m a log line")
	puppet.Say(reply, "bad \xff byte, lone \\ud83d half, nul \\u0000")
	puppet.Say(reply, strings.Repeat("世界🐦", 100_000))
	puppet.Say(`{"type":"assistant","message":{"content":[{"type":"tool_use","id":"%s","name":"X","input":{"k":"%[1]s"}}]}}`, "\xfe")
	puppet.Say(result)
	run.TurnEnds(done)
	talk := run.Talk()
	if len(talk) != 3 || talk[0] != "marked" || talk[1] != "bad \ufffd byte, lone \ufffd half, nul \x00" {
		t.Fatalf("got %.60q", talk)
	}
	if long := talk[2]; !strings.HasPrefix(long, "世界🐦") || !strings.HasSuffix(long, "世界🐦") || strings.Contains(long, "\ufffd") {
		t.Error("the long reply was not shortened between characters")
	}
	if input := hosted.All(run.View, (*sessionv1.Event).GetToolCall)[0].GetInputJson(); !json.Valid([]byte(input)) {
		t.Errorf("got the input %q", input)
	}
}

func TestToDos(t *testing.T) {
	run, puppet := startPuppet(t)
	puppet.Say(`{"type":"assistant","message":{"content":[{"type":"tool_use","id":"t","name":"TodoWrite","input":{"todos":[%s]}}]}}`,
		`{"content":"Wash","status":"completed"},{"content":"Dry","status":"in_progress"}`)
	todos := hosted.Next(run.View, (*sessionv1.Event).GetToolCall).GetTodos()
	if len(todos) != 2 || todos[0].GetStatus() != sessionv1.Todo_STATUS_DONE || todos[1].GetText() != "Dry" {
		t.Errorf("got %v", todos)
	}
	run.Until("the activity", func() bool { return run.State().GetAgent().GetActivity() == "running TodoWrite" })
}

func TestACrashIsExplainedToViewers(t *testing.T) {
	t.Parallel()
	run := hosted.Start(t, claude.StreamJSON([]string{"sh", "-c", "echo not logged in; echo run login >&2; exit 9"}), t.TempDir())
	end := hosted.Next(run.View, (*sessionv1.Event).GetEnd)
	if code, _ := run.Wait(); code != 9 || end.GetExitCode() != 9 || !strings.Contains(end.GetMessage(), "not logged in") || !strings.Contains(end.GetMessage(), "run login") {
		t.Errorf("got status %d and %v", code, end)
	}
}

func TestAMissingProgramIsReported(t *testing.T) {
	t.Parallel()
	device := hosted.NewDevice(t)
	host := hosted.Must(device.Host(t.Context(), claude.StreamJSON([]string{"no-such-agent"}), client.HostOptions{Folder: t.TempDir()}))
	end := hosted.Next(device.Watch(host.ID()), (*sessionv1.Event).GetEnd)
	if code, err := host.Wait(); code != 127 || err == nil || !strings.Contains(end.GetMessage(), "no-such-agent was not found") {
		t.Errorf("got status %d, %v and %v", code, err, end)
	}
}

func TestAnIdleInterruptDoesNotHideTheNextError(t *testing.T) {
	run, puppet := startPuppet(t)
	run.Say("one")
	puppet.Say(result)
	run.TurnEnds(done)
	puppet.Say(asks, "q", "helper")
	run.NextRequest()
	run.Until("the first turn's state", func() bool { return run.State().GetTurn() == 1 })
	hosted.Must(run.Interrupt(run.Context()))
	run.Say("two")
	puppet.Say(`{"type":"result","is_error":true,"result":"out of tea"}`)
	if end := run.TurnEnds(sessionv1.TurnEnd_REASON_ERROR); end.GetMessage() != "out of tea" {
		t.Errorf("got %v", end)
	}
}

func TestAPromptThatNeverLeftTheHostIsNotApplied(t *testing.T) {
	t.Parallel()
	// The agent reads into the prompt, which is far larger than a pipe, and exits.
	run := hosted.Start(t, claude.StreamJSON([]string{"sh", "-c", "head -c 5000 >/dev/null"}), t.TempDir())
	if receipt, err := run.Do(run.Context(), hosted.Prompt(strings.Repeat("x", 2<<20))); err == nil || !strings.Contains(err.Error(), "no longer takes input") {
		t.Errorf("got %v and %v", receipt, err)
	}
}

func TestCompactionInTheMiddleOfATurn(t *testing.T) {
	run, puppet := startPuppet(t)
	run.Say("one")
	puppet.Say(reply, "before")
	puppet.Say(`{"type":"system","subtype":"status","status":"compacting"}`)
	run.Until("the activity", func() bool { return run.State().GetAgent().GetActivity() == "compacting" })
	puppet.Say(`{"type":"system","subtype":"compact_boundary"}`)
	puppet.Say(`{"type":"user","isCompactSummary":true,"message":{"content":"The story so far."}}`)
	puppet.Say(reply, "after")
	puppet.Say(result)
	hosted.Next(run.View, (*sessionv1.Event).GetDivider)
	run.TurnEnds(done)
	run.WantTalk("> one", "before", "after")
	if ends := hosted.All(run.View, (*sessionv1.Event).GetTurnEnd); len(ends) != 1 {
		t.Errorf("got the ends %v", ends)
	}
}

func TestHeavyALineAtTheLimitIsTakenAndOnePastItIsNot(t *testing.T) {
	need.Heavy(t)
	run, puppet := startPuppet(t)
	for _, over := range []int{0, 1} {
		line := fmt.Sprintf(reply, fmt.Sprint("over by ", over))
		puppet.Say("{%s%s\r", strings.Repeat(" ", limits.AgentLine-len(line)+over), line[1:])
	}
	puppet.Say(reply, "still here")
	puppet.Say(result)
	run.TurnEnds(done)
	run.WantTalk("over by 0", "still here")
	if !strings.Contains(notices(run), "over the limit of 64 MiB") {
		run.Fatalf("no notice names the limit")
	}
}
