//go:build linux || darwin

package transport

import (
	"net"
	"syscall"
)

// quickWriter writes what the kernel will take without waiting.
type quickWriter struct {
	raw     syscall.RawConn // Nil if the connection is not a plain socket.
	attempt func(fd uintptr) bool
	data    []byte
	written int
}

func (q *quickWriter) init(conn net.Conn) {
	if plain, ok := conn.(syscall.Conn); ok {
		q.raw, _ = plain.SyscallConn()
	}
	// Made once, so that a write allocates nothing.
	q.attempt = func(fd uintptr) bool {
		if n, err := writeNow(fd, q.data); err == nil {
			q.written = n
		}
		return true
	}
}

// write returns how many bytes were taken. The write that finishes the rest
// meets any error again.
func (q *quickWriter) write(data []byte) int {
	if q.raw == nil {
		return 0
	}
	q.data, q.written = data, 0
	_ = q.raw.Write(q.attempt)
	q.data = nil
	return q.written
}
