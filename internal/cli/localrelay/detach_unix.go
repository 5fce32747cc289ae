//go:build unix

package localrelay

import "syscall"

// detached keeps Ctrl-C and a closing terminal from reaching the process.
func detached() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }
