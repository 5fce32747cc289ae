// Package probe is an agent for testing Perch itself. It speaks stream-json in
// a process of its own, and records all that it is given.
//
// A prompt is a list of steps, separated by semicolons:
//
//	say N [BYTES]  N replies, numbered through the run, each padded to BYTES
//	ask            a permission request, whose subject is the whole prompt
//	ping           wait until the host has taken all that came before
//	wait FILE      wait until FILE exists
//	touch FILE     make FILE
//	exit N         exit with status N
//
// Any other step is repeated as a reply.
package probe

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/perch/perch/internal/testkit/history"
)

const argument = "probe-agent"

// A Probe is a test's handle on the agent, over any number of runs.
type Probe struct {
	t   testing.TB
	dir string
}

// New returns a probe that has recorded nothing.
func New(t testing.TB) Probe {
	p := Probe{t, t.TempDir()}
	// An agent outlives a killed host, and must not add to a folder that is being removed.
	for _, name := range []string{"runs", "inputs", "rounds"} {
		appendTo(filepath.Join(p.dir, name), os.O_CREATE, nil)
	}
	return p
}

// Argv returns the agent's command: the test binary, whose TestMain must call
// Divert. With a tick, the agent also works in the background, a round a tick.
func (p Probe) Argv(tick time.Duration) []string {
	self, err := os.Executable()
	if err != nil {
		p.t.Fatal(err)
	}
	return []string{self, argument, p.dir, tick.String()}
}

// Inputs returns the prompts and decisions that the agent has read.
func (p Probe) Inputs() (inputs []history.Input) {
	for line := range bytes.Lines(p.read("inputs")) {
		var input history.Input
		if json.Unmarshal(line, &input) == nil {
			inputs = append(inputs, input)
		}
	}
	return inputs
}

// Runs counts the times that the agent has started up. Until it has, the death
// of its host ends it with its input unread.
func (p Probe) Runs() int { return len(p.read("runs")) }

// Rounds counts the times that the agent has streamed a reply in the
// background, then asked its host something and got the answer.
func (p Probe) Rounds() int { return len(p.read("rounds")) }

func (p Probe) read(name string) []byte {
	data, _ := os.ReadFile(filepath.Join(p.dir, name))
	return data
}

// Divert turns the process into the agent, if Argv started it.
func Divert() {
	if len(os.Args) != 4 || os.Args[1] != argument {
		return
	}
	a := &agent{dir: os.Args[2], out: json.NewEncoder(os.Stdout), answers: make(chan bool, 1), pongs: make(chan bool, 1)}
	// Whatever a dying host has handed over must still be read and recorded.
	signal.Ignore(syscall.SIGPIPE)
	stopping := make(chan os.Signal, 1)
	signal.Notify(stopping, syscall.SIGTERM)
	go func() {
		<-stopping
		time.Sleep(500 * time.Millisecond)
		os.Exit(0)
	}()
	a.record("runs", []byte{'.'})
	if tick, _ := time.ParseDuration(os.Args[3]); tick > 0 {
		go a.tick(tick)
	}
	a.listen()
	os.Exit(0)
}

type object = map[string]any

type agent struct {
	dir            string
	answers, pongs chan bool
	said           int
	subject        atomic.Value // of the latest request

	mu  sync.Mutex
	out *json.Encoder
}

func (a *agent) record(name string, data []byte) { appendTo(filepath.Join(a.dir, name), 0, data) }

func appendTo(path string, flags int, data []byte) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|flags, 0o600)
	if err == nil {
		defer file.Close()
		_, err = file.Write(data)
	}
	if err != nil {
		panic(err)
	}
}

func (a *agent) recordInput(input history.Input) {
	line, _ := json.Marshal(input)
	a.record("inputs", append(line, '\n'))
}

func (a *agent) send(message object) {
	a.mu.Lock()
	defer a.mu.Unlock()
	_ = a.out.Encode(message) // A host that has gone also ends the input.
}

func (a *agent) reply(parent, text string) {
	content := []object{{"type": "text", "text": text}}
	a.send(object{"type": "assistant", "parent_tool_use_id": parent, "message": object{"content": content}})
}

func (a *agent) listen() {
	prompts := make(chan string, 10_000)
	go func() {
		for prompt := range prompts {
			for step := range strings.SplitSeq(prompt, ";") {
				a.perform(prompt, strings.TrimSpace(step))
			}
			a.send(object{"type": "result", "subtype": "success"})
		}
	}()
	for in := json.NewDecoder(os.Stdin); ; {
		var line struct {
			Type     string
			Message  struct{ Content string }
			Response struct {
				ID       string `json:"request_id"`
				Response struct{ Behavior string }
			}
		}
		if in.Decode(&line) != nil {
			return
		}
		switch response := line.Response; {
		case line.Type == "user":
			a.recordInput(history.Input{Prompt: line.Message.Content})
			prompts <- line.Message.Content
		case response.ID == "ping":
			a.pongs <- true
		case response.ID != "":
			allowed := response.Response.Behavior == "allow"
			a.recordInput(history.Input{Subject: fmt.Sprint(a.subject.Load()), Allowed: allowed})
			a.answers <- allowed
		}
	}
}

func (a *agent) perform(prompt, step string) {
	verb, rest, _ := strings.Cut(step, " ")
	var n, size int
	_, _ = fmt.Sscan(rest, &n, &size) // Either may be left out.
	switch verb {
	case "say":
		for range n {
			a.said++
			a.reply("", fmt.Sprintf("%-*s", size, fmt.Sprint("line ", a.said)))
		}
	case "ask":
		a.subject.Store(prompt)
		// Every request has this id, as the first one of any two runs might.
		request := object{"subtype": "can_use_tool", "tool_name": "Bash", "input": object{"command": prompt}}
		a.send(object{"type": "control_request", "request_id": "1", "request": request})
		a.reply("", fmt.Sprint("allowed: ", <-a.answers))
	case "ping":
		a.ping()
	case "wait":
		for !exists(rest) {
			time.Sleep(5 * time.Millisecond)
		}
	case "touch":
		appendTo(rest, os.O_CREATE, nil)
	case "exit":
		fmt.Fprintln(os.Stderr, "told to exit")
		os.Exit(n)
	default:
		a.reply("", "heard: "+step)
	}
}

// ping waits for the host to refuse a request, which it can do only after it has
// taken all that came before.
func (a *agent) ping() {
	a.send(object{"type": "control_request", "request_id": "ping", "request": object{"subtype": "ping"}})
	<-a.pongs
}

// tick works as a subagent, which needs no turn.
func (a *agent) tick(every time.Duration) {
	for round := 1; ; round++ {
		time.Sleep(every)
		text := fmt.Sprintf("round %d of process %d", round, os.Getpid())
		delta := object{"type": "content_block_delta", "delta": object{"type": "text_delta", "text": text}}
		a.send(object{"type": "stream_event", "parent_tool_use_id": "background", "event": delta})
		a.reply("background", text)
		a.ping()
		a.record("rounds", []byte{'.'})
	}
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
