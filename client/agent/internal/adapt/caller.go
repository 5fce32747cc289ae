package adapt

import (
	"context"
	"net"
	"net/http"
)

type peerKey struct{}

// OnlyFor keeps a route of a SocketServer for the processes that allowed accepts.
// A caller whose id the system does not give is refused.
func OnlyFor(allowed func(pid int) bool, serve http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if pid, _ := r.Context().Value(peerKey{}).(int); pid <= 0 || !allowed(pid) {
			http.Error(w, "only the agent itself may call this", http.StatusForbidden)
			return
		}
		serve(w, r)
	}
}

// withPeer notes the id of the process at the other end of a socket.
func withPeer(ctx context.Context, conn net.Conn) context.Context {
	var pid int
	if socket, ok := conn.(*net.UnixConn); ok {
		if raw, err := socket.SyscallConn(); err == nil {
			_ = raw.Control(func(fd uintptr) { pid = socketPeer(fd) })
		}
	}
	return context.WithValue(ctx, peerKey{}, pid)
}
