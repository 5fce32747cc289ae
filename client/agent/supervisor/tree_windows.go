package supervisor

import (
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"unsafe"

	"golang.org/x/sys/windows"
)

// A tree is a job object. Windows ends its processes when the last handle to it
// closes, which the host's death does too.
type tree struct {
	cmd     *exec.Cmd
	program int
	// stop ends the tree at once: Windows has no SIGTERM.
	stop func()
}

func startTree(cmd *exec.Cmd, _ Command) (*tree, error) {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return nil, err
	}
	t := &tree{cmd: cmd, stop: sync.OnceFunc(func() {
		_ = windows.TerminateJobObject(job, 1)
		_ = windows.CloseHandle(job)
	})}
	if err := cmd.Start(); err != nil {
		t.stop()
		return nil, err
	}
	if err := confine(job, cmd); err != nil {
		_ = cmd.Process.Kill()
		t.wait()
		return nil, err
	}
	t.program = cmd.Process.Pid
	return t, nil
}

// launched reports whether the program is a batch file, as npm installs, and a
// descendant is what that runs.
func (t *tree) launched(descendant int) bool {
	return slices.Contains([]string{".cmd", ".bat"}, strings.ToLower(filepath.Ext(t.cmd.Path))) && parentOf(descendant) == t.program
}

func confine(job windows.Handle, cmd *exec.Cmd) error {
	var info windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	info.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
	_, err := windows.SetInformationJobObject(job, windows.JobObjectExtendedLimitInformation,
		uintptr(unsafe.Pointer(&info)), uint32(unsafe.Sizeof(info)))
	if err != nil {
		return err
	}
	if lost := cmd.Process.WithHandle(func(process uintptr) {
		err = windows.AssignProcessToJobObject(job, windows.Handle(process))
	}); lost != nil {
		return lost
	}
	return err
}

func (t *tree) wait() int {
	_ = t.cmd.Wait()
	t.stop()
	return t.cmd.ProcessState.ExitCode()
}
