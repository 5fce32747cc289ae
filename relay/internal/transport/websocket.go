package transport

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/gobwas/ws"
	"github.com/gobwas/ws/wsutil"

	"github.com/perch/perch/internal/limits"
	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
	"github.com/perch/perch/relay/internal/metrics"
	"github.com/perch/perch/relay/internal/service"
)

// serveSocket opens Watch on a WebSocket. It returns once the stream is open, so
// that an idle viewer keeps none of net/http's buffers.
func (s *Server) serveSocket(w http.ResponseWriter, r *http.Request) {
	if !s.begin() {
		http.Error(w, "this relay node is shutting down", http.StatusServiceUnavailable)
		return
	}
	defer s.work.Done()
	conn, buffered, _, err := ws.UpgradeHTTP(r, w)
	if err != nil {
		if conn != nil {
			conn.Close()
		}
		return
	}
	if peeked, ok := conn.(*peekedConn); ok {
		// By then the hello has shown a token, or the connection is on its way out.
		defer peeked.from.seat.leave()
		conn = peeked.Conn
	}
	// Once the stream is open, the service ends it at shutdown.
	defer context.AfterFunc(s.stopped, func() { conn.Close() })()
	sock := newSocket(s, conn)

	early, _ := buffered.Peek(buffered.Reader.Buffered())
	leave := func() {}
	hello, err := readHello(conn, io.MultiReader(bytes.NewReader(early), conn))
	if err == nil {
		var opened func()
		ctx := service.WithAddress(s.stopped, service.Address(r.Context()))
		if opened, err = s.Service.OpenWatch(service.WithAuthorization(ctx, "Bearer "+hello.GetToken()), hello.GetWatch(), sock); err == nil {
			leave = opened
		}
	}
	if err != nil {
		sock.End(err)
	}
	s.work.Go(func() {
		sock.listen()
		sock.End(errSocketClosed)
		leave()
		sock.close()
	})
}

func readHello(conn net.Conn, from io.Reader) (*relayv1.SocketHello, error) {
	if conn.SetReadDeadline(time.Now().Add(service.HelloWait)) != nil {
		return nil, errSocketClosed
	}
	reader := wsutil.NewServerSideReader(from)
	header, err := reader.NextFrame()
	var message []byte
	if err == nil && header.OpCode == ws.OpBinary {
		message, err = io.ReadAll(io.LimitReader(reader, limits.Request+1))
	}
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return nil, relayv1.Refuse(relayv1.Refusal_REASON_BUSY, "the hello took too long to arrive; try again")
	case err != nil || header.OpCode == ws.OpClose:
		return nil, errSocketClosed
	case header.OpCode != ws.OpBinary:
		return nil, relayv1.Refuse(relayv1.Refusal_REASON_INVALID, "the first message must be a binary SocketHello")
	case len(message) > limits.Request:
		return nil, requestTooLarge(limits.Request)
	}
	hello := &relayv1.SocketHello{}
	return hello, decode(message, hello, false)
}

// listen reads until the client closes or stops answering pings. After its
// hello, a viewer has only control frames to send.
func (k *socket) listen() {
	const pings = 2
	for unanswered := 0; k.conn.SetReadDeadline(time.Now().Add(k.server.patience()/(pings+1))) == nil; {
		header, err := ws.ReadHeader(k.conn)
		if errors.Is(err, os.ErrDeadlineExceeded) {
			// A ping cannot pass a write that is waiting, which has its own deadline.
			if !k.tryControl(ws.OpPing, nil) {
				unanswered = 0
			} else if unanswered++; unanswered > pings {
				k.server.Service.Metrics.Dropped(metrics.SilentViewer)
				return
			}
			continue
		}
		if err != nil || !header.OpCode.IsControl() || ws.CheckHeader(header, ws.StateServerSide) != nil {
			return
		}
		payload := make([]byte, header.Length)
		if _, err := io.ReadFull(k.conn, payload); err != nil || header.OpCode == ws.OpClose {
			return
		}
		if unanswered = 0; header.OpCode == ws.OpPing {
			ws.Cipher(payload, header.Mask, 0)
			k.tryControl(ws.OpPong, payload)
		}
	}
}
