package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/perch/perch/internal/testkit/agents"
	"github.com/perch/perch/internal/testkit/model"
	"github.com/perch/perch/internal/testkit/need"
	"github.com/perch/perch/internal/testkit/probe"
	"github.com/perch/perch/internal/testkit/process"
)

// withSSH starts an sshd on loopback, whose sessions get env, and returns a machine
// that knows it as "far". Keys and settings are the test's alone, on both sides.
func withSSH(t *testing.T, env ...string) *process.Machine {
	t.Helper()
	sshd, ssh, dir := need.File(t, "/usr/sbin/sshd", "OpenSSH's server"), need.Program(t, "ssh"), t.TempDir()
	write := func(name, format string, args ...any) string {
		if err := os.WriteFile(filepath.Join(dir, name), fmt.Appendf(nil, format, args...), 0o700); err != nil {
			t.Fatal(err)
		}
		return filepath.Join(dir, name)
	}
	for _, key := range []string{"host", "user"} {
		process.Start(t, exec.Command("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", filepath.Join(dir, key))).Succeeds()
	}
	port := process.ReservePort(t)
	if os.Geteuid() == 0 {
		os.MkdirAll("/run/sshd", 0o755) // As root it drops its privileges there.
	}
	config := write("sshd_config", `ListenAddress 127.0.0.1:%s
HostKey %[2]s/host
AuthorizedKeysFile %[2]s/user.pub
AuthenticationMethods publickey
PidFile none
StrictModes no
PermitUserRC no
SetEnv "%s"
`, port, dir, strings.Join(env, `" "`))
	process.Start(t, exec.Command(sshd, "-D", "-e", "-f", config)).Says("Server listening")

	hostKey, _ := os.ReadFile(filepath.Join(dir, "host.pub"))
	config = write("ssh_config", `HostName 127.0.0.1
Port %s
IdentityFile %s/user
IdentitiesOnly yes
UserKnownHostsFile %s
`, port, dir, write("known_hosts", "[127.0.0.1]:%s %s", port, hostKey))
	// ssh finds its settings through the password file, not HOME.
	write("ssh", "#!/bin/sh\nexec %s -F %s \"$@\"\n", ssh, config)
	return newMachine(t).With("PATH=" + dir + ":/usr/bin:/bin")
}

func TestHeavySSHKeepsOddFoldersAndArgumentsWhole(t *testing.T) {
	need.Heavy(t)
	home := t.TempDir()
	os.WriteFile(filepath.Join(home, ".bashrc"), []byte("echo Welcome\n"), 0o600)
	mine, agent := withSSH(t, "HOME="+home), probe.New(t)
	folder := filepath.Join(home, `it's a "folder" $HOME; \n 项目`)
	os.Mkdir(folder, 0o700)
	odd := []string{"two words", `"double"`, "'single'", "", "$(touch expanded) `touch expanded`", "a\nb", `back\slash\`, "*", "-x", "!!"}
	// This notes its arguments, leaves a child that ignores SIGTERM, and becomes the probe.
	const script = `a=$1 b=$2 c=$3 d=$4; shift 4; printf '%s\0' "$SSH_CONNECTION" "$@" > arguments
		sh -c 'trap "" TERM; while sleep 1; do :; done' "$c" & exec "$a" "$b" "$c" "$d"`
	host := func(flags ...string) *process.Process {
		return mine.Start(slices.Concat([]string{"run", "--json", "--ssh", "far"}, flags, []string{"--", "sh", "-c", script, "sh"}, agent.Argv(0), odd)...)
	}
	nothingIsLeft := func() {
		process.Await(t, "the far side to be clean", func() bool { return len(processesWith(agent.Argv(0)[2])) == 0 })
	}

	first := host("--ssh-dir", folder)
	id := mine.AwaitHost(first.Prints(`"session":"(\w+)"`))
	watch := mine.Start("watch", id)
	mine.Run("send", id, "ask; touch made")
	watch.Prints(`\? Request`)
	mine.Run("approve", id)
	process.Await(t, "the agent's work", gate(filepath.Join(folder, "made")).isOpen)
	noted, _ := os.ReadFile(filepath.Join(folder, "arguments"))
	connection, arguments, _ := strings.Cut(strings.TrimSuffix(string(noted), "\x00"), "\x00")
	wantEqual(t, "the arguments", strings.Split(arguments, "\x00"), odd)
	if listed := mine.Run("ls", "--json"); !strings.HasPrefix(connection, "127.0.0.1 ") || !strings.Contains(listed, `"machine":"far"`) {
		t.Errorf("the agent's connection is %q, and the session %s", connection, listed)
	}
	first.Kill()
	nothingIsLeft()

	refused(t, mine.Start("run", "--resume", id, "--", "true"), "ran on another machine; add --ssh far")
	second := host("--resume", id)
	mine.Run("send", id, "touch again; exit 7")
	if status := second.Wait(); status != 7 || !gate(filepath.Join(folder, "again")).isOpen() {
		t.Errorf("the resumed session exited with %d", status)
	}
	nothingIsLeft()

	refused(t, host("--ssh-dir", folder+"/absent"), "cannot work on far.*absent")
	missing := mine.Start("run", "--json", "--ssh", "far", "--ssh-dir", folder, "--", "no-such-agent")
	if missing.Says("no-such-agent.*not found"); missing.Wait() != 127 {
		t.Errorf("a missing agent gave status %d", missing.Wait())
	}

	demo := mine.Start("demo", "--json", "--ssh", "far", "--ssh-dir", folder)
	id = mine.AwaitHost(demo.Prints(`"session":"(\w+)"`))
	watch = mine.Start("watch", id)
	mine.Run("send", id, `cat; echo "from $SSH_CLIENT"; ls`)
	watch.Prints(`\? Request`)
	mine.Run("approve", id)
	watch.Prints(`(?s)from 127\.0\.0\.1.*again`)
}

func TestHeavySSHResumesClaudeCodesConversation(t *testing.T) {
	need.Heavy(t)
	far := agents.Claude(t)
	mine := withSSH(t, far.Env...)
	turn := func(prompt, reply string, flags ...string) {
		host := mine.Start(append([]string{"claude", "--json", "--ssh", "far", "--ssh-dir", far.Folder}, flags...)...)
		id := mine.AwaitHost(host.Prints(`"session":"(\w+)"`))
		mine.Run("send", id, far.Model.On(prompt, model.Step{Text: reply}))
		process.Await(t, reply, func() bool {
			return strings.Contains(mine.Run("watch", "--no-follow", id), reply) && strings.Contains(mine.Run("ls"), "idle")
		})
		host.Signal(syscall.SIGTERM)
		host.Wait()
	}
	turn("remember the heron", "A heron it is.")
	turn("which bird", "The same.", "--continue")
	if asked := far.Model.Requests("which bird"); !slices.ContainsFunc(asked, func(r model.Request) bool { return strings.Contains(r.Body, "A heron it is.") }) {
		t.Errorf("none of the model's %d requests holds the earlier turn", len(asked))
	}
}
