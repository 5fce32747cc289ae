//go:build unix

package e2e

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/perch/perch/internal/testkit/process"
)

func wantIn(t *testing.T, what, got string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if absent, negated := strings.CutPrefix(want, "!"); strings.Contains(got, absent) == negated {
			t.Errorf("%s: want %q in:\n%.2000s", what, want, got)
		}
	}
}

func TestASessionIsExportedSearchedAndRemoved(t *testing.T) {
	t.Parallel()
	r := startRelay(t)
	ada, guest := r.signIn(newMachine(t), "ada"), newMachine(t)
	s := startSession(t, ada)
	link, secret := ada.Run("share", s.id, "--role", "approve", "--name", "Grace"), rand.Text()
	watcher := guest.Start("watch", link, "--json")
	guest.Run("send", link, "Café <b>menu</b> ghp_"+secret+";say 1 300000;ask;all done")
	watcher.Prints(`"request":`)
	guest.Run("approve", link)
	watcher.Prints(`"turnEnd":`)

	wantIn(t, "Markdown", ada.Run("export", s.id[:6]), "## Grace, ", "> Café &lt;b>menu", "ghp_[masked]", "!"+secret, "!left out")
	wantIn(t, "unmasked", ada.Run("export", s.id, "--unmasked"), secret)
	wantIn(t, "the audit", ada.Run("export", s.id, "--audit", "--format", "jsonl"), `"outcome":"allowed"`, `"by":"Grace","role":"approve"`, `"decided":"20`)
	wantIn(t, "from the relay", guest.Run("export", link), "> heard: all done", "(shortened)", "!"+secret)
	if lines := ada.Run("export", s.id, "--format", "JSONL"); len(replies(parse(t, lines))) != 4 || len(lines) < 300_000 {
		t.Errorf("the lines are %.2000q", lines)
	}
	ada.Run("export", s.id, "-o", "talk.HTML")
	page, _ := os.ReadFile(filepath.Join(ada.Folder, "talk.HTML"))
	wantIn(t, "the page", string(page), "<!doctype html>", "&lt;b&gt;menu", "!<script")
	refused(t, ada.Start("export", s.id, "--format", "pdf"), "markdown, jsonl or html")
	refused(t, guest.Start("export", link, "--unmasked"), "only on the machine that hosted")

	wantIn(t, "a search", ada.Run("search", "CAFE\u0301", "<b>"), s.id[:8]+" #", "prompt: Café <b>menu")
	refused(t, ada.Start("search", secret), "no match in 1 session")

	refused(t, ada.Start("rm", s.id), "is running")
	ada.Run("send", s.id, "exit 0")
	s.Wait()
	r.kill()
	refused(t, ada.Start("rm", s.id, "--timeout", "1s"), "cannot reach")
	ada.Run("search", "menu")
	r.start()
	ada.Run("rm", s.id[:6])
	wantIn(t, "the list", ada.Run("ls", "--json"), "!"+s.id)
	refused(t, guest.Start("watch", link), "revoked")
	if left, _ := os.ReadDir(filepath.Join(ada.Home, "sessions")); len(left) > 0 {
		t.Errorf("%v is still on disk", left)
	}
}

func TestAPresenterPausesFromAnotherTerminalWithNoRelay(t *testing.T) {
	t.Parallel()
	r := startRelay(t)
	ada := r.signIn(newMachine(t), "ada")
	refused(t, ada.Start("pause"), "no such host")
	s, begin, done := startSession(t, ada), newGate(t), newGate(t)
	audience := newMachine(t).Start("watch", ada.Run("share", s.id), "--json")
	ada.Run("send", s.id, "wait "+string(begin)+";say 2;ask;ping;touch "+string(done))
	audience.Prints(`STATUS_APPLIED`)

	r.kill()
	ada.Run("pause")
	r.start()
	begin.open()
	audience.Prints(`"paused":true`)
	refused(t, ada.Start("send", s.id, "hello"), "paused")
	ada.Start("ls", "--json").Prints(`"status":"paused"`)
	process.Await(t, "the host to deny the request", done.isOpen)
	ada.Run("unpause", s.id[:6])
	ada.Run("send", s.id, "say 1")
	audience.Prints(`"text":"line 3`)
	wantEqual(t, "the replies", replies(parse(t, ada.Run("export", s.id, "--format", "jsonl"))), []string{"line 3"})
}
