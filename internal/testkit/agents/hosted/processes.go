package hosted

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

// Sleeper is a command that writes its process id to the file pid, then sleeps.
const Sleeper = "sh -c 'echo $$ > pid; exec sleep 600'"

// AwaitSleeper waits for Sleeper to run in a folder, and returns a function that
// waits for it to be gone.
func (v *View) AwaitSleeper(folder string) (awaitGone func()) {
	v.t.Helper()
	var pid int
	v.Until("the command to start", func() bool {
		text, _ := os.ReadFile(filepath.Join(folder, "pid"))
		pid, _ = strconv.Atoi(strings.TrimSpace(string(text)))
		return pid != 0
	})
	process := Must(os.FindProcess(pid))
	return func() {
		v.t.Helper()
		v.Until("the command to be gone", func() bool { return process.Signal(syscall.Signal(0)) != nil })
	}
}

// Exists reports whether a folder holds a file.
func Exists(folder, name string) bool {
	_, err := os.Stat(filepath.Join(folder, name))
	return err == nil
}
