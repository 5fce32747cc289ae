package supervisor

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"time"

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

// childrenByParent lists every process.
func childrenByParent() map[int][]int {
	children := map[int][]int{}
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			parent := parentOf(pid)
			children[parent] = append(children[parent], pid)
		}
	}
	return children
}

// signal sends a signal to every descendant of the keeper, parents first.
func (k *keeper) signal(sig syscall.Signal) {
	children := childrenByParent()
	for queue := children[os.Getpid()]; len(queue) > 0; queue = queue[1:] {
		_ = syscall.Kill(queue[0], sig)
		queue = append(queue, children[queue[0]]...)
		delete(children, queue[0])
	}
}

// completeSuspension sees to it that the host stops with the program. A child of the
// host's may be suspended before it has run its own program. A thread of the host
// waits in vfork for that child, so the user's shell would wait for ever.
func (k *keeper) completeSuspension() {
	host := os.Getppid()
	for end := time.Now().Add(killPatience); isStopped(k.program) && !isStopped(host) && time.Now().Before(end); time.Sleep(killRound) {
		k.continueForksOf(host)
	}
}

func (k *keeper) continueForksOf(host int) {
	own, _ := os.Readlink("/proc/self/exe")
	for _, pid := range childrenByParent()[host] {
		group, _ := syscall.Getpgid(pid)
		if program, _ := os.Readlink("/proc/" + strconv.Itoa(pid) + "/exe"); program == own && group == k.hostGroup {
			_ = syscall.Kill(pid, syscall.SIGCONT)
		}
	}
}

// isStopped reports whether every thread of a process is stopped.
func isStopped(pid int) bool {
	threads, _ := filepath.Glob("/proc/" + strconv.Itoa(pid) + "/task/*/status")
	return !slices.ContainsFunc(threads, func(path string) bool {
		status, err := os.ReadFile(path)
		return err == nil && !bytes.Contains(status, []byte("\nState:\tT"))
	})
}
