//go:build unix

package supervisor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strconv"
	"syscall"
	"time"

	"github.com/gofrs/flock"
)

// A keeper is started as
//
//	agent-keeper FINISH GRACE HOST-GROUP LOCK SCRATCH PATH ARGV...
//
// with two more files: the lifeline, and a pipe on which it reports the
// program's process id or why there is none. It exits with the program's status
// once no descendant is left.
const (
	keeperName = "agent-keeper"
	lifelineFD = 3
	reportFD   = 4

	// briefGrace is for processes that have lost their host or their agent: time
	// to restore a terminal or remove a lock file, and no more.
	briefGrace = time.Second
	// killRound is the time between sweeps, which go on until one finds nothing,
	// since a process can fork while it is being killed.
	killRound = 10 * time.Millisecond
	// killPatience ends the sweeps, for a descendant that runs as another user.
	killPatience = 5 * time.Second
)

func init() {
	if len(os.Args) > 7 && os.Args[0] == keeperName {
		// Unlike os.Exit, this runs none of the hooks of the host's executable.
		syscall.Exit(keep(os.Args[1], os.Args[2], os.Args[3], os.Args[4], os.Args[5], os.Args[6], os.Args[7:]))
	}
}

type keeper struct {
	program int
	// hostGroup is the host's process group if the program shares it, or else 0.
	hostGroup int
}

func keep(finishText, graceText, hostGroupText, lockPath, scratch, path string, argv []string) int {
	defer os.RemoveAll(scratch)
	finish, _ := time.ParseDuration(finishText)
	grace, _ := time.ParseDuration(graceText)
	var k keeper
	k.hostGroup, _ = strconv.Atoi(hostGroupText)
	syscall.CloseOnExec(lifelineFD)
	syscall.CloseOnExec(reportFD)
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)

	report := os.NewFile(reportFD, "report")
	if lockPath != "" {
		lock, err := awaitLock(lockPath)
		if err != nil {
			_, _ = fmt.Fprint(report, err)
			return codeCannotRun
		}
		defer lock.Close()
	}
	attr := &syscall.SysProcAttr{Setpgid: true, Pgid: k.hostGroup}
	err := adoptOrphans(attr)
	if err == nil {
		k.program, err = syscall.ForkExec(path, argv, &syscall.ProcAttr{Env: os.Environ(), Files: []uintptr{0, 1, 2}, Sys: attr})
	}
	switch {
	case errors.Is(err, syscall.ENOENT):
		err = errors.New("its interpreter is missing: check its first line, and that its lines do not end in CRLF")
	case errors.Is(err, syscall.ENOEXEC):
		err = errors.New("it is not a program for this machine: a script needs a #! line")
	}
	if err != nil {
		_, _ = fmt.Fprint(report, err)
		return codeCannotRun
	}
	_, _ = fmt.Fprint(report, k.program)
	closeAll([]*os.File{report, os.Stdin, os.Stdout})
	return k.watch(finish, grace, signals)
}

// awaitLock outwaits the keeper of a host that has just died.
func awaitLock(path string) (*flock.Flock, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 2*(briefGrace+killPatience))
	defer cancel()
	lock := flock.New(path)
	if _, err := lock.TryLockContext(ctx, killRound); errors.Is(err, context.DeadlineExceeded) {
		return nil, errors.New("the session's last agent is still running; end it, then try again")
	} else if err != nil {
		return nil, err
	}
	return lock, nil
}

func (k *keeper) watch(finish, grace time.Duration, signals <-chan os.Signal) int {
	exited, childless := make(chan int), make(chan struct{})
	go k.reap(exited, childless)
	graces := make(chan time.Duration)
	go func() {
		lifeline := os.NewFile(lifelineFD, "lifeline")
		for {
			_, err := lifeline.Read(make([]byte, 1))
			time.Sleep(finish)
			if err != nil {
				graces <- min(grace, briefGrace)
				return
			}
			graces <- grace
		}
	}()

	code := codeSignal + int(syscall.SIGKILL)
	var killAt time.Time
	var kill <-chan time.Time
	stopWithin := func(d time.Duration) {
		if kill == nil {
			k.signal(syscall.SIGTERM)
			k.signal(syscall.SIGCONT)
		}
		if at := time.Now().Add(d); kill == nil || at.Before(killAt) {
			killAt, kill = at, time.After(d)
		}
	}
	for {
		select {
		case <-signals:
			stopWithin(grace)
		case d := <-graces:
			stopWithin(d)
		case code = <-exited:
			stopWithin(briefGrace)
		case <-kill:
			if time.Since(killAt) > killPatience {
				return code
			}
			k.signal(syscall.SIGKILL)
			kill = time.After(killRound)
		case <-childless:
			if k.hostGroup == 0 {
				// Where orphans cannot be adopted, the group may still have members.
				_ = syscall.Kill(-k.program, syscall.SIGKILL)
			}
			return code
		}
	}
}

// reap collects the program and every adopted orphan.
func (k *keeper) reap(exited chan<- int, childless chan<- struct{}) {
	defer close(childless)
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, syscall.WUNTRACED, nil)
		switch {
		case errors.Is(err, syscall.EINTR):
		case err != nil:
			return
		case pid != k.program:
		case !status.Stopped():
			exited <- exitCode(status)
		case k.hostGroup != 0:
			// A terminal UI suspends itself on Ctrl-Z. The user's shell takes the
			// terminal back only once the host has stopped too.
			_ = syscall.Kill(-k.hostGroup, syscall.SIGTSTP)
			k.completeSuspension()
		}
	}
}
