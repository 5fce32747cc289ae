package process

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
)

// Build builds perch into dir, with the race detector if the test has it.
func Build(dir string) (string, error) {
	binary := filepath.Join(dir, "perch")
	args := []string{"build", "-buildvcs=false", "-ldflags=-w", "-o", binary}
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		args = append(args, "-race")
	}
	if out, err := exec.Command("go", append(args, "github.com/perch/perch/cmd/perch")...).CombinedOutput(); err != nil {
		return "", fmt.Errorf("building perch: %w\n%s", err, out)
	}
	return binary, nil
}

// A Machine is one person's computer: a state folder, a working folder and an
// environment that takes nothing but PATH from the real one.
type Machine struct {
	Home, Folder string
	Env          []string

	t      testing.TB
	binary string
}

// NewMachine returns a machine on which perch has never run. When the test
// ends it stops the local relay, and fails the test if any process had a race.
func NewMachine(t testing.TB, binary string) *Machine {
	root := t.TempDir()
	m := &Machine{Home: filepath.Join(root, "state"), Folder: t.TempDir(), t: t, binary: binary}
	m.Env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + root, "PERCH_HOME=" + m.Home, "PERCH_TIMEOUT=50s",
		"GORACE=atexit_sleep_ms=0 log_path=" + filepath.Join(root, "race"),
	}
	t.Cleanup(func() {
		if _, err := os.Stat(filepath.Join(m.Home, "local", "lock")); err == nil {
			if out, err := m.Command("relay", "stop").CombinedOutput(); err != nil {
				t.Errorf("stopping the local relay: %v\n%s", err, out)
			}
		}
		races, _ := filepath.Glob(filepath.Join(root, "race.*"))
		for _, race := range races {
			report, _ := os.ReadFile(race)
			t.Errorf("%s", report)
		}
	})
	return m
}

// With returns the same machine with more variables, each NAME=VALUE.
func (m *Machine) With(variables ...string) *Machine {
	changed := *m
	changed.Env = slices.Concat(m.Env, variables)
	return &changed
}

// Command returns a perch command that has not been started.
func (m *Machine) Command(args ...string) *exec.Cmd {
	cmd := exec.Command(m.binary, args...)
	cmd.Dir, cmd.Env = m.Folder, m.Env
	return cmd
}

// Start starts perch.
func (m *Machine) Start(args ...string) *Process {
	m.t.Helper()
	return Start(m.t, m.Command(args...))
}

// Pipe starts perch with some standard input.
func (m *Machine) Pipe(stdin string, args ...string) *Process {
	m.t.Helper()
	cmd := m.Command(args...)
	cmd.Stdin = strings.NewReader(stdin)
	return Start(m.t, cmd)
}

// Run runs perch, which must succeed, and returns its output, trimmed.
func (m *Machine) Run(args ...string) string {
	m.t.Helper()
	return m.Start(args...).Succeeds()
}

// AwaitHost waits until the relay has a session's host and its first events, and
// returns the id. A host names its session sooner, and a command that comes in
// between waits only a few seconds for it.
func (m *Machine) AwaitHost(session string) string {
	m.t.Helper()
	online := regexp.MustCompile(`"session":"` + session + `".*"online":true.*"events":[1-9]`)
	Await(m.t, "the relay to have session "+session, func() bool { return online.MatchString(m.Run("ls", "--json")) })
	return session
}
