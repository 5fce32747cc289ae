//go:build unix

package acp_test

import (
	"strings"
	"testing"

	"github.com/perch/perch/internal/testkit/agents/hosted"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

func TestAnyBytesSurviveAndWhatIsSkippedIsCounted(t *testing.T) {
	run, p, finish := inTurn(t)
	p.Say("\x00\xff\x1b[31m a log line")
	p.Say(`{"jsonrpc":"2.0", broken`)
	p.update("hologram", `"size":3`)
	p.chunk("bad \xff byte, nul \\u0000")
	finish("result", endTurn)
	run.TurnEnds(done)
	run.WantTalk("> go", "bad \ufffd byte, nul \x00")
	p.Close()
	hosted.Next(run.View, (*sessionv1.Event).GetNotice, func(n *sessionv1.Notice) bool {
		return strings.Contains(n.GetText(), `skipped: 2 ("invalid JSON", "hologram")`)
	})
}
