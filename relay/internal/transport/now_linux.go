package transport

import (
	"syscall"
	"unsafe"
)

// writeNow writes to a socket that never blocks. It skips telling the scheduler,
// which would hand this thread's other work to another in mid fan-out.
func writeNow(fd uintptr, p []byte) (int, error) {
	n, _, errno := syscall.RawSyscall(syscall.SYS_WRITE, fd, uintptr(unsafe.Pointer(unsafe.SliceData(p))), uintptr(len(p))) //nolint:gosec // As syscall.Write does.
	if errno != 0 {
		return 0, errno
	}
	return int(n), nil
}
