//go:build unix

package ops

import (
	"encoding/json"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/perch/perch/internal/cli"
	"github.com/perch/perch/internal/testkit/need"
	"github.com/perch/perch/internal/testkit/probe"
	"github.com/perch/perch/internal/testkit/process"
)

const signingKey = "PERCH_SIGNING_KEY=q0aFJ1m2Vd8sYw7cXh3uZt5kLr9nPe4bGi6oTy+MxAE="

var root, self string

// TestMain makes the test binary stand for perch too, which saves building it.
func TestMain(m *testing.M) {
	probe.Divert()
	if len(os.Args) > 1 && !strings.HasPrefix(os.Args[1], "-test.") {
		os.Exit(cli.Run(os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
	}
	root, _ = filepath.Abs("../../..")
	self, _ = os.Executable()
	// Debian keeps nginx there.
	os.Setenv("PATH", os.Getenv("PATH")+":/usr/sbin")
	m.Run()
}

func newMachine(t *testing.T) *process.Machine { return process.NewMachine(t, self) }

func freeAddress(t *testing.T) string { return "127.0.0.1:" + process.ReservePort(t) }

func portOf(address string) string { return address[strings.LastIndex(address, ":")+1:] }

// A node is a relay process at a fixed address.
type node struct {
	*process.Process
	address, admin string
	machine        *process.Machine
	flags          []string
}

func startNode(t *testing.T, flags ...string) *node { return startNodeAt(t, freeAddress(t), flags...) }

func startNodeAt(t *testing.T, address string, flags ...string) *node {
	n := &node{address: address, machine: newMachine(t).With(signingKey), flags: flags}
	n.launch()
	return n
}

func (n *node) launch() {
	n.Process = n.machine.Start(slices.Concat([]string{"relay", "--listen", n.address, "--admin-listen", "127.0.0.1:0"}, n.flags)...)
	n.admin = n.Says(`msg=serving .*admin=(\S+)\s`)
}

func (n *node) restart() {
	n.Signal(syscall.SIGTERM)
	n.Succeeds()
	n.launch()
}

func (n *node) invite() string {
	return n.machine.Run(slices.Concat([]string{"relay", "invite", "ada"}, n.flags)...)
}

func (n *node) metrics() string {
	_, text := get(http.DefaultClient, "http://"+n.admin+"/metrics")
	return text
}

// get returns a status and a body, or zero and an error's text.
func get(client *http.Client, url string) (int, string) {
	response, err := client.Get(url)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(body)
}

// host starts the probe agent, and returns its session's id.
func host(t *testing.T, on *process.Machine) (string, probe.Probe) {
	t.Helper()
	agent := probe.New(t)
	running := on.Start(append([]string{"run", "--protocol", "stream-json", "--json", "--"}, agent.Argv(0)...)...)
	var first struct{ Session string }
	must(t, json.Unmarshal([]byte(running.Prints(`^.*\n`)), &first))
	return on.AwaitHost(first.Session), agent
}

// converse hosts a session, and sees a prompt go to it and the reply come back.
func converse(t *testing.T, on *process.Machine) (session string, watch *process.Process) {
	t.Helper()
	session, _ = host(t, on)
	watch = on.Start("watch", "--json", session)
	on.Run("send", session, "say 1")
	watch.Prints(`line 1\b`)
	return session, watch
}

// refused runs a command that must fail with a message that matches a pattern.
func refused(t *testing.T, p *process.Process, pattern string) {
	t.Helper()
	if p.Wait() == 0 {
		t.Fatalf("%v succeeded", p)
	}
	matches(t, p.Stdout()+p.Stderr(), pattern)
}

func matches(t *testing.T, text, pattern string) {
	t.Helper()
	if !regexp.MustCompile(pattern).MatchString(text) {
		t.Fatalf("want %q in:\n%.4000s", pattern, text)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(path...))
	must(t, err)
	return string(text)
}

func write(t *testing.T, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// documented returns the one code block of a page that holds a mark.
func documented(t *testing.T, page, mark string) string {
	t.Helper()
	var found []string
	for _, block := range regexp.MustCompile("(?s)```\\w+\n(.*?) *```\n").FindAllStringSubmatch(read(t, root, "docs", page), -1) {
		if strings.Contains(block[1], mark) {
			found = append(found, block[1])
		}
	}
	if len(found) != 1 {
		t.Fatalf("%s has %d blocks with %q", page, len(found), mark)
	}
	return found[0]
}

// adapt replaces texts, which must all be there, so that no example address stays.
func adapt(t *testing.T, text string, pairs ...string) string {
	t.Helper()
	for pair := range slices.Chunk(pairs, 2) {
		matches(t, text, regexp.QuoteMeta(pair[0]))
	}
	return strings.NewReplacer(pairs...).Replace(text)
}

func tools() string { return filepath.Join(root, ".tools", "ops", "bin") }

func tool(t *testing.T, name string) string {
	return need.File(t, filepath.Join(tools(), name), "from .ci/install-deploy-tools")
}

// command runs a program in an empty folder that is also its home, so that it
// finds no settings of this machine's.
func command(t *testing.T, program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir = t.TempDir()
	cmd.Env = []string{"HOME=" + cmd.Dir, "PATH=" + tools() + ":" + os.Getenv("PATH")}
	return cmd
}

func run(t *testing.T, stdin, program string, args ...string) *process.Process {
	t.Helper()
	cmd := command(t, program, args...)
	cmd.Stdin = strings.NewReader(stdin)
	return process.Start(t, cmd)
}

func awaitPort(t *testing.T, server *process.Process, address string) {
	t.Helper()
	process.Await(t, address, func() bool {
		if !server.Running() {
			t.Fatalf("%v has exited:\n%s", server, server.Stdout())
		}
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})
}
