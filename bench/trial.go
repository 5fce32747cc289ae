package main

import (
	"context"
	"fmt"
	"os/exec"

	"github.com/perch/perch/bench/internal/rig"
)

// A trial is one run of one workload on one system, and owns its processes.
type trial struct {
	workload
	rig.Servers
	ctx    context.Context // ends with the trial, or at its first fault
	fail   context.CancelCauseFunc
	binary string
}

func (t *trial) startPeer(name string, args ...string) (string, error) {
	return t.Start(func(address string) *exec.Cmd {
		return exec.Command("/proc/self/exe", append([]string{"serve", name, address}, args...)...)
	})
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
