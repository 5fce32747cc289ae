package codex

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/perch/perch/client"
	"github.com/perch/perch/client/agent/internal/adapt"
	"github.com/perch/perch/client/agent/internal/rpc"
	"github.com/perch/perch/internal/testkit/agents/hosted"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

// hear gives a new thread "t" a server's messages, and counts the requests that it declines.
func hear(session *client.Session, lines string) (_ *thread, declined int) {
	t, server := newThread(session), rpc.NewPeer(func(any) error { return nil }, func() error { return nil })
	t.adopt(server, methodStart, json.RawMessage(`{"thread":{"id":"t"}}`))
	for line := range strings.Lines(lines) {
		var m rpc.Message
		if adapt.Decode([]byte(line), &m) && !t.receive(server, &m) {
			declined++
		}
	}
	return t, declined
}

const (
	oddMessages = `{"method":"turn/started","params":{"threadId":"t","turn":{"id":"1"}}}
{"method":"thread/weather","params":{"threadId":"t","error":{"message":"the roof is leaking"}}}
{"method":"item/completed","params":{"threadId":"t","item":{"type":"hologram","id":"h"}}}
{"method":"item/completed","params":{"threadId":"t","item":{"type":"lamp","id":"l","error":"the lamp has blown"}}}
{"method":"item/completed","params":{"threadId":"t","item":{"type":"agentMessage","id":"m","text":"kept","summary":7}}}
{"method":"turn/completed","params":{"threadId":"t","turn":{"status":"completed"}}}`
	requests = `{"method":"item/started","params":{"threadId":"t","item":{"type":"fileChange","id":"f","changes":[{"path":"first","diff":"a","kind":{"type":"add"}}]}}}
{"method":"item/fileChange/patchUpdated","params":{"threadId":"t","itemId":"f","changes":[{"path":"last","diff":"@@ -1 +1 @@\n-a\n+b\n"}]}}
{"id":1,"method":"item/tool/requestUserInput","params":{"threadId":"t","questions":[{"id":"q","question":"Password?","isSecret":true}]}}
{"id":2,"method":"item/fileChange/requestApproval","params":{"threadId":"t","itemId":"f"}}`
)

func TestWhatIsNotUnderstoodHidesNoError(t *testing.T) {
	session, run := hosted.Session(t)
	thread, _ := hear(session, oddMessages)
	thread.skipped.Report(session)
	for _, want := range []string{"the roof is leaking", "the lamp has blown", `skipped: 2 ("thread/weather", "hologram")`} {
		hosted.Next(run.View, (*sessionv1.Event).GetNotice, func(n *sessionv1.Notice) bool { return strings.Contains(n.GetText(), want) })
	}
	run.WantTalk("kept")
}

func TestACardHasTheLastPatchAndAsksNoSecret(t *testing.T) {
	session, run := hosted.Session(t)
	_, declined := hear(session, requests)
	if request := run.NextRequest(); declined != 1 || request.GetCall().GetSubject() != "last" {
		t.Errorf("declined %d, and got %v", declined, request)
	}
}

func TestAListIsReadToItsLastPage(t *testing.T) {
	pages := map[any]string{nil: `{"data":[1],"nextCursor":"a"}`, "a": `{"data":[],"nextCursor":"b"}`, "b": `{"data":[2,3],"nextCursor":null}`}
	var server *rpc.Peer
	server = rpc.NewPeer(func(message any) error {
		call := message.(object)
		server.Settle(&rpc.Message{ID: fmt.Append(nil, call["id"]), Result: []byte(pages[call["params"].(object)["cursor"]])})
		return nil
	}, func() error { return nil })
	var all []int
	err := rpc.Pages(t.Context(), server, "list", object{}, func(n int) bool { all = append(all, n); return true })
	if err != nil || fmt.Sprint(all) != "[1 2 3]" {
		t.Errorf("got %v and %v", all, err)
	}
}

// No messages may make the adapter or its host panic or hang.
func FuzzMessages(f *testing.F) {
	f.Add(oddMessages)
	f.Add(requests)
	f.Add(`{"method":"item/completed","params":{"threadId":"t","item":{"type":"userMessage","content":[{"url":"data:a;base64,AA=="}],"receiverThreadIds":["s"]}}}`)
	session, _ := hosted.Session(f)
	f.Fuzz(func(_ *testing.T, lines string) {
		thread, _ := hear(session, lines)
		for id := range thread.requests {
			thread.closeRequest(id, sessionv1.Resolution_OUTCOME_CANCELLED)
		}
	})
}

func TestAReasonThatCodexCannotTakeIsNotDroppedSilently(t *testing.T) {
	session, run := hosted.Session(t)
	hear(session, requests)
	run.Deny(run.NextRequest(), "wrong file")
	hosted.Next(run.View, (*sessionv1.Event).GetNotice, func(n *sessionv1.Notice) bool { return strings.Contains(n.GetText(), "takes no reason") })
}

func TestAnyBytesSurvive(t *testing.T) {
	session, run := hosted.Session(t)
	hear(session, strings.Replace(oddMessages, "kept", "bad \xff byte, lone \\ud83d half, nul \\u0000", 1))
	run.TurnEnds(sessionv1.TurnEnd_REASON_DONE)
	run.WantTalk("bad \ufffd byte, lone \ufffd half, nul \x00")
}

func TestASubagentThatStartsBeforeItsCallNamesItIsBackgroundWork(t *testing.T) {
	session, run := hosted.Session(t)
	busyAfter := func(lines string) bool {
		hear(session, `{"method":"turn/started","params":{"threadId":"s","turn":{"id":"1"}}}
{"method":"turn/started","params":{"threadId":"a side job","turn":{"id":"2"}}}
{"method":"item/completed","params":{"threadId":"t","item":{"type":"collabAgentToolCall","id":"c","receiverThreadIds":["s"]}}}
`+lines)
		session.Reply("That is all.")
		hosted.Next(run.View, (*sessionv1.Event).GetReply)
		return run.State().GetAgent().GetBackgroundWork()
	}
	if !busyAfter("") {
		t.Error("the subagent does not count")
	}
	if busyAfter(`{"method":"turn/completed","params":{"threadId":"s"}}`) {
		t.Error("a finished subagent counts, or a side job does")
	}
}

func TestWhatASubagentSaysBeforeItIsNamedIsShownUnderItsCall(t *testing.T) {
	session, run := hosted.Session(t)
	hear(session, `{"method":"item/completed","params":{"threadId":"a side job","item":{"type":"agentMessage","id":"1","text":"a title"}}}
{"method":"item/completed","params":{"threadId":"s","item":{"type":"agentMessage","id":"2","text":"early"}}}
{"method":"item/completed","params":{"threadId":"t","item":{"type":"collabAgentToolCall","id":"c","receiverThreadIds":["s"]}}}
{"method":"item/completed","params":{"threadId":"s","item":{"type":"agentMessage","id":"3","text":"late"}}}`)
	run.Until("the last reply", func() bool { return slices.Contains(run.Talk(), "late") })
	run.WantTalk("early", "late")
	for _, event := range run.Events() {
		if event.GetReply() != nil && event.GetParentId() != "c" {
			run.Fatalf("event %d is not under the subagent's call", event.GetSeq())
		}
	}
}
