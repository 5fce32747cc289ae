// Sandbox gives a browser test the pinned Claude Code and a scripted model.
//
// Its arguments are a marker and, as JSON, the model's steps after a prompt that
// holds it. It prints the environment in which to run the agent, as a line of
// JSON, and serves the model until its stdin ends.
package main

import (
	"encoding/json"
	"io"
	"log"
	"os"
	"slices"
	"testing"

	"github.com/perch/perch/internal/testkit/agents"
	"github.com/perch/perch/internal/testkit/model"
)

// A test is as much of a Go test as a sandbox needs.
type test struct {
	testing.TB
	cleanups []func()
}

func (*test) Helper()                           {}
func (t *test) Cleanup(f func())                { t.cleanups = append(t.cleanups, f) }
func (*test) Fatal(args ...any)                 { log.Fatal(args...) }
func (*test) Fatalf(format string, args ...any) { log.Fatalf(format, args...) }
func (*test) Skip(args ...any)                  { log.Fatal(args...) }

func main() {
	var steps []model.Step
	if len(os.Args) != 3 || json.Unmarshal([]byte(os.Args[2]), &steps) != nil {
		log.Fatal("usage: sandbox MARKER STEPS")
	}
	t := &test{}
	sandbox := agents.Claude(t)
	sandbox.Model.On(os.Args[1], steps...)
	if err := json.NewEncoder(os.Stdout).Encode(sandbox.Env); err != nil {
		log.Fatal(err)
	}
	_, _ = io.Copy(io.Discard, os.Stdin)
	for _, cleanup := range slices.Backward(t.cleanups) {
		cleanup()
	}
}
