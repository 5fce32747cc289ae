package adapt

import "golang.org/x/sys/unix"

func socketPeer(fd uintptr) int {
	peer, err := unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED)
	if err != nil {
		return 0
	}
	return int(peer.Pid)
}
