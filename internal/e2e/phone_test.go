//go:build unix

package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/perch/perch/internal/testkit/process"
	"github.com/perch/perch/internal/tui"
)

// behindAName has a machine's login name a relay that phones could reach. The
// traffic stays here.
func behindAName(t *testing.T) *process.Machine {
	relay := startRelay(t)
	m := relay.signIn(newMachine(t), "ana").With("PERCH_RELAY=" + relay.front.URL())
	login := filepath.Join(m.Home, "login.json")
	saved, _ := os.ReadFile(login)
	os.WriteFile(login, []byte(strings.ReplaceAll(string(saved), relay.front.URL(), "https://perch.example")), 0o600)
	return m
}

func TestALinkThatAPhoneCanReachComesWithItsQRCode(t *testing.T) {
	t.Parallel()
	mine := behindAName(t)
	demo, id := startDemo(mine)
	demo.Prints(regexp.QuoteMeta(tui.Style{}.QR(demo.Prints(`https://perch.example/s/\S+`))))

	piped := mine.Start("share", id)
	if link := piped.Succeeds(); strings.Contains(link, "\n") || strings.Contains(piped.Stderr(), "█") {
		t.Errorf("a script got more than a link:\n%s\n%s", link, piped.Stderr())
	}
	for last, args := range map[string][]string{`(?s)make this window at least \d+ by \d+.*exit 0`: {"share", id}, "█{30}\n(.*\n){15}.*█{30}": {"pair"}} {
		w := openWindow(t, mine, args...)
		w.shows(last)
		process.Await(t, args[0]+" to show a link and its code", func() bool {
			scrolled := w.tmux("capture-pane", "-p", "-J", "-S", "-")
			link := regexp.MustCompile(`https://perch.example/\S+`).FindString(scrolled)
			return link != "" && strings.Contains(scrolled, tui.Style{}.QR(link))
		})
	}
}

func TestALinkThatNoPhoneCanReachSaysWhatWouldHelp(t *testing.T) {
	t.Parallel()
	member := startRelay(t).signIn(newMachine(t), "ana")
	for m, hints := range map[*process.Machine][]string{newMachine(t): {"--lan", "!--public-url", "!█"}, member: {"--public-url", "!--lan", "!█"}} {
		demo, id := startDemo(m)
		demo.Prints("For a phone.*\n")
		share := m.Start("share", id)
		share.Succeeds()
		wantIn(t, "the host's hint", demo.Stdout(), hints...)
		wantIn(t, "share's hint", share.Stderr(), hints...)
	}
}

func TestTwoDevicesOnOneMachineAreToldApart(t *testing.T) {
	t.Parallel()
	first := startRelay(t).signIn(newMachine(t), "ana")
	second, s := paired(t, first), startSession(t, first)
	machine, _ := os.Hostname()
	name := machine + "-" + deviceID(t, second)[:4]
	second.Run("send", s.id, "hello")
	first.Start("watch", "--json", s.id).Prints(regexp.QuoteMeta(`"ana@` + name + `"`))
	wantIn(t, "the devices", first.Run("devices"), machine+" (this one)", name)
	first.Run("devices", "revoke", name)
	refused(t, second.Start("ls"), "revoked")
}
