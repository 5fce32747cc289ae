// Package redistest runs real redis-server processes on loopback, alone, under
// Sentinel or as a Cluster. They keep nothing on disk and end with their test.
package redistest

import (
	"context"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/perch/perch/internal/testkit/need"
	"github.com/perch/perch/internal/testkit/process"
)

// A Server is one redis-server.
type Server struct {
	Addr string
	// Client is for the test's own commands.
	Client *redis.Client
	// Process is replaced by Restart.
	Process *process.Process

	t    testing.TB
	args []string
}

// Start starts a server with any further arguments, and waits until it answers.
func Start(t testing.TB, args ...string) *Server {
	t.Helper()
	return start(t, slices.Concat([]string{"--save", "", "--repl-diskless-sync-delay", "0"}, args))
}

func start(t testing.TB, args []string) *Server {
	t.Helper()
	port := process.ReservePort(t)
	s := &Server{Addr: "127.0.0.1:" + port, t: t, args: append(args, "--bind", "127.0.0.1", "--port", port)}
	s.Client = redis.NewClient(&redis.Options{Addr: s.Addr, Protocol: 2, ReadTimeout: process.Patience})
	t.Cleanup(func() { s.Client.Close() })
	s.Restart()
	return s
}

// URL returns the server's address as a relay takes it.
func (s *Server) URL() string { return "redis://" + s.Addr }

// Kill ends the server with no warning.
func (s *Server) Kill() { s.Process.Kill() }

// Restart starts the server again on its port, empty. It kills it if need be.
func (s *Server) Restart(args ...string) {
	s.t.Helper()
	if s.Process != nil {
		s.Kill()
	}
	cmd := exec.Command(need.Program(s.t, "redis-server"), slices.Concat(s.args, args)...)
	cmd.Dir = s.t.TempDir()
	s.Process = process.Start(s.t, cmd)
	s.Process.Prints(`Ready to accept connections|Sentinel ID is`)
}

// Do runs a command that must succeed.
func (s *Server) Do(args ...any) any {
	s.t.Helper()
	reply, err := s.Client.Do(context.Background(), args...).Result()
	if err != nil {
		s.t.Fatalf("%v on %s: %v", args, s.Addr, err)
	}
	return reply
}

// Keys returns the server's keys, sorted.
func (s *Server) Keys() []string {
	s.t.Helper()
	keys, err := s.Client.Keys(context.Background(), "*").Result()
	if err != nil {
		s.t.Fatal(err)
	}
	slices.Sort(keys)
	return keys
}

func (s *Server) port() string { return strings.TrimPrefix(s.Addr, "127.0.0.1:") }

// awaitText waits until a command's reply holds some text.
func (s *Server) awaitText(text string, command ...any) {
	s.t.Helper()
	process.Await(s.t, text+" on "+s.Addr, func() bool {
		reply, _ := s.Client.Do(context.Background(), command...).Text()
		return strings.Contains(reply, text)
	})
}
