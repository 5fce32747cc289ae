//go:build unix

package screen

import (
	"os"

	"golang.org/x/sys/unix"
)

func inForeground(terminal *os.File) bool {
	foreground, err := unix.IoctlGetInt(int(terminal.Fd()), unix.TIOCGPGRP)
	own, _ := unix.Getpgid(0)
	return err == nil && foreground == own
}
