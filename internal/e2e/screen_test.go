//go:build unix

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/perch/perch/internal/testkit/agents"
	"github.com/perch/perch/internal/testkit/model"
	"github.com/perch/perch/internal/testkit/need"
	"github.com/perch/perch/internal/testkit/process"
)

// A window is perch in a terminal of 80 by 24: a tmux server of its own.
type window struct {
	t               *testing.T
	program, socket string
	machine         *process.Machine
}

func openWindow(t *testing.T, on *process.Machine, args ...string) *window {
	t.Helper()
	dir, err := os.MkdirTemp("", "tmux") // A socket's path must be short.
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(dir) })
	w := &window{t: t, program: need.Program(t, "tmux"), socket: filepath.Join(dir, "s"), machine: on}
	const script = `trap : INT; "$0" "$@"; echo "exit $?"; exec cat`
	w.tmux(slices.Concat([]string{"-f", os.DevNull, "new-session", "-d", "-x", "80", "-y", "24", "sh", "-c", script, binary}, args)...)
	t.Cleanup(func() {
		defer w.tmux("kill-server")
		if t.Failed() {
			t.Log("the screen:\n" + w.screen())
		}
	})
	return w
}

func (w *window) tmux(args ...string) string {
	w.t.Helper()
	cmd := exec.Command(w.program, append([]string{"-u", "-S", w.socket}, args...)...)
	cmd.Dir, cmd.Env = w.machine.Folder, w.machine.Env
	out, err := cmd.CombinedOutput()
	if err != nil {
		w.t.Fatalf("tmux %s: %v: %s", args, err, out)
	}
	return string(out)
}

func (w *window) keys(keys ...string) { w.tmux(append([]string{"send-keys"}, keys...)...) }

func (w *window) screen() string { return w.tmux("capture-pane", "-p", "-J") }

// shows waits for a pattern to be on the screen, and returns the match.
func (w *window) shows(pattern string) (match string) {
	w.t.Helper()
	wanted := regexp.MustCompile(pattern)
	process.Await(w.t, "the screen to show "+pattern, func() bool { match = wanted.FindString(w.screen()); return match != "" })
	return match
}

// choose waits for the dialog to take keys, and picks an entry of its menu.
func (w *window) choose(label string) {
	w.t.Helper()
	number := w.shows(`\d\. ` + label)[:1]
	w.shows("number or ↑↓")
	w.keys(number, "Enter")
}

func (w *window) stopHost() {
	w.t.Helper()
	w.keys("C-c")
	w.shows(`ctrl\+c again`)
	w.keys("C-c")
	w.shows(`exit \d`)
}

func TestScreenPicksWatchesAndAnswers(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	host := openWindow(t, m, "demo", "--title", "Blue heron")
	host.shows("relaying")
	host.shows(`ctrl\+l shows the link`)
	host.keys("C-l")
	host.shows("Press a key")
	link := host.shows(`http://\S+`)
	host.keys("x")
	host.shows("Say something")

	m.AwaitHost(regexp.MustCompile(`/s/(\w+)`).FindStringSubmatch(link)[1])
	watcher := openWindow(t, m, "watch")
	watcher.shows("Blue heron")
	watcher.keys("egret")
	watcher.shows("No session matches")
	watcher.keys("C-u", "heron", "Enter")
	watcher.shows("idle +connected")
	// The link, as copied from the screen, works on another machine.
	reader := openWindow(t, newMachine(t).With("NO_COLOR=yes"), "watch", "--viewer-only", link)
	reader.shows("Viewer-only")

	watcher.tmux("set-buffer", "printf '\\033]2;taken\\007\\033[?1049l'\necho $((6*7))")
	watcher.tmux("paste-buffer", "-p")
	watcher.keys("Enter", "1")
	reader.shows(`Allow Shell\?`)
	watcher.shows("Press tab to answer")
	watcher.keys("BSpace")
	watcher.choose("Allow")
	colour := regexp.MustCompile("\x1b\\[(\\d+;)*3[1-6]m")
	for _, w := range []*window{host, watcher, reader} {
		w.shows(`(?s)✓ Shell.*<U\+001B>\]2;taken<U\+0007><U\+001B>\[\?1049l42`)
		if state := w.tmux("display", "-p", "#{alternate_on} #{pane_title}"); state[0] != '1' || strings.Contains(state, "taken") {
			t.Errorf("the agent's output drove the terminal: %s", state)
		}
		if coloured := colour.MatchString(w.tmux("capture-pane", "-p", "-e")); coloured != (w != reader) {
			t.Errorf("coloured is %v", coloured)
		}
	}

	host.stopHost()
	reader.shows("The session has ended")
	for _, w := range []*window{watcher, reader} {
		w.keys("C-c")
		w.shows("exit 0")
	}
	refused(t, m.Start("watch"), "name a session")
}

func TestHostScreenWorksWithNoRelay(t *testing.T) {
	t.Parallel()
	relay := startRelay(t)
	m := relay.signIn(newMachine(t), "ada")
	relay.kill()
	host := openWindow(t, m, "demo")
	host.shows("not relaying")
	host.keys("echo $((6*7)); sleep 600", "Enter")
	host.choose("Allow")
	host.shows(`(?s)│ 42.*running Shell`)
	host.keys("echo a tpyo")
	process.Await(t, "the prompt to queue", func() bool {
		host.keys("Enter") // One that comes just after a dialog has closed is ignored.
		return strings.Contains(host.screen(), "queued")
	})
	host.keys("C-t")
	host.choose("Withdraw: echo a tpyo")
	host.shows(`(?s)withdrawn by.*─\n> echo a tpyo`)
	host.keys("C-u", "Escape")
	host.shows("Interrupted")
	relay.start()
	host.shows("relaying, 0 watching")
	host.stopHost()
}

func TestScreenSteersClaudeCode(t *testing.T) {
	t.Parallel()
	box := agents.Claude(t)
	m := newMachine(t).With(box.Env...)
	m.Folder = box.Folder
	notes := filepath.Join(box.Folder, "notes.txt")
	box.Model.On("tidy up",
		model.Step{Command: "touch first"},
		model.Step{Calls: []model.Call{{Name: "Write", Input: map[string]any{"file_path": notes, "content": "a new line\n"}}}},
		model.Step{Text: "## All done\n\n- **one** thing"})
	host := openWindow(t, m, "claude", "--headless", "--", "--permission-mode", "default")
	host.shows("idle")
	host.keys("tidy up", "Enter")
	host.choose("Edit, then allow")
	host.keys("C-w", "second", "Enter")
	host.shows(`(?s)Allow Write\?.*\+a new line`)
	host.choose("Deny")
	host.keys("no notes, please", "Enter")
	host.shows(`(?s)• one thing.*idle.*\$\d`)
	host.keys("C-t")
	host.choose("Permission mode")
	host.choose("Plan")
	host.shows(`idle.*· plan`)
	host.stopHost()
	for name, want := range map[string]bool{"first": false, "second": true, "notes.txt": false} {
		if _, err := os.Stat(filepath.Join(box.Folder, name)); (err == nil) != want {
			t.Errorf("%s exists: %v, want %v", name, err == nil, want)
		}
	}
	if len(box.Model.Requests("no notes, please")) == 0 {
		t.Error("the model never heard the reason")
	}
}
