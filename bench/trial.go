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

// readLoop calls next until it fails, which fails the trial unless ctx has ended.
func (t *trial) readLoop(ctx context.Context, what string, next func() error) {
	go func() {
		var err error
		for err == nil {
			err = next()
		}
		if ctx.Err() == nil {
			t.fail(fmt.Errorf("%s: %w", what, err))
		}
	}()
}
