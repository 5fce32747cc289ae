// Package rig starts the processes that a benchmark measures, and reads what
// they cost from Linux's /proc.
package rig

import (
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

// BuildPerch builds the binary as a release does, into dir. It runs in bench/.
func BuildPerch(dir string) (string, error) {
	binary := filepath.Join(dir, "perch")
	build := exec.Command("go", "build", "-C", "..", "-tags", "grpcnotrace", "-trimpath", "-ldflags", "-s -w", "-o", binary, "./cmd/perch")
	build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
	return binary, build.Run()
}

// FreeAddress returns a loopback address at which nothing listens.
func FreeAddress() (string, error) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return l.Addr().String(), l.Close()
}

// Servers are processes that are measured together, and run in Dir.
type Servers struct {
	Dir     string
	running []*exec.Cmd
}

// Start starts the command that build makes for a free address, and waits until
// it listens there.
func (s *Servers) Start(build func(address string) *exec.Cmd) (string, error) {
	address, err := FreeAddress()
	if err != nil {
		return "", err
	}
	cmd := build(address)
	cmd.Dir, cmd.SysProcAttr = s.Dir, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := cmd.Start(); err != nil {
		return "", err
	}
	s.running = append(s.running, cmd)
	for range 5000 {
		if probe, err := net.Dial("tcp", address); err == nil {
			return address, probe.Close()
		}
		time.Sleep(2 * time.Millisecond)
	}
	return "", fmt.Errorf("%v did not start", cmd.Args)
}

// StartRedis starts a Redis that keeps nothing on disk.
func (s *Servers) StartRedis() (string, error) {
	return s.Start(func(address string) *exec.Cmd {
		host, port, _ := net.SplitHostPort(address)
		return exec.Command("redis-server", "--bind", host, "--port", port, "--save", "")
	})
}

// Stop ends every server.
func (s *Servers) Stop() {
	for _, cmd := range s.running {
		_ = cmd.Process.Kill()
		_ = cmd.Wait() // It reports the kill.
	}
}

// CPU returns the time that the servers' threads have run, to the nanosecond.
func (s *Servers) CPU() (total time.Duration) {
	for _, cmd := range s.running {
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

// Memory returns the servers' resident memory in KiB.
func (s *Servers) Memory() (total float64) {
	for _, cmd := range s.running {
		total += Status(cmd.Process.Pid, "VmRSS")
	}
	return total
}

// Status returns a size in KiB from a process's status, such as VmRSS or VmHWM.
func Status(pid int, field string) (kib float64) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if match := regexp.MustCompile(field + `:\s*(\d+)`).FindSubmatch(status); match != nil {
		kib, _ = strconv.ParseFloat(string(match[1]), 64)
	}
	return kib
}
