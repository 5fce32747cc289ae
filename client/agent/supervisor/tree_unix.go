//go:build unix

package supervisor

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"strconv"
	"syscall"
)

// A tree is the host's handle on a keeper.
type tree struct {
	keeper *exec.Cmd
	// lifeline is the pipe that the keeper watches. A byte asks for an orderly
	// stop, and its closing means that the host has died.
	lifeline *os.File
	program  int
	// group is the program's own process group, or 0 if it shares the host's.
	group int
}

func startTree(cmd *exec.Cmd, command Command) (*tree, error) {
	terminal := command.Streams == Terminal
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
	cmd.Args = append([]string{keeperName, command.Finish.String(), command.Grace.String(), strconv.Itoa(hostGroup), command.Lock, command.Scratch, cmd.Path}, cmd.Args...)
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
	if t.program, err = strconv.Atoi(string(outcome)); err != nil {
		t.wait()
		return nil, errors.New(string(outcome))
	}
	if !terminal {
		t.group = t.program
	}
	return t, nil
}

// launched reports whether a descendant is still in the program's process group.
// A launcher leaves its program there, so that it can use the terminal. An agent
// gives each command a session of its own, from which there is no way back.
func (t *tree) launched(descendant int) bool {
	theirs, err := syscall.Getpgid(descendant)
	ours, _ := syscall.Getpgid(t.program)
	return err == nil && theirs == ours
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
