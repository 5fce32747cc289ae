package main

import (
	"bufio"
	"context"
	"encoding/base64"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/perch/perch/bench/internal/rig"
	"github.com/perch/perch/client"
	"github.com/perch/perch/internal/ids"
)

// patience is how long a stage may last, so that nothing hangs.
const patience = 10 * time.Minute

// A machine is one user's folder, with a state folder in it.
type machine struct {
	Binary, Dir string

	ctx context.Context
}

func (m machine) path(parts ...string) string {
	return filepath.Join(append([]string{m.Dir}, parts...)...)
}

func (m machine) another() machine {
	m.Dir = must(os.MkdirTemp(m.Dir, "other"))
	return m
}

func (m machine) open() *client.Client {
	return must(client.Open(client.Options{Home: m.path("state")}))
}

// perch returns a command that inherits nothing from the user's environment.
func (m machine) perch(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(m.ctx, m.Binary, args...)
	cmd.Dir, cmd.Env = m.Dir, []string{"HOME=" + m.Dir, "PERCH_HOME=" + m.path("state"), "PATH=" + m.path("bin") + ":/usr/bin:/bin"}
	cmd.Stderr, cmd.SysProcAttr = new(strings.Builder), &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return cmd
}

// output runs a command to its end, and returns its first line and how many it printed.
func output(cmd *exec.Cmd) (first string, count int) {
	lines := start(cmd)
	for ; lines.Scan(); count++ {
		if count == 0 {
			first = lines.Text()
		}
	}
	if err := cmd.Wait(); err != nil {
		panic(cmd.String() + ": " + err.Error() + ": " + cmd.Stderr.(*strings.Builder).String())
	}
	return first, count
}

func start(cmd *exec.Cmd) *bufio.Scanner {
	lines := bufio.NewScanner(must(cmd.StdoutPipe()))
	lines.Buffer(make([]byte, 64<<10), 4<<20)
	check(cmd.Start())
	return lines
}

// startHost returns the session's id, once a host with --json has printed it.
func startHost(cmd *exec.Cmd) string {
	lines := start(cmd)
	expect(lines.Scan(), "a host to print its session")
	var line struct{ Session string }
	check(json.Unmarshal(lines.Bytes(), &line))
	return line.Session
}

func stop(cmd *exec.Cmd) {
	_ = cmd.Process.Signal(syscall.SIGTERM) // It may have exited.
	_ = cmd.Wait()                          // It reports the signal.
}

// A stage is a relay on Redis, and a machine that is signed in to it.
type stage struct {
	machine
	servers           rig.Servers
	redis, relay, key string
	relayPID          int
	cancel            context.CancelFunc
}

func (b *bench) newStage() *stage {
	s := &stage{Binary: b.binary, Dir: must(os.MkdirTemp(b.dir, "")), key: base64.StdEncoding.EncodeToString(ids.Random(32))}
	s.ctx, s.cancel = context.WithTimeout(context.Background(), patience)
	s.servers.Dir = s.Dir
	s.redis = must(s.servers.StartRedis())
	var relay *exec.Cmd
	s.relay = must(s.servers.Start(func(address string) *exec.Cmd {
		relay = s.onRedis("relay", "--listen", address, "--admin-listen", "127.0.0.1:0")
		return relay
	}))
	s.relayPID = relay.Process.Pid
	s.signIn()
	return s
}

func (s *stage) onRedis(args ...string) *exec.Cmd {
	cmd := s.perch(append(args, "--redis", "redis://"+s.redis)...)
	cmd.Env = append(cmd.Env, "PERCH_SIGNING_KEY="+s.key)
	return cmd
}

func (s *stage) signIn() {
	link, _ := output(s.onRedis("relay", "invite", "ada", "--public-url", "http://"+s.relay))
	must(s.open().Login(s.ctx, link))
}

func (s *stage) close() {
	s.cancel()
	s.servers.Stop()
	check(os.RemoveAll(s.Dir))
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }

func mebibytes(pid int, field string) float64 { return rig.Status(pid, field) / 1024 }
