package adapt

import (
	"context"
	"net"
	"net/http"
	"sync/atomic"
)

type peerKey struct{}

// FirstCaller keeps routes of a SocketServer for the process that calls first.
// That is the agent itself, which calls before any of its tools has run.
type FirstCaller struct{ process atomic.Int64 }

// Only refuses every other process.
func (f *FirstCaller) Only(serve http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		peer, _ := r.Context().Value(peerKey{}).(int64)
		if f.process.CompareAndSwap(0, peer); f.process.Load() != peer {
			http.Error(w, "only the agent itself may call this", http.StatusForbidden)
			return
		}
		serve(w, r)
	}
}

// withPeer notes the id of the process at the other end of a socket.
func withPeer(ctx context.Context, conn net.Conn) context.Context {
	var pid int64
	if socket, ok := conn.(*net.UnixConn); ok {
		if raw, err := socket.SyscallConn(); err == nil {
			_ = raw.Control(func(fd uintptr) { pid = socketPeer(fd) })
		}
	}
	return context.WithValue(ctx, peerKey{}, pid)
}
