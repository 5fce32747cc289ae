package adapt

import "golang.org/x/sys/unix"

func socketPeer(fd uintptr) int {
	pid, _ := unix.GetsockoptInt(int(fd), unix.SOL_LOCAL, unix.LOCAL_PEERPID)
	return pid
}
