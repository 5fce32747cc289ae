//go:build unix

package supervisor_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/perch/perch/client/agent/supervisor"
)

// scatter starts descendants that try to get away, and prints four process ids:
// a child, one that ignores SIGTERM, a double-forked one in its own session with
// an empty environment, and its own.
const scatter = `
sleep 600 & echo $!
sh -c 'trap "" TERM; echo $$; exec sleep 600' &
(setsid env -i sh -c 'trap "" TERM HUP; echo $$; exec sleep 600' &)
echo $$
`

// TestMain doubles as a host that a test can kill.
func TestMain(m *testing.M) {
	if script := os.Getenv("HOST_SCRIPT"); script != "" {
		p, err := supervisor.Start(context.Background(), supervisor.Command{Argv: []string{"sh", "-c", script}})
		if err != nil {
			panic(err)
		}
		_, _ = io.Copy(os.Stdout, p.Output())
		return
	}
	m.Run()
}

func start(ctx context.Context, t *testing.T, script string, grace time.Duration) *supervisor.Process {
	t.Helper()
	p, err := supervisor.Start(ctx, supervisor.Command{Argv: []string{"sh", "-c", script}, Grace: grace})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { <-p.Done() })
	return p
}

func readPIDs(t *testing.T, r io.Reader, n int) (pids []int) {
	t.Helper()
	for lines := bufio.NewScanner(r); len(pids) < n && lines.Scan(); {
		pid, err := strconv.Atoi(lines.Text())
		if err != nil {
			t.Fatal(err)
		}
		pids = append(pids, pid)
	}
	if len(pids) < n {
		t.Fatalf("got process ids %v, want %d", pids, n)
	}
	return pids
}

func awaitGone(t *testing.T, pids []int) {
	t.Helper()
	deadline := time.Now().Add(20 * time.Second)
	for _, pid := range pids {
		for syscall.Kill(pid, 0) == nil {
			if time.Now().After(deadline) {
				t.Errorf("process %d is still running", pid)
				_ = syscall.Kill(pid, syscall.SIGKILL)
				break
			}
			time.Sleep(10 * time.Millisecond)
		}
	}
}

func exitOf(t *testing.T, err error) *supervisor.ExitError {
	t.Helper()
	exit, ok := errors.AsType[*supervisor.ExitError](err)
	if !ok {
		t.Fatalf("got %v, want an ExitError", err)
	}
	return exit
}

func needLinux(t *testing.T) {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("only Linux can follow a process out of its group")
	}
	t.Parallel()
}

func TestNothingOutlivesAKilledHost(t *testing.T) {
	needLinux(t)
	for name, sign := range map[string]int{"the process": 1, "its whole group": -1} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			host := exec.Command(os.Args[0])
			host.Env = append(os.Environ(), "HOST_SCRIPT="+scatter+"wait")
			host.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
			out, _ := host.StdoutPipe()
			if err := host.Start(); err != nil {
				t.Fatal(err)
			}
			pids := readPIDs(t, out, 4)
			_ = syscall.Kill(sign*host.Process.Pid, syscall.SIGKILL)
			_ = host.Wait()
			awaitGone(t, pids)
		})
	}
}

func TestNothingOutlivesTheProgram(t *testing.T) {
	needLinux(t)
	p := start(t.Context(), t, scatter+"read line", 0)
	pids := readPIDs(t, p.Output(), 4)
	_ = p.Send("go")
	if _, err := io.ReadAll(p.Output()); err != nil || p.Wait() != nil {
		t.Fatal(err, p.Wait())
	}
	for _, pid := range pids {
		if syscall.Kill(pid, 0) == nil {
			t.Errorf("process %d is running after Wait", pid)
		}
	}
}

func TestKillingTheKeeperEndsTheProgram(t *testing.T) {
	t.Parallel()
	p := start(t.Context(), t, "echo $PPID; sleep 600", 0)
	_ = syscall.Kill(readPIDs(t, p.Output(), 1)[0], syscall.SIGKILL)
	if exit := exitOf(t, p.Wait()); exit.Code != 137 {
		t.Errorf("got %v", exit)
	}
}

func TestStopping(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		trap  string
		grace time.Duration
		code  int
	}{
		"SIGTERM comes first":           {"", 0, 143},
		"the program may take its time": {"trap 'sleep 1.5; exit 7' TERM;", 0, 7},
		"SIGKILL follows the grace":     {"trap '' TERM;", 50 * time.Millisecond, 137},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ctx, stop := context.WithCancel(t.Context())
			// Unlike read, wait cannot miss a signal that comes just before it blocks.
			p := start(ctx, t, c.trap+"sleep 600 & echo $$; wait", c.grace)
			readPIDs(t, p.Output(), 1)
			stop()
			if exit := exitOf(t, p.Wait()); exit.Code != c.code || !exit.Stopped {
				t.Errorf("got %+v, want a stop with status %d", exit, c.code)
			}
		})
	}
}

