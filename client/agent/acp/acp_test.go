//go:build unix

package acp_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/perch/perch/client"
	"github.com/perch/perch/client/agent/acp"
	"github.com/perch/perch/internal/testkit/agents/hosted"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

const (
	done    = sessionv1.TurnEnd_REASON_DONE
	endTurn = `{"stopReason":"end_turn"}`
)

type puppet struct{ *hosted.Puppet }

// await waits for a call, and returns a way to answer it.
func (p puppet) await(method string) (answer func(member, value string)) {
	var call struct{ ID int }
	p.Hear(`"`+method+`"`, &call)
	return func(member, value string) { p.Say(`{"jsonrpc":"2.0","id":%d,%q:%s}`, call.ID, member, value) }
}

func (p puppet) update(kind, fields string) {
	p.Say(`{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"s","update":{"sessionUpdate":%q,%s}}}`, kind, fields)
}

func (p puppet) chunk(text string) {
	p.update("agent_message_chunk", `"content":{"type":"text","text":"`+text+`"}`)
}

func start(t *testing.T, device *hosted.Device, options client.HostOptions) (*hosted.Run, puppet) {
	t.Helper()
	p := puppet{hosted.NewPuppet(t)}
	run := device.Run(acp.New(p.Argv), options)
	p.await("initialize")("result", `{"protocolVersion":1,"agentCapabilities":{"loadSession":true}}`)
	return run, p
}

// inTurn starts an agent and a turn, and returns a way to end the turn.
func inTurn(t *testing.T) (*hosted.Run, puppet, func(member, value string)) {
	t.Helper()
	t.Parallel()
	run, p := start(t, hosted.NewDevice(t), client.HostOptions{Folder: t.TempDir()})
	p.await("session/new")("result", `{"sessionId":"s"}`)
	run.Say("go")
	return run, p, p.await("session/prompt")
}

func TestABurstAndALateChunkGiveTheExactText(t *testing.T) {
	run, p, finish := inTurn(t)
	var want strings.Builder
	for i := range 10_000 {
		chunk := fmt.Sprintf("%d é ", i)
		want.WriteString(chunk)
		p.chunk(chunk)
	}
	finish("result", endTurn)
	p.chunk("and one more")
	run.TurnEnds(done)
	hosted.Next(run.View, (*sessionv1.Event).GetReply)
	run.WantTalk("> go", want.String(), "and one more")
}

func TestACharacterSplitBetweenChunksArrivesWhole(t *testing.T) {
	run, p, finish := inTurn(t)
	for _, chunk := range []string{`a \ud83d`, `\udc26 b \\ud83d`, ` \ud83d`} {
		p.chunk(chunk)
	}
	finish("result", endTurn)
	run.TurnEnds(done)
	run.WantTalk("> go", "a 🐦 b \\ud83d \ufffd")
}

func TestALongLineGoesThrough(t *testing.T) {
	run, p, finish := inTurn(t)
	p.update("session_info_update", `"_meta":{"padding":"`+strings.Repeat("x", 11<<20)+`"}`)
	p.chunk("still here")
	finish("result", endTurn)
	run.TurnEnds(done)
	run.WantTalk("> go", "still here")
}

func TestOptionsGoByKindAndAnInterruptCancels(t *testing.T) {
	run, p, finish := inTurn(t)
	const asks = `{"jsonrpc":"2.0","id":%q,"method":"session/request_permission","params":{"sessionId":"s",` +
		`"toolCall":{"toolCallId":%[1]q,"kind":"edit","title":"Edit a","content":[{"type":"diff","path":"a","oldText":"x\n","newText":"y\n"}]},` +
		`"options":[{"optionId":"allow","kind":"reject_once","name":"No"},{"optionId":"never","kind":"reject_always","name":"Never"},` +
		`{"optionId":"deny","kind":"allow_once","name":"Yes"}]}}`
	p.Say(asks, "first")
	request := run.NextRequest()
	if len(request.GetOptions()) != 2 || request.GetCall().GetDiffs()[0].GetPatch() != "@@ -1 +1 @@\n-x\n+y\n" {
		t.Errorf("got %v", request)
	}
	run.Allow(request)
	if line := p.Hear(`"id":"first"`); !strings.Contains(line, `"optionId":"deny"`) {
		t.Errorf("Allow sent %s", line)
	}

	p.Say(asks, "second")
	run.NextRequest()
	hosted.Must(run.Interrupt(run.Context()))
	p.Hear("session/cancel")
	p.Say(asks, "crossed")
	for range 2 {
		p.Hear(`"outcome":"cancelled"`)
	}
	finish("result", `{"stopReason":"cancelled"}`)
	run.TurnEnds(sessionv1.TurnEnd_REASON_INTERRUPTED)
}

