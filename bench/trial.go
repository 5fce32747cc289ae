package main

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// A trial is one run of one workload on one system, and owns its processes.
type trial struct {
	workload
	ctx     context.Context // ends with the trial, or at its first fault
	fail    context.CancelCauseFunc
	dir     string
	binary  string
	servers []*exec.Cmd
}

func buildPerch(dir string) (string, error) {
	binary := filepath.Join(dir, "perch")
	build := exec.Command("go", "build", "-C", "..", "-trimpath", "-o", binary, "./cmd/perch")
	build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
	return binary, build.Run()
}

func freeAddress() (string, error) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return l.Addr().String(), l.Close()
}

// startServer starts the command that build makes for a free address, and waits
// until it listens there.
func (t *trial) startServer(build func(address string) *exec.Cmd) (string, error) {
	address, err := freeAddress()
	if err != nil {
		return "", err
	}
	cmd := build(address)
	cmd.Dir, cmd.SysProcAttr = t.dir, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := cmd.Start(); err != nil {
		return "", err
	}
	t.servers = append(t.servers, cmd)
	for range 5000 {
		if probe, err := net.Dial("tcp", address); err == nil {
			return address, probe.Close()
		}
		time.Sleep(2 * time.Millisecond)
	}
	return "", fmt.Errorf("%v did not start", cmd.Args)
}

func (t *trial) startPeer(name string, args ...string) (string, error) {
	return t.startServer(func(address string) *exec.Cmd {
		return exec.Command("/proc/self/exe", append([]string{"serve", name, address}, args...)...)
	})
}

func (t *trial) startRedis() (string, error) {
	return t.startServer(func(address string) *exec.Cmd {
		host, port, _ := net.SplitHostPort(address)
		return exec.Command("redis-server", "--bind", host, "--port", port, "--save", "")
	})
}

func (t *trial) stopServers() {
	for _, cmd := range t.servers {
		_ = cmd.Process.Kill()
		_ = cmd.Wait() // It reports the kill.
	}
}

// cpu returns the time that the servers' threads have run, to the nanosecond.
func (t *trial) cpu() (total time.Duration) {
	for _, cmd := range t.servers {
		threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", cmd.Process.Pid))
		for _, thread := range threads {
			text, _ := os.ReadFile(thread)
			ran, _, _ := strings.Cut(string(text), " ")
			ns, _ := strconv.ParseInt(ran, 10, 64)
			total += time.Duration(ns)
		}
	}
	return total
}

// memory returns the servers' resident memory in KiB.
func (t *trial) memory() (total float64) {
	for _, cmd := range t.servers {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", cmd.Process.Pid))
		if match := regexp.MustCompile(`VmRSS:\s*(\d+)`).FindSubmatch(status); match != nil {
			kib, _ := strconv.ParseFloat(string(match[1]), 64)
			total += kib
		}
	}
	return total
}

// readLoop calls next until it fails, which fails the trial unless that is over.
func (t *trial) readLoop(what string, next func() error) {
	go func() {
		for {
			if err := next(); err != nil {
				t.fail(fmt.Errorf("%s: %w", what, err))
				return
			}
		}
	}()
}