func TestAProgramIsLeftToFinishForAWhile(t *testing.T) {
	t.Parallel()
	for finish, sleep := range map[time.Duration]string{time.Minute: "0.3", 50 * time.Millisecond: "600"} {
		ctx, stop := context.WithCancel(t.Context())
		p, err := supervisor.Start(ctx, supervisor.Command{Argv: []string{"sleep", sleep}, Finish: finish})
		stop()
		if err != nil {
			t.Fatal(err)
		}
		if err := p.Wait(); (err == nil) != (finish == time.Minute) {
			t.Errorf("given %v to sleep %s s: %v", finish, sleep, err)
		}
	}
}

func TestTheLastLinesExplainACrash(t *testing.T) {
	t.Parallel()
	p := start(t.Context(), t, "seq 100000 >&2; echo 'out of cheese' >&2; kill -SEGV $$", 0)
	exit := exitOf(t, p.Wait())
	if text := exit.Error(); exit.ExitCode() != 139 || !strings.Contains(text, "segmentation fault") ||
		!strings.HasSuffix(text, "100000\nout of cheese") || strings.Count(text, "\n") != 20 {
		t.Errorf("got status %d and %q", exit.ExitCode(), text)
	}
}

func TestAnOutsiderHoldingTheOutputDoesNotHangTheEnd(t *testing.T) {
	needLinux(t)
	p := start(t.Context(), t, "echo $$; read line; echo last", 0)
	held, err := os.OpenFile(fmt.Sprintf("/proc/%d/fd/1", readPIDs(t, p.Output(), 1)[0]), os.O_WRONLY, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer held.Close()
	_ = p.Send("go")
	<-p.Done()
	if rest, _ := io.ReadAll(p.Output()); string(rest) != "last\n" {
		t.Errorf("got %q", rest)
	}
}

func TestAProgramThatStopsReadingNeverBlocksTheHost(t *testing.T) {
	t.Parallel()
	p := start(t.Context(), t, "sleep 600", 0)
	chunk := make([]byte, 8<<20)
	for range 10 {
		if _, err := p.Input().Write(chunk); err != nil {
			return
		}
	}
	t.Error("80 MiB were queued")
}

func TestFlushWaitsForThePipe(t *testing.T) {
	t.Parallel()
	for script, delivered := range map[string]bool{"head -c 2097152 >/dev/null": true, "head -c 1 >/dev/null": false} {
		p := start(t.Context(), t, script, 0)
		if _, err := p.Input().Write(make([]byte, 2<<20)); err != nil {
			t.Fatal(err)
		}
		if err := p.Flush(); (err == nil) != delivered {
			t.Errorf("%s: got %v", script, err)
		}
	}
}

func TestProgramsThatCannotStart(t *testing.T) {
	dir := t.TempDir()
	write := func(name, text string, mode os.FileMode) string {
		path := filepath.Join(dir, name)
		if err := os.WriteFile(path, []byte(text), mode); err != nil {
			t.Fatal(err)
		}
		return path
	}
	for _, c := range []struct {
		program, want string
		code          int
	}{
		{"no-such-agent", "no-such-agent was not found: install it", 127},
		{filepath.Join(dir, "absent"), "was not found: check the path", 127},
		{write("plain", "#!/bin/sh\n", 0o644), "executable file", 126},
		{dir, "executable file", 126},
		{write("crlf", "#!/bin/sh\r\n", 0o755), "CRLF", 126},
		{write("bare", "echo hello\n", 0o755), "#! line", 126},
	} {
		_, err := supervisor.Start(t.Context(), supervisor.Command{Argv: []string{c.program}})
		if exit := exitOf(t, err); exit.Code != c.code || !strings.Contains(exit.Error(), c.want) {
			t.Errorf("%s: got status %d and %q", c.program, exit.Code, exit)
		}
	}
}

func TestTheEnvironmentHoldsNothingOfPerch(t *testing.T) {
	t.Setenv("PERCH_SIGNING_KEY", "secret")
	t.Setenv("UNWANTED", "secret")
	t.Setenv("KEPT", "1")
	p, err := supervisor.Start(t.Context(), supervisor.Command{Argv: []string{"env"}, Env: []string{"UNWANTED", "ADDED=2"}})
	if err != nil {
		t.Fatal(err)
	}
	out, _ := io.ReadAll(p.Output())
	env := "\n" + string(out)
	if p.Wait() != nil || strings.Contains(env, "\nPERCH_") || strings.Contains(env, "\nUNWANTED") ||
		!strings.Contains(env, "\nKEPT=1\n") || !strings.Contains(env, "\nADDED=2\n") {
		t.Error("the environment is not the host's, less PERCH_ and UNWANTED, plus ADDED")
	}
}
