package relay_test

import (
	"context"
	"io"
	"log/slog"
	"net"
	"os"
	"testing"
	"time"

	"github.com/gobwas/ws"
	"github.com/gobwas/ws/wsutil"

	"github.com/perch/perch/internal/ids"
	"github.com/perch/perch/internal/testkit/process"
	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
	"github.com/perch/perch/relay"
	"github.com/perch/perch/relay/internal/auth"
	"github.com/perch/perch/relay/internal/wire"
)

// Whatever comes on a viewer's WebSocket, before or after its hello, the node
// lives, and lets the stream go once the viewer has.
func FuzzWebSocketFrames(f *testing.F) {
	key, session := ids.Random(32), ids.Session(ids.Random(ids.NonceSize), nil)
	server, err := relay.New(relay.Config{DataDir: f.TempDir(), SigningKey: key, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		f.Fatal(err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		f.Fatal(err)
	}
	go server.Serve(listener)
	f.Cleanup(func() { server.Shutdown(context.Background()) })

	token, _ := auth.NewSigner(key).Sign(auth.Grant{
		User: "ann", Sender: newHolder("", relayv1.Role_ROLE_OWNER).sender, Session: session, Expires: time.Now().Add(24 * time.Hour),
	})
	frame := func(op ws.OpCode, final bool, payload []byte) []byte {
		return ws.MustCompileFrame(ws.MaskFrameWith(ws.NewFrame(op, final, payload), [4]byte{1, 2, 3, 4}))
	}
	hello := frame(ws.OpBinary, true, wire.Marshal(&relayv1.SocketHello{Token: token, Watch: &relayv1.WatchRequest{Protocol: version(), SessionId: session}}))
	for _, greeted := range []bool{false, true} {
		f.Add(greeted, append(frame(ws.OpPing, true, []byte("ping")), frame(ws.OpClose, true, nil)...))
		f.Add(greeted, append(frame(ws.OpBinary, false, []byte("\x0a\x01")), frame(ws.OpContinuation, true, []byte("x"))...))
		f.Add(greeted, []byte("\x89\xff\x7f\xff\xff\xff\xff\xff\xff\xffmask"))
	}
	f.Fuzz(func(t *testing.T, greeted bool, frames []byte) {
		conn, _, _, err := ws.Dial(t.Context(), "ws://"+listener.Addr().String()+"/ws/watch")
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		conn.SetDeadline(time.Now().Add(process.Patience))
		if greeted {
			conn.Write(hello)
			if _, err := decodeFrame(wsutil.ReadServerBinary(conn)); err != nil {
				t.Fatalf("the stream did not open: %v", err)
			}
		}
		conn.Write(frames)
		conn.(*net.TCPConn).CloseWrite()
		if _, err := io.Copy(io.Discard, conn); os.IsTimeout(err) {
			t.Fatal("the relay kept the connection")
		}
		process.Await(t, "the stream to go", func() bool { return server.Streams() == 0 })
	})
}