func TestWhatIsNotUnderstoodIsRefusedOrSkipped(t *testing.T) {
	run, p, finish := inTurn(t)
	p.update("hologram", `"error":"the lamp has blown"`)
	p.update("plan", `"entries":[{"content":"Wash","priority":"high","status":"in_progress"}]`)
	p.update("tool_call", `"toolCallId":"c","title":"Odd","kind":"dance","status":"completed","locations":7,`+
		`"content":[{"type":"smell"},{"type":"content","content":{"type":"taste"}},{"type":"content","content":{"type":"text","text":"kept"}}]`)
	if result := hosted.Next(run.View, (*sessionv1.Event).GetToolResult, func(r *sessionv1.ToolResult) bool { return r.GetCallId() == "c" }); result.GetOutput() != "kept" {
		t.Errorf("got %v", result)
	}
	p.Say(`{"jsonrpc":"2.0","id":1,"method":"fs/read_text_file","params":{}}`)
	p.Hear(`"code":-32601`)
	finish("result", `{"stopReason":"max_tokens"}`)
	run.TurnEnds(sessionv1.TurnEnd_REASON_CUT_OFF)
	if todos := hosted.All(run.View, (*sessionv1.Event).GetToolCall)[0].GetTodos(); todos[0].GetStatus() != sessionv1.Todo_STATUS_ACTIVE {
		t.Errorf("got %v", todos)
	}
	if !slices.ContainsFunc(hosted.All(run.View, (*sessionv1.Event).GetNotice), func(n *sessionv1.Notice) bool { return n.GetText() == "the lamp has blown" }) {
		run.Fatalf("an error was hidden")
	}
}

func TestOnlyWhatTheSessionLacksOfAReplayIsImported(t *testing.T) {
	t.Parallel()
	device, folder := hosted.NewDevice(t), t.TempDir()
	converse := func(run *hosted.Run, p puppet, prompt, reply string) {
		run.Say(prompt)
		finish := p.await("session/prompt")
		p.chunk(reply)
		finish("result", endTurn)
		run.TurnEnds(done)
	}
	run, p := start(t, device, client.HostOptions{Folder: folder})
	p.await("session/new")("result", `{"sessionId":"s"}`)
	converse(run, p, "one", "Done.")
	run.Say("fails")
	p.await("session/prompt")("error", `"out of tea"`)
	if end := run.TurnEnds(sessionv1.TurnEnd_REASON_ERROR); end.GetMessage() != "out of tea" {
		t.Errorf("got %v", end)
	}
	run.Stop()

	run, p = start(t, device, client.HostOptions{Folder: folder, Continue: true})
	loaded := p.await("session/load")
	// It is sent before the replay, and must follow it.
	var sending sync.WaitGroup
	defer sending.Wait()
	sending.Go(func() { _, _ = run.Prompt(run.Context(), "two") })
	said := func(id, content string) {
		p.update("user_message_chunk", `"messageId":"`+id+`","content":{"type":"text",`+content+`}`)
	}
	said("1", `"text":"one"`)
	p.chunk("Done.")
	said("2", `"text":"fails"`)
	p.update("agent_thought_chunk", `"content":{"type":"text","text":"Hm."}`)
	said("3", `"text":"else"`)
	said("3", `"text":"a reminder","annotations":{"audience":["assistant"]}`)
	said("3", `"text":"where<hook_context>a hook's words</hook_context>"`)
	p.chunk("Done.")
	loaded("result", `null`)
	finish := p.await("session/prompt")
	p.chunk("second")
	finish("result", endTurn)
	run.TurnEnds(done)
	run.WantTalk("> one", "Done.", "> fails", "> elsewhere", "Done.", "> two", "second")
}

func TestAReplayDoesNotFillInAPause(t *testing.T) {
	t.Parallel()
	device, folder := hosted.NewDevice(t), t.TempDir()
	run, p := start(t, device, client.HostOptions{Folder: folder})
	p.await("session/new")("result", `{"sessionId":"s"}`)
	run.Say("go")
	finish := p.await("session/prompt")
	host := hosted.Must(device.RunningHosts(run.Context()))[0]
	hosted.Must(0, host.SetPaused(run.Context(), true))
	p.chunk("private, and cut sho")
	// The refusal shows that the chunk has been read.
	p.Say(`{"jsonrpc":"2.0","id":1,"method":"fs/read_text_file","params":{}}`)
	p.Hear(`"code":-32601`)
	hosted.Must(0, host.SetPaused(run.Context(), false))
	finish("result", endTurn)
	run.TurnEnds(done)
	run.Stop()

	run, p = start(t, device, client.HostOptions{Folder: folder, Continue: true})
	loaded := p.await("session/load")
	p.update("user_message_chunk", `"content":{"type":"text","text":"go"}`)
	p.chunk("private, and stored in other words")
	loaded("result", `null`)
	run.Say("next")
	p.await("session/prompt")("result", endTurn)
	run.TurnEnds(done)
	run.WantTalk("> go", "> next")
}

