package localrelay

import (
	"syscall"

	"golang.org/x/sys/windows"
)

// detached keeps Ctrl-C and a closing console from reaching the process.
func detached() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: windows.CREATE_NEW_PROCESS_GROUP | windows.DETACHED_PROCESS}
}
