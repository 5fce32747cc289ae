// Package tunnel is a connection inside a WebSocket, which carries gRPC through
// networks that pass none.
package tunnel

import (
	"context"
	"net"

	"github.com/coder/websocket"
)

// Conn returns the WebSocket's binary messages as one stream of bytes. Reads and
// writes fail once ctx ends.
func Conn(ctx context.Context, socket *websocket.Conn) net.Conn {
	return conn{websocket.NetConn(ctx, socket, websocket.MessageBinary), socket}
}

type conn struct {
	net.Conn
	socket *websocket.Conn
}

// Close skips the WebSocket's closing handshake, which would wait on a silent
// peer. HTTP/2 has its own goodbye.
func (c conn) Close() error {
	err := c.socket.CloseNow()
	_ = c.Conn.Close() // It stops the connection's timers.
	return err
}
