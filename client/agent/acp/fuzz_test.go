//go:build unix

package acp

import (
	"encoding/json"
	"strings"
	"testing"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/perch/perch/internal/testkit/agents/hosted"
)

// No updates, live or replayed, may make the adapter or its host panic or hang.
func FuzzUpdates(f *testing.F) {
	for _, updates := range []string{
		`{"sessionUpdate":"user_message_chunk","messageId":"1","content":{"type":"text","text":"a"}}` + "\n" +
			`{"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":"\ud83d"}}`,
		`{"sessionUpdate":"tool_call","toolCallId":"c","title":"t","kind":"edit","status":"pending","rawInput":{},"locations":[{"path":"p"}]}` + "\n" +
			`{"sessionUpdate":"tool_call_update","toolCallId":"c","status":"completed","content":[{"type":"diff","path":"p","oldText":"a","newText":"b"}]}`,
		`{"sessionUpdate":"config_option_update","configOptions":[{"type":"select","id":"m","name":"M","category":"model","currentValue":"a","options":[{"value":"a","name":"A"}]}]}`,
		`{"sessionUpdate":"usage_update","used":-1,"size":2,"cost":{"amount":1,"currency":"USD"}}`,
	} {
		f.Add(updates, false)
		f.Add(updates, true)
	}
	session, _ := hosted.Session(f)
	f.Fuzz(func(_ *testing.T, lines string, replayed bool) {
		a := &agent{session: session}
		a.updates = updates{session: session, mu: &a.mu, calls: map[sdk.ToolCallId]*call{}, sources: newSources(session, "s"), inTurn: !replayed}
		if replayed {
			a.updates.past = &replay{session: session, continued: true}
		}
		for line := range strings.Lines(lines) {
			a.update(json.RawMessage(`{"update":` + line + `}`))
		}
		a.updates.endTurn()
	})
}