func TestASourceIDGivesNoWayToCheckAGuessAtASecret(t *testing.T) {
	t.Parallel()
	source := func(password string) string {
		run, p := start(t, hosted.NewDevice(t), client.HostOptions{Folder: t.TempDir()})
		p.await("session/new")("result", `{"sessionId":"s"}`)
		run.Say("go")
		finish := p.await("session/prompt")
		p.chunk("Use DB_PASSWORD=" + password)
		finish("result", endTurn)
		run.TurnEnds(done)
		events := run.Events()
		return events[slices.IndexFunc(events, func(e *sessionv1.Event) bool { return e.GetReply() != nil })].GetSourceId()
	}
	if one, other := source("autumn2024"), source("winter1999"); one == "" || one != other {
		t.Errorf("replies that read the same have the ids %q and %q", one, other)
	}
}

func TestGeminiResumesOnlyByAFullID(t *testing.T) {
	p := puppet{hosted.NewPuppet(t)}
	bin := t.TempDir()
	script := "#!/bin/sh\nexec '" + strings.Join(p.Argv, "' '") + "'\n"
	hosted.Must(0, os.WriteFile(filepath.Join(bin, "gemini"), []byte(script), 0o700))
	t.Setenv("PATH", bin+":/usr/bin:/bin")
	run := hosted.Start(t, acp.Gemini([]string{"--resume", "latest"}), t.TempDir())
	p.await("initialize")("result", `{"protocolVersion":1,"agentInfo":{"name":"gemini-cli","version":"1"},"agentCapabilities":{"loadSession":true}}`)
	if end := hosted.Next(run.View, (*sessionv1.Event).GetEnd); !strings.Contains(end.GetMessage(), "full id") {
		t.Errorf("got %v", end)
	}
}

func TestAReasonThatCannotBePassedOnIsNotDroppedSilently(t *testing.T) {
	run, p, _ := inTurn(t)
	p.Say(`{"jsonrpc":"2.0","id":1,"method":"session/request_permission","params":{"sessionId":"s","toolCall":{"toolCallId":"c"},"options":[]}}`)
	run.Deny(run.NextRequest(), "wrong file")
	hosted.Next(run.View, (*sessionv1.Event).GetNotice, func(n *sessionv1.Notice) bool { return strings.Contains(n.GetText(), "takes no reason") })
}

func TestANewerProtocolIsRefused(t *testing.T) {
	t.Parallel()
	p := puppet{hosted.NewPuppet(t)}
	run := hosted.Start(t, acp.New(p.Argv), t.TempDir())
	p.await("initialize")("result", `{"protocolVersion":2}`)
	if _, err := run.Wait(); err == nil || !strings.Contains(err.Error(), "version 2 of ACP") {
		t.Errorf("got %v", err)
	}
}

func TestUntidyOutputGivesTheSameSession(t *testing.T) {
	run, p, finish := inTurn(t)
	p.Say("\r\nLoaded cached credentials.\r\n" + `{"level":"info","msg":"ready"}`)
	p.Say("\ufeff" + `{"method":"session/update","params":{"update":{"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":"مرحبا 世界"}}}}` + "\r")
	finish("result", endTurn)
	run.TurnEnds(done)
	run.WantTalk("> go", "مرحبا 世界")
}

func TestAnAgentThatRefusesASessionEndsIt(t *testing.T) {
	t.Parallel()
	run, p := start(t, hosted.NewDevice(t), client.HostOptions{Folder: t.TempDir()})
	p.await("session/new")("error", `{"code":-32000,"message":"Authentication required"}`)
	if code, err := run.Wait(); code == 0 || err == nil || !strings.Contains(err.Error(), "Authentication required") {
		t.Errorf("got status %d and %v", code, err)
	}
}

func TestGeminiLoadsNothingOverSSH(t *testing.T) {
	p := puppet{hosted.NewPuppet(t)}
	bin := t.TempDir()
	hosted.Must(0, os.WriteFile(filepath.Join(bin, "ssh"), []byte("#!/bin/sh\nexec '"+strings.Join(p.Argv, "' '")+"'\n"), 0o700))
	t.Setenv("PATH", bin+":/usr/bin:/bin")
	run := hosted.NewDevice(t).Run(acp.Gemini([]string{"--resume", "0b5e7a11-0000-4000-8000-000000000000"}), client.HostOptions{Folder: "/", SSH: "far.test"})
	p.await("initialize")("result", `{"protocolVersion":1,"agentInfo":{"name":"gemini-cli","version":"1"},"agentCapabilities":{"loadSession":true}}`)
	if end := hosted.Next(run.View, (*sessionv1.Event).GetEnd); !strings.Contains(end.GetMessage(), "run perch on that machine") {
		t.Errorf("got %v", end)
	}
}
