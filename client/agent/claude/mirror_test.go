package claude

import (
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/perch/perch/client/agent/internal/adapt"
	"github.com/perch/perch/internal/testkit/agents/hosted"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

const unwell = "the model is unwell"

// afterAFailure returns a mirror that has read a failure, and has heard of no turn.
func afterAFailure(t *testing.T) (*mirror, *hosted.Run) {
	t.Helper()
	t.Parallel()
	session, run := hosted.Session(t)
	m := newMirror(t.Context(), session, nil)
	m.reported(report{Type: "hello"})
	var failure storedRecord
	adapt.Decode([]byte(`{"type":"assistant","uuid":"1","isApiErrorMessage":true,"message":{"content":"`+unwell+`"}}`), &failure)
	m.take(&failure)
	return m, run
}

func TestAFailureThatIsReadBeforeItsTurnIsReportedEndsThatTurn(t *testing.T) {
	m, run := afterAFailure(t)
	m.reported(report{Type: "turnStart"})
	m.reported(report{Type: "turnEnd", Reason: "error"})
	if end := run.TurnEnds(sessionv1.TurnEnd_REASON_ERROR); end.GetMessage() != unwell || len(hosted.All(run.View, (*sessionv1.Event).GetNotice)) > 0 {
		run.Fatalf("the failure is not shown once, as the turn's end")
	}
}

func TestAFailureOfNoTurnIsStillShown(t *testing.T) {
	m, run := afterAFailure(t)
	var running sync.WaitGroup
	running.Go(m.run)
	t.Cleanup(running.Wait)
	hosted.Next(run.View, (*sessionv1.Event).GetNotice, func(n *sessionv1.Notice) bool { return strings.Contains(n.GetText(), unwell) })
}

func TestRecordsOfAPauseStayOutWhenReadAfterIt(t *testing.T) {
	t.Parallel()
	session, run := hosted.Session(t)
	m := newMirror(t.Context(), session, nil)
	record := func(role, content string) *storedRecord {
		var r storedRecord
		adapt.Decode(fmt.Appendf(nil, `{"type":%q,"uuid":%q,"timestamp":%q,"origin":{"kind":"human"},"message":{"content":[%s]}}`,
			role, rand.Text(), time.Now().Format(time.RFC3339Nano), content), &r)
		return &r
	}
	records := []*storedRecord{record("user", `{"type":"text","text":"before"}`)}
	run.SetPaused(true)
	records = append(records, record("user", `{"type":"text","text":"private words"}`), record("assistant", `{"type":"text","text":"private reply"}`),
		record("assistant", `{"type":"tool_use","id":"call","name":"Bash","input":{"command":"cat private"}}`))
	run.SetPaused(false)
	records = append(records, record("user", `{"type":"tool_result","tool_use_id":"call","content":"private output"}`), record("assistant", `{"type":"text","text":"after"}`))
	for _, r := range records {
		m.take(r)
	}
	run.Until("the last reply", func() bool { return slices.Contains(run.Talk(), "after") })
	run.WantTalk("> before", "after")
	if strings.Contains(fmt.Sprint(run.Events()), "private") {
		run.Fatalf("a viewer got something of the pause")
	}
}
