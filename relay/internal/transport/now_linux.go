package transport

import (
	"syscall"
	"unsafe"
)

// A socket's calls never block, so these skip telling the scheduler, which would
// wake its monitor and hand the thread's work to another.

func readNow(fd uintptr, p []byte) (int, error)  { return callNow(syscall.SYS_READ, fd, p) }
func writeNow(fd uintptr, p []byte) (int, error) { return callNow(syscall.SYS_WRITE, fd, p) }

func callNow(call, fd uintptr, p []byte) (int, error) {
	n, _, errno := syscall.RawSyscall(call, fd, uintptr(unsafe.Pointer(unsafe.SliceData(p))), uintptr(len(p))) //nolint:gosec // As syscall.Read does.
	if errno != 0 {
		return 0, errno
	}
	return int(n), nil
}
