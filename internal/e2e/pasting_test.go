//go:build unix

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/perch/perch/internal/testkit/process"
)

func TestLinksIDsAndAddressesWorkAsPeopleBringThem(t *testing.T) {
	t.Parallel()
	relay := startRelay(t)
	mine, guest := newMachine(t), newMachine(t)
	invite := relay.machine.Run("relay", "invite", "ana", "--data", relay.data)
	mine.Pipe("\ufeffYour link: <"+invite+">.\r\n", "login", "-").Succeeds()
	s := startSession(t, mine)
	mine.Run("send", s.id, "say 1; exit 0")
	s.Succeeds()
	link, want := mine.Run("share", s.id), mine.Run("watch", "--json", s.id)

	for _, c := range []struct {
		on    *process.Machine
		stdin string
		args  []string
	}{
		{guest, "", []string{" “" + link + "”."}},
		{guest, "", []string{strings.TrimPrefix(link, "http://")}},
		{guest, "\ufeff> " + link[:70] + "\r\n> " + link[70:] + "\r\n\r\n", []string{"-"}},
		{guest, "", []string{link, "--relay", "HTTP://" + relay.address + "/"}},
		{mine, "", []string{strings.ToUpper(s.id)}},
		{mine, strings.ToUpper(s.id[:5]) + "\r\n", []string{"-"}},
		{mine.With("PERCH_RELAY="+strings.Replace(relay.address, "127.0.0.1", "LocalHost", 1)+"/\n", "PERCH_HOME=~/state\n"), "", []string{s.id}},
	} {
		if got := c.on.Pipe(c.stdin, append([]string{"watch", "--json"}, c.args...)...).Succeeds(); got != want {
			t.Errorf("%q with the input %q gave:\n%s", c.args, c.stdin, got)
		}
	}
	for _, command := range []string{"links", "export", "sync", "unshare", "rm"} {
		mine.Run(command, "`"+strings.ToUpper(s.id[:8])+"`,")
	}
}

func TestNamesTitlesPathsAndPromptsWorkInAnyScript(t *testing.T) {
	t.Parallel()
	relay := startRelay(t)
	mine := newMachine(t)
	mine.Folder = filepath.Join(mine.Folder, "مشروع 项目 é")
	if err := os.Mkdir(mine.Folder, 0o700); err != nil {
		t.Fatal(err)
	}
	mine.Run("login", relay.machine.Run("relay", "invite", "Zoe\u0308 Ли", "--data", relay.data), "--name", "ノート")
	s := startSession(t, mine, "--title", " 家計簿 🧾\n")
	mine.Pipe("\ufeffΗ ΟΔΌΣ\r\nनमस्ते İzmir\r\n", "send", s.id, "-").Succeeds()
	mine.Run("send", s.id, "exit", "0")
	mine.Run("share", s.id, "--name", "Ðóra Ü")
	s.Succeeds()

	wantEqual(t, "prompts", s.prompts(), []string{"Η ΟΔΌΣ\nनमस्ते İzmir", "exit 0"})
	wantIn(t, "the listing", mine.Run("ls", "--json"), `"title":"家計簿 🧾"`, "مشروع 项目 é")
	for _, term := range []string{"οδός", "ΟΔΟ\u0301Σ", "नमस्ते", "ｉｚｍｉｒ"} {
		wantIn(t, "the matches of "+term, mine.Run("search", term), "prompt: ")
	}
	mine.Run("export", s.id, "-o", "~/記録.md")
	exported, _ := os.ReadFile(filepath.Join(mine.Home, "..", "記録.md"))
	wantIn(t, "the export", string(exported), "家計簿 🧾", "Zoë Ли", "ノート", "नमस्ते")
	mine.Start("unshare", s.id, "ðo\u0301ra ü").Says("revoked 1 link")
	relay.machine.Run("relay", "users", "remove", "Zoë Ли", "--data", relay.data)
}

func TestALinkPastedAtATerminalEndsWithEnter(t *testing.T) {
	t.Parallel()
	mine := newMachine(t)
	s := startSession(t, mine)
	link := mine.Run("share", s.id)
	paster := openWindow(t, newMachine(t), "watch", "-", "--no-follow")
	paster.shows("paste the link")
	paster.keys("Enter", link, "Enter")
	paster.shows("exit 0")

	quitter := openWindow(t, mine, "login", "-")
	quitter.shows("paste the link")
	quitter.keys("C-c")
	quitter.shows("interrupt")
}
