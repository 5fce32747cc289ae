//go:build unix

package e2e

import (
	"strings"
	"testing"

	"github.com/perch/perch/internal/testkit/proxy"
)

func TestAnEventThatTakesManyHeartbeatsToUploadArrives(t *testing.T) {
	t.Parallel()
	relay := startRelay(t, "--heartbeat", "500ms")
	mine := relay.signIn(newMachine(t), "ana")
	uplink := proxy.Start(t, relay.front.Addr())
	uplink.Throttle(60_000)
	s := startSession(t, mine.With("PERCH_RELAY="+uplink.URL()))
	watch := mine.Start("watch", "--json", s.id)
	mine.Run("send", s.id, "say 1 200000; say 1")
	watch.Prints(`"line 2"`)
	mine.Run("send", s.id, "exit 0")
	if got := replies(parse(t, watch.Succeeds())); len(got) != 2 || strings.TrimSpace(got[0]) != "line 1" {
		t.Errorf("got %.20q", got)
	}
}
