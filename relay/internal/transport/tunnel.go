package transport

import (
	"net"
	"net/http"
	"net/netip"

	"github.com/coder/websocket"

	"github.com/perch/perch/relay/internal/service"
)

// serveTunnel takes a gRPC connection inside a WebSocket, from a client whose
// network lets no gRPC through.
func (s *Server) serveTunnel(w http.ResponseWriter, r *http.Request) {
	if s.closing.Err() != nil {
		http.Error(w, "this relay node is shutting down", http.StatusServiceUnavailable)
		return
	}
	socket, err := websocket.Accept(w, r, nil)
	if err != nil {
		return // Accept has answered.
	}
	s.Service.Metrics.FellBack.WithLabelValues("tunnel").Inc()
	s.http2.give(tunnel{websocket.NetConn(s.stopped, socket, websocket.MessageBinary), socket, tunnelAddr{service.Address(r.Context())}})
}

type tunnel struct {
	net.Conn
	socket *websocket.Conn
	client tunnelAddr
}

// Close skips the WebSocket's closing handshake, which would wait on a silent
// peer. HTTP/2 has said its own goodbye.
func (t tunnel) Close() error {
	err := t.socket.CloseNow()
	_ = t.Conn.Close() // It stops the connection's timers.
	return err
}

func (t tunnel) RemoteAddr() net.Addr { return t.client }

// LocalAddr is not a TCP address, since the site was checked at the upgrade.
func (tunnel) LocalAddr() net.Addr { return tunnelAddr{} }

type tunnelAddr struct{ netip.Addr }

func (tunnelAddr) Network() string { return "websocket" }
