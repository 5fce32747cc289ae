//go:build unix

package claude

import (
	"io"
	"strings"
	"testing"

	"github.com/perch/perch/client/agent/supervisor"
	"github.com/perch/perch/internal/testkit/agents/hosted"
)

// No output may make the adapter or its host panic or hang.
func FuzzStream(f *testing.F) {
	f.Add(tidyTranscript)
	f.Add(`{"type":"stream_event","event":{"index":1,"delta":{"text":"a"}}}` + "\n" + `{"type":"result","errors":[{"message":"m"}],"modelUsage":{"m":{"contextWindow":1}}}`)
	f.Add(`{"type":"control_request","request_id":1,"request":{"subtype":"can_use_tool","tool_name":"AskUserQuestion","input":{"questions":[{"options":[{}]}]},` +
		`"permission_suggestions":[{"type":"addRules","behavior":"allow","rules":[{}]}]}}` + "\n" + `{"type":"control_cancel_request","request_id":1}`)
	f.Add(`{"type":"system","subtype":"api_retry","attempt":1,"retry_delay_ms":-1,"error":null}`)
	session, _ := hosted.Session(f)
	process := hosted.Must(supervisor.Start(f.Context(), supervisor.Command{Argv: []string{"sh", "-c", "cat >/dev/null"}}))
	f.Cleanup(func() { <-process.Done() })
	f.Fuzz(func(_ *testing.T, output string) {
		s := newStream(&headless{session: session, process: process, control: newControl(session, process)})
		_ = supervisor.Records(strings.NewReader(output+"\n"+`{"type":"result"}`), s.record, io.Discard, func(string) {})
	})
}
