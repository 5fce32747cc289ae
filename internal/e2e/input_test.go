//go:build unix

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/perch/perch/internal/testkit/process"
	"github.com/perch/perch/internal/testkit/proxy"
)

func TestBadArgumentsGetOneClearMessage(t *testing.T) {
	t.Parallel()
	mine := newMachine(t)
	taken := proxy.Start(t).Addr()
	for _, c := range []struct{ line, want string }{
		{"wach", "unknown command.*watch"},
		{"relay halt", "unknown command"},
		{"send", "argument is missing; usage: perch send SESSION"},
		{"ls --jsno", "unknown flag.*perch ls --help"},
		{"watch nosuch", "no session.*perch ls"},
		{"share x --expires soon", "want a time such as"},
		{"share x --role owner", "use view, prompt or approve"},
		{"send - -", "not both"},
		{"watch -", "standard input is empty"},
		{"share", "argument is missing.*perch ls"},
		{"share x --name Zo\xeb", "not UTF-8"},
		{"share x --expires 1M", "minutes or months"},
		{"send x caf\xe9", "not UTF-8"},
		{"claude --model opus", `go after "--"`},
		{"login", "perch relay invite"},
		{"watch http://" + taken + "/pair#abc", "perch login"},
		{"relay users --data typo", "no relay has kept its data in typo"},
		{"send x -", "prompt is empty"},
		{"login http://" + taken + "/login#abc", "cut off"},
		{"demo --continue", "no earlier session"},
		{"demo --continue --resume x", "not both"},
		{"demo --lan --lan-address nowhere", "want one IP address"},
		{"run --protocol smoke -- true", "unknown protocol.*stream-json"},
		{"run --json -- no-such-agent", "no-such-agent.*PATH"},
		{"relay --listen " + taken, "address already in use.*--listen"},
		{"relay --listen 127.0.0.1:0 --admin-listen " + taken, "address already in use.*--admin-listen"},
		{"relay --listen 8080", "want HOST:PORT"},
		{"relay --listen 127.0.0.1:0 --redis redis://" + taken, "PERCH_SIGNING_KEY"},
	} {
		refused(t, mine.Start(strings.Fields(c.line)...), c.want)
	}
	missing := mine.Start("run", "no-such-agent")
	if refused(t, missing, "no-such-agent"); strings.Contains(missing.Stdout(), "/s/") {
		t.Errorf("an agent that never ran got a link:\n%s", missing.Stdout())
	}
	refused(t, mine.With("PERCH_ACCESS_TTL=soon").Start("relay"), "PERCH_ACCESS_TTL.*want a time")
	for _, key := range []string{"", "\n", "c2hvcnQ=", "$(openssl rand -base64 32)", "REPLACE-ME-WITH-32-OR-MORE-RANDOM-BYTES-IN-BASE64-XY"} {
		refused(t, mine.With("PERCH_SIGNING_KEY="+key).Start("relay", "--listen", "127.0.0.1:0", "--redis", "redis://"+taken), "openssl rand")
	}
	refused(t, mine.With("PATH="+t.TempDir()).Start("claude", "--json"), "claude.*PATH")
	refused(t, mine.With("PERCH_HOME="+binary).Start("ls"), "set PERCH_HOME")
}

func TestAWrongOrCutOffLinkIsNamedAndNotRepeated(t *testing.T) {
	t.Parallel()
	mine, guest := newMachine(t), newMachine(t)
	s := startSession(t, mine)
	link := mine.Run("share", s.id)
	address, keys, _ := strings.Cut(link, "#")
	for _, c := range []struct{ link, want string }{
		{link[:len(link)-9], "cut off"},
		{address + "#" + strings.ToUpper(keys), "cut off|mistyped"},
		{address, "whole link"},
		{address[:len(address)-5], "link"},
	} {
		watch := guest.Start("watch", c.link)
		refused(t, watch, "("+c.want+")")
		if strings.Contains(strings.ToLower(watch.Stderr()), strings.ToLower(keys[:20])) {
			t.Errorf("the message repeats the link's secret: %s", watch.Stderr())
		}
	}
}

func TestAnUnreachableRelayEndsEveryOneShotCommand(t *testing.T) {
	t.Parallel()
	relay := startRelay(t)
	mine := relay.signIn(newMachine(t), "ana")
	s := startSession(t, mine)
	invite := relay.machine.With("PERCH_DATA="+relay.data+"\n").Run("relay", "invite", "ben")
	relay.kill()
	mistyped := mine.Start("run", "--json", "--", "no-such-agent")
	var commands []*process.Process
	for _, args := range [][]string{
		{"ls"}, {"sync"}, {"login", invite}, {"watch", s.id}, {"send", s.id[:6], "hello"}, {"approve", s.id}, {"share", s.id}, {"unshare", s.id[:6]},
	} {
		commands = append(commands, mine.With("PERCH_TIMEOUT=3s").Start(args...))
	}
	for _, command := range commands {
		refused(t, command, "cannot reach the relay at "+relay.front.URL()+".*perch doctor")
	}
	commands[len(commands)-1].Says("revocation failed")
	mistyped.Says("no-such-agent was not found")
	wantIn(t, "what a host with no agent says", mistyped.Stderr(), "!perch sync")
	relay.start()
	newMachine(t).Run("login", invite)
	refused(t, newMachine(t).Start("login", invite), "invite")
}

func TestATornJournalTailCostsNoAcknowledgedEvent(t *testing.T) {
	t.Parallel()
	mine := newMachine(t)
	s := startSession(t, mine)
	mine.Run("send", s.id, "say 3; exit 0")
	s.Succeeds()
	before := mine.Run("watch", "--json", s.id)

	path := filepath.Join(mine.Home, "sessions", s.id, "events")
	whole, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	os.WriteFile(path, append(whole, whole[:25]...), 0o600)
	again := hostAgent(t, mine, s.agent, 0, "--continue")
	mine.Run("send", s.id, "exit 0")
	again.Succeeds()
	after := mine.Run("watch", "--json", s.id)
	if parse(t, after); !strings.HasPrefix(after, before) || strings.Count(after, "torn record") != 1 {
		t.Errorf("before:\n%s\nafter:\n%s", before, after)
	}
}
