//go:build unix

package supervisor

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"time"
)

// A tree is the host's handle on a keeper.
type tree struct {
	keeper *exec.Cmd
	// lifeline is the pipe that the keeper watches. A byte asks for an orderly
	// stop, and its closing means that the host has died.
	lifeline *os.File
	// group is the program's own process group, or 0 if it shares the host's.
	group int
}

func startTree(cmd *exec.Cmd, terminal bool, grace time.Duration, lock string) (*tree, error) {
	self, err := ownExecutable()
	if err != nil {
		return nil, err
	}
	var ends pipes
	lifeline, theirLifeline := ends.toChild()
	report, theirReport := ends.fromChild()

	// The keeper stays out of the host's process group, so that it survives a
	// signal sent to the whole job. Only the foreground group may use a terminal,
	// so a program that has the terminal joins the host there.
	hostGroup := 0
	if terminal {
		hostGroup = syscall.Getpgrp()
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: !terminal, Setpgid: terminal}
	cmd.Args = append([]string{keeperName, grace.String(), strconv.Itoa(hostGroup), lock, cmd.Path}, cmd.Args...)
	cmd.Path = self
	cmd.ExtraFiles = []*os.File{theirLifeline, theirReport}
	if err = ends.err; err == nil {
		err = cmd.Start()
	}
	ends.closeTheirs()
	if err != nil {
		ends.closeOurs()
		return nil, err
	}

	t := &tree{keeper: cmd, lifeline: lifeline}
	outcome, _ := io.ReadAll(report)
	_ = report.Close()
	pid, err := strconv.Atoi(string(outcome))
	if err != nil {
		t.wait()
		return nil, errors.New(string(outcome))
	}
	if !terminal {
		t.group = pid
	}
	return t, nil
}

func (t *tree) stop() { _, _ = t.lifeline.Write([]byte{0}) }

func (t *tree) wait() int {
	_ = t.keeper.Wait()
	_ = t.lifeline.Close()
	status, _ := t.keeper.ProcessState.Sys().(syscall.WaitStatus)
	if status.Signaled() && t.group != 0 {
		// Somebody killed the keeper, so its work falls to the host.
		_ = syscall.Kill(-t.group, syscall.SIGKILL)
	}
	return exitCode(status)
}

func exitCode(status syscall.WaitStatus) int {
	if status.Signaled() {
		return codeSignal + int(status.Signal())
	}
	return status.ExitStatus()
}
