package adapt

import "golang.org/x/sys/unix"

func socketPeer(fd uintptr) int64 {
	pid, _ := unix.GetsockoptInt(int(fd), unix.SOL_LOCAL, unix.LOCAL_PEERPID)
	return int64(pid)
}
