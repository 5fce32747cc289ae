//go:build linux || darwin

package transport

import (
	"net"
	"syscall"

	"github.com/perch/perch/relay/internal/pace"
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

// pacedConn leaves what arrives in the kernel until the pacer's next tick.
type pacedConn struct {
	*net.TCPConn
	raw     syscall.RawConn // Nil until pacing is on.
	pacer   *pace.Pacer
	attempt func(fd uintptr) bool

	// One read's state.
	into  []byte
	woken bool
	n     int
}

// withPacing returns conn, and a function that turns its pacing on.
func withPacing(conn net.Conn) (net.Conn, func(*pace.Pacer)) {
	tcp, ok := conn.(*net.TCPConn)
	if !ok {
		return conn, func(*pace.Pacer) {}
	}
	c := &pacedConn{TCPConn: tcp}
	return c, func(p *pace.Pacer) {
		c.raw, _ = tcp.SyscallConn()
		c.pacer, c.attempt = p, c.tryRead
	}
}

func (c *pacedConn) Read(p []byte) (int, error) {
	if c.raw != nil {
		c.into, c.woken = p, false
		if c.raw.Read(c.attempt) == nil && c.n > 0 {
			return c.n, nil
		}
	}
	// This also meets an error or the end again, and reports it in the usual form.
	return c.TCPConn.Read(p)
}

func (c *pacedConn) tryRead(fd uintptr) (done bool) {
	if c.woken {
		c.pacer.Wait()
	}
	var err error
	c.n, err = readNow(fd, c.into)
	c.woken = true
	return err != syscall.EAGAIN
}
