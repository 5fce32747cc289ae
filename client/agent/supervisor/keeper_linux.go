package supervisor

import (
	"os"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// ownExecutable works even after the file has been replaced or removed.
func ownExecutable() (string, error) { return "/proc/self/exe", nil }

// adoptOrphans makes the keeper the parent of every descendant whose own parent
// ends, so that none can leave its tree.
func adoptOrphans(program *syscall.SysProcAttr) error {
	// Package initialisation runs on the main thread, which this signal follows.
	program.Pdeathsig = syscall.SIGKILL
	return unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
}

// signal sends a signal to every descendant of the keeper, parents first.
func (k *keeper) signal(sig syscall.Signal) {
	children := map[int][]int{}
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			parent := parentOf(pid)
			children[parent] = append(children[parent], pid)
		}
	}
	for queue := children[os.Getpid()]; len(queue) > 0; queue = queue[1:] {
		_ = syscall.Kill(queue[0], sig)
		queue = append(queue, children[queue[0]]...)
		delete(children, queue[0])
	}
}
