//go:build unix && !linux

package supervisor

import (
	"os"
	"syscall"
)

func ownExecutable() (string, error) { return os.Executable() }

// adoptOrphans does nothing: only Linux lets a process do so.
func adoptOrphans(*syscall.SysProcAttr) error { return nil }

// signal sends a signal to the program's group, or to the program alone if the
// group is the host's.
func (k *keeper) signal(sig syscall.Signal) {
	target := -k.program
	if k.hostGroup != 0 {
		target = k.program
	}
	_ = syscall.Kill(target, sig)
}

// completeSuspension has nothing to do where a parent does not wait in vfork.
func (*keeper) completeSuspension() {}
