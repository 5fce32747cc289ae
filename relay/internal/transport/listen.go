package transport

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"time"

	"github.com/perch/perch/relay/internal/service"
)

// http2Start begins HTTP/2's preface, and no method of HTTP/1.1.
const http2Start = "PRI"

// Serve takes connections until Shutdown, and then returns nil. It closes the
// listener.
func (s *Server) Serve(l net.Listener) error {
	defer l.Close()
	if !s.begin() {
		return nil
	}
	defer s.work.Done()
	defer context.AfterFunc(s.closing, func() { l.Close() })()
	for {
		conn, err := l.Accept()
		switch {
		case err == nil:
			s.work.Go(func() { s.sort(conn) })
		case s.closing.Err() != nil:
			return nil
		case errors.Is(err, net.ErrClosed):
			return err
		default:
			// Such as running out of descriptors, which passes.
			s.Service.Log.Warn("cannot accept a connection", "error", err)
			time.Sleep(100 * time.Millisecond)
		}
	}
}

// sort hands a connection to gRPC or to net/http. gRPC gets the connection
// itself, because behind net/http it would have no back-pressure.
func (s *Server) sort(raw net.Conn) {
	ctx, cancel := context.WithTimeout(s.closing, service.HelloWait)
	defer cancel()
	keep := context.AfterFunc(ctx, func() { raw.Close() })
	from := seatedAddr{cmp.Or[net.Addr](raw.RemoteAddr(), &net.UnixAddr{}), &seat{lobby: s.conns, cut: func() { raw.Close() }}}
	if peer := parseHop(from.String()); !isProxy(s.TrustedProxies, peer) {
		from.seat.take(callerAt(peer))
	}
	start := make([]byte, len(http2Start))
	conn, err := s.secure(ctx, raw)
	if err == nil {
		_, err = io.ReadFull(conn, start)
	}
	switch {
	case !keep() || err != nil:
		from.seat.leave()
		raw.Close()
	case string(start) == http2Start:
		s.http2.give(&peekedConn{conn, start, from})
	default:
		s.http1.give(&peekedConn{conn, start, from})
	}
}

// peekedConn gives back the bytes that were read to sort it, and has a seat for
// while it is a stranger.
type peekedConn struct {
	net.Conn
	unread []byte
	from   seatedAddr
}

func (c *peekedConn) RemoteAddr() net.Addr { return c.from }

func (c *peekedConn) Close() error {
	c.from.seat.leave()
	return c.Conn.Close()
}

func (c *peekedConn) Read(p []byte) (int, error) {
	if len(c.unread) == 0 {
		return c.Conn.Read(p)
	}
	n := copy(p, c.unread)
	c.unread = c.unread[n:]
	return n, nil
}

// CloseWrite lets net/http refuse a large body without a reset that would
// destroy the refusal.
func (c *peekedConn) CloseWrite() error {
	if half, ok := c.Conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return nil
}

// handoff is a listener for connections that have been accepted already.
type handoff struct {
	conns  chan net.Conn
	closed chan struct{}
	once   sync.Once
}

func newHandoff() *handoff { return &handoff{conns: make(chan net.Conn), closed: make(chan struct{})} }

func (h *handoff) give(conn net.Conn) {
	select {
	case h.conns <- conn:
	case <-h.closed:
		conn.Close()
	}
}

func (h *handoff) Accept() (net.Conn, error) {
	select {
	case conn := <-h.conns:
		return conn, nil
	case <-h.closed:
		return nil, net.ErrClosed
	}
}

func (h *handoff) Close() error {
	h.once.Do(func() { close(h.closed) })
	return nil
}

func (*handoff) Addr() net.Addr { return &net.TCPAddr{} }
