//go:build unix

package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"
	"google.golang.org/protobuf/encoding/protojson"

	_ "github.com/perch/perch/internal/cli" // so that a change to the binary's code is not a cached pass
	"github.com/perch/perch/internal/testkit/probe"
	"github.com/perch/perch/internal/testkit/process"
	"github.com/perch/perch/internal/testkit/proxy"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

var binary string

func TestMain(m *testing.M) {
	probe.Divert()
	if signal.Ignored(syscall.SIGHUP) {
		// Under nohup the hosts would ignore it too. A handler is not inherited.
		signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
	}
	dir, err := os.MkdirTemp("", "perch-e2e")
	defer os.RemoveAll(dir)
	if err == nil {
		binary, err = process.Build(dir)
	}
	if err != nil {
		panic(err)
	}
	// The viewers that ran in this process must have left nothing behind.
	if m.Run() == 0 {
		http.DefaultClient.CloseIdleConnections()
		if err := goleak.Find(); err != nil {
			panic(err)
		}
	}
}

func newMachine(t *testing.T) *process.Machine { return process.NewMachine(t, binary) }

// A session is a running host and its probe agent.
type session struct {
	*process.Process
	id, url string
	agent   probe.Probe
}

func startSession(t *testing.T, on *process.Machine, flags ...string) *session {
	t.Helper()
	s := hostAgent(t, on, probe.New(t), 0, flags...)
	on.AwaitHost(s.id)
	return s
}

func hostAgent(t *testing.T, on *process.Machine, agent probe.Probe, tick time.Duration, flags ...string) *session {
	t.Helper()
	earlier := agent.Runs()
	host := on.Start(slices.Concat([]string{"run", "--protocol", "stream-json", "--json"}, flags, []string{"--"}, agent.Argv(tick))...)
	var first struct{ Session, URL string }
	if err := json.Unmarshal([]byte(host.Prints(`^.*\n`)), &first); err != nil {
		t.Fatal(err)
	}
	process.Await(t, "the agent to start up", func() bool { return agent.Runs() > earlier })
	return &session{host, first.Session, first.URL, agent}
}

// startDemo returns a demo that the relay has, and its session's id.
func startDemo(on *process.Machine) (demo *process.Process, id string) {
	demo = on.Start("demo")
	return demo, on.AwaitHost(demo.Prints(`Session (\w+)\n`))
}

// prompts returns the prompts that the agent has read.
func (s *session) prompts() (prompts []string) {
	for _, input := range s.agent.Inputs() {
		if input.Prompt != "" {
			prompts = append(prompts, input.Prompt)
		}
	}
	return prompts
}

// A node is a relay process, which can be replaced by another with its settings.
type node struct {
	*process.Process
	address, admin string
	machine        *process.Machine
	flags          []string
}

func (n *node) launch() {
	n.Process = n.machine.Start(slices.Concat([]string{"relay", "--listen", "127.0.0.1:0", "--admin-listen", "127.0.0.1:0"}, n.flags)...)
	n.address, n.admin = n.Says(`msg=serving .*listen=(\S+) admin=\S+\s`), n.Says(`msg=serving .*admin=(\S+)\s`)
}

// metric returns the value of one of the node's metrics that has no labels.
func (n *node) metric(name string) float64 {
	response, err := http.Get("http://" + n.admin + "/metrics")
	if err != nil {
		panic(err)
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	_, rest, _ := strings.Cut(string(text), "\n"+name+" ")
	var value float64
	if _, err := fmt.Sscan(rest, &value); err != nil {
		panic(fmt.Sprint("no metric ", name))
	}
	return value
}

// signIn logs a machine in to the node's relay.
func (n *node) signIn(m *process.Machine, user string) *process.Machine {
	m.Pipe(n.machine.Run(slices.Concat([]string{"relay", "invite", user}, n.flags)...), "login", "-").Succeeds()
	return m
}

// A teamRelay is one node on the embedded store, at an address that outlives it.
type teamRelay struct {
	node
	front *proxy.Proxy
	data  string
}

func startRelay(t *testing.T, flags ...string) *teamRelay {
	t.Helper()
	r := &teamRelay{front: proxy.Start(t), data: filepath.Join(t.TempDir(), "data")}
	r.node = node{machine: newMachine(t), flags: append([]string{"--data", r.data, "--public-url", r.front.URL()}, flags...)}
	r.start()
	return r
}

func (r *teamRelay) start() {
	r.launch()
	r.front.Route(r.address)
}

func (r *teamRelay) kill() {
	r.front.Route()
	r.Kill()
}

// parse reads the output of "watch --json", which must run from event 1 with
// no gap, repeat or reset.
func parse(t *testing.T, output string) (events []*sessionv1.Event) {
	t.Helper()
	for line := range strings.Lines(output) {
		var event sessionv1.Event
		if err := protojson.Unmarshal([]byte(line), &event); err != nil || event.GetSeq() != uint64(len(events)+1) || event.GetId() == "" {
			t.Fatalf("line %d is %.200q (%v)", len(events)+1, line, err)
		}
		events = append(events, &event)
	}
	return events
}

func replies(events []*sessionv1.Event) (texts []string) {
	for _, event := range events {
		if reply := event.GetReply(); reply != nil {
			texts = append(texts, strings.TrimSpace(reply.GetText()))
		}
	}
	return texts
}

// lines returns what the probe replies to "say n".
func lines(n int) (texts []string) {
	for i := range n {
		texts = append(texts, fmt.Sprint("line ", i+1))
	}
	return texts
}

func wantEqual(t *testing.T, what string, got, want []string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("%s: got %d, %.500q\nwant %d, %.500q", what, len(got), fmt.Sprint(got), len(want), fmt.Sprint(want))
	}
}

// refused waits for a command to fail with one message that matches a pattern.
func refused(t *testing.T, p *process.Process, pattern string) {
	t.Helper()
	if p.Wait() == 0 {
		t.Fatalf("%v succeeded", p)
	}
	p.Says("(?is)^perch: .*" + pattern)
	if message := p.Stderr(); strings.Contains(message, "\nperch: ") || strings.Contains(message, "rpc error") || strings.Contains(message, "context deadline") {
		t.Errorf("%v did not give one clear message:\n%s", p, message)
	}
}

// A gate is a file that the probe waits for or makes.
type gate string

func newGate(t *testing.T) gate { return gate(filepath.Join(t.TempDir(), "gate")) }

func (g gate) open() { os.WriteFile(string(g), nil, 0o600) }

func (g gate) isOpen() bool {
	_, err := os.Stat(string(g))
	return err == nil
}
