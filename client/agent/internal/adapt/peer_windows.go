package adapt

import (
	"unsafe"

	"golang.org/x/sys/windows"
)

// getPeerPID is SIO_AF_UNIX_GETPEERPID, of afunix.h.
const getPeerPID = windows.IOC_OUT | windows.IOC_VENDOR | 256

func socketPeer(fd uintptr) int {
	var pid, size uint32
	if windows.WSAIoctl(windows.Handle(fd), getPeerPID, nil, 0, (*byte)(unsafe.Pointer(&pid)), uint32(unsafe.Sizeof(pid)), &size, nil, 0) != nil {
		return 0
	}
	return int(pid)
}
