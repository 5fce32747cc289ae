package transport

import (
	"bytes"
	"errors"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gobwas/ws"

	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
	"github.com/perch/perch/relay/internal/hub"
	"github.com/perch/perch/relay/internal/metrics"
	"github.com/perch/perch/relay/internal/wire"
)

// writePiece is how much a viewer must take within the server's patience.
const writePiece = 64 << 10

var errSocketClosed = errors.New("the WebSocket is closed")

// socket is a hub.Sink on a WebSocket.
type socket struct {
	server *Server
	conn   net.Conn
	ended  atomic.Bool
	// farewell is done once End has written all that it will.
	farewell sync.WaitGroup
	cutoff   *time.Timer // Set before farewell is done.

	// writing is held from the first byte of a frame to its last, by whichever
	// goroutine finishes the frame.
	writing sync.Mutex
	quick   quickWriter
}

func newSocket(s *Server, conn net.Conn) *socket {
	k := &socket{server: s, conn: conn}
	k.farewell.Add(1)
	k.quick.init(conn)
	return k
}

// TryWrite implements hub.Sink.
func (k *socket) TryWrite(burst *hub.Burst) bool {
	if burst.Encoded == nil {
		for _, frame := range burst.Frames {
			burst.Encoded = append(appendHeader(burst.Encoded, ws.OpBinary, frame), frame...)
		}
	}
	return k.try(burst.Encoded)
}

func (k *socket) tryControl(op ws.OpCode, payload []byte) bool {
	return k.try(append(appendHeader(nil, op, payload), payload...))
}

// try takes whole frames unless another is still being written. What the kernel
// does not take at once is finished in the background.
func (k *socket) try(frames []byte) bool {
	if !k.writing.TryLock() {
		return false
	}
	if k.ended.Load() {
		k.writing.Unlock()
		return false
	}
	rest := frames[k.quick.write(frames):]
	if len(rest) == 0 {
		k.writing.Unlock()
		return true
	}
	// close waits for this goroutine, through the lock.
	go func() {
		defer k.writing.Unlock()
		_ = k.write(nil, rest) // A failure closes the connection.
	}()
	return true
}

// Write implements hub.Sink.
func (k *socket) Write(frame []byte) error {
	k.writing.Lock()
	defer k.writing.Unlock()
	if k.ended.Load() {
		return errSocketClosed
	}
	return k.write(appendHeader(nil, ws.OpBinary, frame), frame)
}

func appendHeader(dst []byte, op ws.OpCode, payload []byte) []byte {
	buffer := bytes.NewBuffer(dst)
	_ = ws.WriteHeader(buffer, ws.Header{Fin: true, OpCode: op, Length: int64(len(payload))}) // A buffer cannot fail.
	return buffer.Bytes()
}

// write waits for as long as the viewer keeps taking bytes.
func (k *socket) write(header, payload []byte) error {
	for len(header)+len(payload) > 0 {
		n := min(len(payload), writePiece)
		piece := net.Buffers{header, payload[:n]}
		header, payload = nil, payload[n:]
		err := k.conn.SetWriteDeadline(time.Now().Add(k.server.patience()))
		if err == nil {
			_, err = piece.WriteTo(k.conn)
		}
		if errors.Is(err, os.ErrDeadlineExceeded) {
			k.server.Service.Metrics.Dropped(metrics.SilentViewer)
		}
		if err != nil || k.conn.SetWriteDeadline(time.Time{}) != nil {
			k.conn.Close()
			return errSocketClosed
		}
	}
	return nil
}

// End implements hub.Sink. The connection stays open for a moment, because
// closing it with a pong unread would reset it and destroy the refusal.
func (k *socket) End(cause error) {
	if k.ended.Swap(true) {
		return
	}
	k.cutoff = time.AfterFunc(goodbyeWait, func() { k.conn.Close() })
	go func() {
		defer k.farewell.Done()
		var last []byte
		if !errors.Is(cause, errSocketClosed) {
			refusal := k.server.Service.Refuse("Watch", cause)
			last = wire.Marshal(&relayv1.WatchResponse{Notice: &relayv1.WatchResponse_Refusal{Refusal: refusal}})
		}
		k.writing.Lock()
		defer k.writing.Unlock()
		if last == nil || k.write(appendHeader(nil, ws.OpBinary, last), last) == nil {
			_ = k.write(nil, ws.CompiledCloseNormalClosure)
		}
	}()
}

// close waits for End to finish, and closes the connection.
func (k *socket) close() {
	k.farewell.Wait()
	k.cutoff.Stop()
	k.conn.Close()
}
